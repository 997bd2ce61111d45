"""A period's movements as files. Their bytes are a public format, and never change."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from paylatch_common.books.cells import (
    MOST_METADATA_COLUMNS,
    csv_row,
    csv_text,
    may_head_a_column,
    metadata_by_column,
    one_line,
)
from paylatch_common.books.fold import Booking, Books
from paylatch_common.books.movements import Movement
from paylatch_schemas.money import format_amount, format_money

_COLUMNS: Final = (
    "date",
    "kind",
    "account",
    "debit",
    "credit",
    "currency",
    "on_statement",
    "payee",
    "payee_name",
    "reference",
    "intent_id",
    "agent",
    "funding",
    "provider_ref",
    "seq",
    "movement",
)

_BEANCOUNT_ROOTS: Final = {
    "funding": "Assets:Funding",
    "suspense": "Assets:Suspense",
    "payee": "Expenses:Payees",
    "fees": "Expenses:BankFees",
    "losses": "Expenses:Losses",
    "charge": "Income:Refunds",
}
_PLAIN_ID: Final = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_PLAIN_KEY: Final = re.compile(r"[A-Za-z0-9_]+(-[A-Za-z0-9_]+)*")


def as_csv(bookings: Iterable[Booking]) -> Iterator[bytes]:
    """One row for each posting. Without the byte order mark, Excel would not read it as UTF-8."""
    bookings = list(bookings)
    labels = _labels_by_column([booking.movement for booking in bookings])
    added = sorted({column for each in labels for column in each})
    yield codecs.BOM_UTF8 + _row((*_COLUMNS, *added))
    for booking, its_labels in zip(bookings, labels, strict=True):
        movement = booking.movement
        for posting in movement.postings:
            amount = format_amount(abs(posting.amount_minor), movement.currency)
            yield _row(
                (
                    booking.day,
                    movement.kind,
                    posting.account,
                    *((amount, None) if posting.amount_minor >= 0 else (None, amount)),
                    movement.currency,
                    "yes" if movement.booked_on else "no",
                    movement.payee,
                    booking.payee_name,
                    movement.reference,
                    movement.intent_id,
                    movement.agent,
                    movement.funding,
                    movement.provider_ref,
                    str(booking.seq),
                    booking.id,
                    *map(its_labels.get, added),
                )
            )


def _labels_by_column(movements: list[Movement]) -> list[dict[str, str]]:
    """Only what some movement has gets a column, so a period without any keeps its bytes."""
    uses = Counter(key for each in movements for key, _ in each.metadata if may_head_a_column(key))
    keys = {key for key, _ in uses.most_common(MOST_METADATA_COLUMNS)}
    return [
        metadata_by_column(each.metadata, keys)
        | ({"delegation": each.delegation} if each.delegation else {})
        for each in movements
    ]


def _row(cells: Iterable[str | None]) -> bytes:
    return csv_row(map(csv_text, cells))


def as_beancount(books: Books, bookings: Iterable[Booking]) -> Iterator[bytes]:
    """It opens no account by name, so that several periods can be joined in one ledger."""
    yield (
        f"; Paylatch account {one_line(books.account)} at seq {books.seq}, head {books.head}\n"
        'plugin "beancount.plugins.auto_accounts"\n'
    ).encode()
    for booking in bookings:
        yield "\n".join(("", *_transaction(booking), "")).encode()


def _transaction(booking: Booking) -> Iterator[str]:
    movement = booking.movement
    flag = "*" if movement.booked_on else "!"
    narration = " ".join(filter(None, (movement.kind.capitalize(), movement.reference)))
    texts = filter(None, (booking.payee_name, narration))
    yield " ".join((booking.day, flag, *map(_quoted, texts)))
    notes = {
        "movement": booking.id,
        "kind": movement.kind,
        "intent_id": movement.intent_id,
        "agent": movement.agent,
        "provider_ref": movement.provider_ref,
        "delegation": movement.delegation,
    }
    yield from (f"  {name}: {_quoted(text)}" for name, text in notes.items() if text)
    yield from (f"  {_beancount_key(key)}: {_quoted(text)}" for key, text in movement.metadata)
    yield f"  seq: {booking.seq}"
    for posting in movement.postings:
        money = format_money(posting.amount_minor, movement.currency)
        yield f"  {_beancount_account(posting.account)}  {money}"


def _beancount_account(account: str) -> str:
    """Only an escaped name has two hyphens in a row, so no two IDs share an account."""
    family, _, name = account.partition(":")
    if (root := _BEANCOUNT_ROOTS.get(family)) is None:
        root, name = "Equity:Other", account
    if not name:
        return root
    if _PLAIN_ID.fullmatch(name):
        return f"{root}:{name.capitalize()}"
    return f"{root}:ID--{_escaped(name)}"


def _beancount_key(key: str) -> str:
    """The prefix keeps an agent's key apart from ours, and from Beancount's own."""
    return f"metadata-{key}" if _PLAIN_KEY.fullmatch(key) else f"metadata--{_escaped(key)}"


def _escaped(name: str) -> str:
    return re.sub(rb"[^A-Za-z0-9]", lambda found: b"-%02X" % found[0][0], name.encode()).decode()


def _quoted(text: str) -> str:
    return '"{}"'.format(one_line(text).replace("\\", "\\\\").replace('"', '\\"'))
