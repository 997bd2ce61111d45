"""The booked lines of a statement, and our references in them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Final

import msgspec

from paylatch._statements.model import BankEntry, BankTransaction, Direction, bad_line
from paylatch._statements.summary import format_exact
from paylatch_schemas.money import parse_amount

_MOST_TEXT: Final = 140
_MOST_REFERENCE: Final = 128


class Line(msgspec.Struct, frozen=True):
    line: int
    booked_on: str | None
    direction: Direction
    amount: str | None
    currency: str
    fee: str
    key: str | None
    provider_ref: str | None
    bank_ref: str | None
    text: str
    is_return: bool
    is_charge: bool

    @property
    def reference(self) -> str | None:
        return self.key or self.provider_ref


def lines_of(entry: BankEntry, tag: str) -> Iterator[Line]:
    """`tag` starts each of the account's keys. A line that may be ours is checked in full."""
    bare = BankTransaction(entry.direction, entry.amount, bank_ref=entry.bank_ref)
    for transaction in entry.transactions or (bare,):
        # A batch's own text could name any one of its payments.
        shared = entry.text if len(entry.transactions) <= 1 else ""
        text = " ".join(filter(None, (transaction.end_to_end_id, transaction.text, shared)))
        keys = _keys(transaction.end_to_end_id or "", tag) or _keys(text, tag)
        keys = keys or _keys(f"{transaction.bank_ref} {transaction.provider_ref}", tag)
        if len(keys) > 1:
            raise bad_line(entry.line, "one amount has several of our keys, and no end-to-end ID")
        amount = transaction.amount
        currency = (amount or entry.amount).currency
        line = Line(
            entry.line,
            entry.booked_on.isoformat() if entry.booked_on else None,
            transaction.direction,
            format_exact(amount.value, currency) if amount else None,
            currency,
            format_exact(transaction.charges, currency),
            keys.pop() if keys else None,
            _label(transaction.provider_ref),
            _label(transaction.bank_ref),
            text[:_MOST_TEXT],
            transaction.is_return,
            transaction.is_charge
            and transaction.direction == "debit"
            and not transaction.is_return,
        )
        if line.amount is not None and not Decimal(line.amount):  # No payment moved.
            line = msgspec.structs.replace(line, key=None, provider_ref=None)
        if line.reference:
            _check(line, entry)
        yield line


def _keys(text: str, tag: str) -> set[str]:
    """Banks break a remittance text into lines wherever they like, and some change its case."""
    return set(re.findall(f"{tag}[A-Z2-7]{{22}}", "".join(text.upper().split())))


def _label(text: str | None) -> str | None:
    return text if text and text.isprintable() and len(text) <= _MOST_REFERENCE else None


def _check(line: Line, entry: BankEntry) -> None:
    if entry.statement.is_unsigned:
        raise bad_line(
            line.line,
            "no amount in the file has a sign, so this could be a payment or its return. "
            "Pass --positive debit or --positive credit",
        )
    if line.amount is None or line.booked_on is None:
        lacking = "date" if line.amount else "amount of its own"
        raise bad_line(line.line, f"the payment {line.reference} has no {lacking}")
    try:
        parse_amount(line.amount, line.currency)
        parse_amount(line.fee, line.currency, allow_zero=True)
    except ValueError as error:
        raise bad_line(line.line, str(error)) from None
