"""What a bank's statement says, whatever its format. Amounts are exact and never negative."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Final, Literal, NamedTuple

from paylatch._errors import PaylatchError

MOST_BYTES: Final = 1024**3
TOO_LARGE: Final = "The file is larger than 1 GiB. Ask the bank for shorter periods."

Direction = Literal["debit", "credit"]


class BadStatement(PaylatchError):
    """A bank's file that cannot be read, or that can be read in two ways."""


def bad_line(line: int, cause: str) -> BadStatement:
    return BadStatement(f"Line {line}: {cause}.")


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
    is_unsigned: bool = False  # Nothing in it tells debits from credits, so all read as credits.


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
    provider_ref: str | None = None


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


@dataclass(frozen=True)
class Reading:
    """Settles what a file leaves open. All but the encoding are for CSV."""

    encoding: str | None = None
    date_order: str | None = None  # dmy, mdy or ymd.
    decimal: str | None = None  # point or comma.
    currency: str | None = None
    positive: Direction | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # A heading for each role named.


def signed(direction: Direction, value: Decimal) -> Decimal:
    """What the account gained."""
    return value if direction == "credit" else -value
