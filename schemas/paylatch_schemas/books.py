"""A booked line of a bank's statement, as far as the journal keeps it."""

from typing import Annotated, Literal

from msgspec import Meta

from paylatch_schemas.record import Amount, Count, Currency, Label, Record

Day = Annotated[str, Meta(pattern=r"\A[0-9]{4}-[0-9]{2}-[0-9]{2}\Z")]
LineOutcome = Literal["matched", "returned", "amount_differs", "paid_twice"]


class StatementLine(Record, frozen=True):
    """It is ours if it has one of our provider keys, or a provider's reference that we hold."""

    direction: Literal["debit", "credit"]
    amount_minor: Amount  # Without the fee.
    currency: Currency
    booked_on: Day
    key: Label | None = None
    provider_ref: Label | None = None
    bank_ref: Label | None = None
    fee_minor: Count = 0
    occurrence: Count = 1  # Tells apart lines of one file that are otherwise the same.

    @property
    def identity(self) -> str:
        facts = (self.key, self.direction, self.amount_minor, self.currency, self.booked_on)
        return "/".join(map(str, (*facts, self.occurrence)))
