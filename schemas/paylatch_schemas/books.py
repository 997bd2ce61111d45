"""A booked line of a bank's statement, as far as the journal keeps it."""

from typing import Annotated, Final, Literal

from msgspec import Meta
from msgspec.structs import replace

from paylatch_schemas.payments import Terms
from paylatch_schemas.purchases import Nonce
from paylatch_schemas.record import Amount, Count, Currency, Label, Record

MOST_LAYOUT_CHARACTERS: Final = 8000
MOST_OTHER_KEYS: Final = 20

Day = Annotated[str, Meta(pattern=r"\A[0-9]{4}-[0-9]{2}-[0-9]{2}\Z")]
LineOutcome = Literal[
    "matched",
    "returned",
    "amount_differs",
    "paid_twice",
    "late_payment",  # It matches a payment that the ledger took for unpaid.
    "second_returned",  # A second payment came back, and the first stands.
    "excess_returned",  # Whatever else the bank had taken too much came back.
    "fee",
]


class WalletTransfer(Record, frozen=True):
    """Money that left a wallet, in a final block."""

    reference: Label  # The transaction's hash, and the log's place in its block.
    recipient: Label
    amount_minor: Amount
    currency: Currency
    time_s: Count
    nonce: Nonce | None = None  # Of the signature that it spent. A plain transfer has none.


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
    other_keys: Annotated[tuple[Label, ...], Meta(max_length=MOST_OTHER_KEYS)] = ()
    key_in_text: bool = False  # It was found in free text, which an agent may have written.
    is_fee: bool = False  # The whole of it is a fee for the payment, or one given back.
    is_return: bool = False  # The bank marks it as a payment that came back.
    fee_is_booked: bool = False  # It moved with this line, which does not merely mention it.
    recipient: Label | None = None  # Only a chain says so.

    @property
    def left_minor(self) -> int:
        """What left the bank account, without the fee."""
        return self.amount_minor if self.direction == "debit" else -self.amount_minor

    def is_outward(self, terms: Terms) -> bool:
        """Whether the money went the way that the payment sends it, and not back."""
        return (self.direction == "debit") == (terms.reverses is None)

    def without_fee(self) -> "StatementLine":
        return replace(self, fee_minor=0, fee_is_booked=False)

    def is_same_movement(self, other: "StatementLine") -> bool:
        """A notification and the statement after it both list it, not always in the same detail."""
        if (self.left_minor, self.currency) != (other.left_minor, other.currency):
            return False
        if self.bank_ref and other.bank_ref:
            return self.bank_ref == other.bank_ref
        if self.provider_ref and other.provider_ref and self.provider_ref != other.provider_ref:
            return False
        return (self.booked_on, self.occurrence) == (other.booked_on, other.occurrence)
