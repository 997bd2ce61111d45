import csv
import io
from decimal import Decimal

from beancount import loader

from paylatch_common.books.exports import as_beancount, as_csv
from paylatch_common.books.reading import read_books
from tests.books.purchases import SELLER, two_purchases


def test_purchases_are_exported_to_the_sixth_decimal_under_their_seller():
    books = read_books(two_purchases().lines)

    text = b"".join(as_csv(books.bookings())).decode("utf-8-sig")
    entries, errors, _ = loader.load_string(
        b"".join(as_beancount(books, books.bookings())).decode()
    )

    debits = [row for row in csv.DictReader(io.StringIO(text)) if row["debit"]]
    assert [(row["account"], row["debit"], row["currency"]) for row in debits] == [
        (f"payee:{SELLER}", "0.012345", "USDC"),
        (f"payee:{SELLER}", "0.250000", "USDC"),
    ]
    assert errors == []
    paid = [each for each in entries if getattr(each, "payee", None) == SELLER]
    assert sum(max(p.units.number for p in each.postings) for each in paid) == Decimal("0.262345")
