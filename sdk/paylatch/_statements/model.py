"""What a bank's statement says, whatever its format. Amounts are exact and never negative."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Final, Literal, NamedTuple

from paylatch._errors import PaylatchError

MOST_BYTES: Final = 1024**3

Direction = Literal["debit", "credit"]


class BadStatement(PaylatchError):
    """A bank's file that cannot be read, or that can be read in two ways."""


class Money(NamedTuple):
    value: Decimal
    currency: str


class Period(NamedTuple):
    first_day: date
    last_day: date


@dataclass(frozen=True, slots=True)
class Statement:
    """Only its two balances can be negative."""

    id: str
    kind: Literal["camt.052", "camt.053", "camt.054", "csv"]
    account: str | None = None
    period: Period | None = None  # The days that it lists in full. A notification has none.
    opening: Money | None = None
    closing: Money | None = None


@dataclass(frozen=True, slots=True)
class BankTransaction:
    """One payment inside an entry."""

    direction: Direction
    amount: Money | None  # Without charges. A batch may not say.
    charges: Decimal = Decimal(0)  # In the currency of the amount.
    end_to_end_id: str | None = None
    bank_ref: str | None = None
    text: str = ""
    is_return: bool = False
    return_reason: str | None = None
    is_charge: bool = False  # The whole of it is the bank's fee for another transaction.


@dataclass(frozen=True, slots=True)
class BankEntry:
    """One movement on the account. A batch has many transactions, and a bare entry has none."""

    statement: Statement
    line: int
    is_booked: bool
    direction: Direction
    amount: Money
    booked_on: date | None
    bank_ref: str | None = None
    text: str = ""
    transactions: tuple[BankTransaction, ...] = ()


def signed(direction: Direction, value: Decimal) -> Decimal:
    """What the account gained."""
    return value if direction == "credit" else -value
