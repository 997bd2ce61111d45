"""What passes between the ledger, a settler and a rail."""

from typing import Annotated, Final, Literal

from msgspec import Meta

from paylatch_schemas.purchases import Checkout
from paylatch_schemas.record import Amount, Count, Currency, Id, Instant, Label, Record

# Permits count from 1. A lookup after a restore asks about a send whose permit may have been lost.
NO_PERMIT: Final = 0

Sealed = Annotated[str, Meta(max_length=1024)]


class Wallet(Record, frozen=True):
    """Whose money on which chain a funding source's name stands for. Addresses are lower case."""

    name: Label
    chain_id: Count
    asset: Label
    address: Label


class RailProfile(Record, frozen=True):
    """What a rail guarantees. It is journaled with each send, because recovery relies on it."""

    name: Id
    key_retention_ms: Count  # Zero: the rail does not deduplicate.
    can_fence: bool
    timeout_ms: Count
    inquire_after_ms: Count
    case_after_ms: Count
    prepares: bool = False
    refunds: "RailProfile | None" = None  # Where money that goes back has other guarantees.
    lingers_ms: Count = 0  # How long after its deadline a request is known to be still taken.
    wallets: tuple[Wallet, ...] = ()  # Those that a settler holds keys to. Not journaled here.

    def wallet_named(self, source: str) -> Wallet | None:
        return next((wallet for wallet in self.wallets if wallet.name == source), None)

    def for_order(self, *, is_refund: bool) -> "RailProfile":
        return self.refunds if is_refund and self.refunds else self


class Order(Record, frozen=True):
    """Exactly what a rail is asked to do."""

    key: str
    intent_id: Id
    amount_minor: Amount
    currency: Currency
    source: Label
    destination: Label | None = None
    reference: Label | None = None
    refund_of: Label | None = None  # The provider's reference of the payment to undo.
    payee_name: Label | None = None
    prepared_id: Label | None = None  # What the rail called it when it was prepared.
    is_reversal: bool = False  # With `refund_of`: the money comes in, rather than going out.
    checkout: Checkout | None = None  # Of a purchase: what to sign, and for whom.
    restored_at_ms: Instant | None = None  # In a purchase's lookup: nothing lost is newer.
    wallet: Wallet | None = None  # Of a purchase: the only one that may sign it.


Result = Literal[
    "succeeded",
    "failed",
    "pending",
    "returned",
    "cancelled",
    "prepared",  # Ready to be sent, under the ID in `provider_ref`. Nothing has moved.
    "not_found",  # A lookup found nothing, which proves nothing.
    "not_run",  # This one request provably had no effect.
    "no_answer",  # A timeout, an error or an unreadable reply.
]


class Answer(Record, frozen=True):
    """What a rail said about a key, not yet judged."""

    result: Result
    provider_ref: Label | None = None
    amount_minor: Count | None = None
    currency: Label | None = None
    reason: Label | None = None
    message: Label | None = None  # The provider's own words, for the owner. It proves nothing.
    name_mismatch: bool = False  # The payee's bank knows the account under another name.
    sealed: Sealed | None = None  # A purchase's signature, which only its gateway can open.


Action = Literal["prepare", "send", "inquire", "fence"]


class Evidence(Record, frozen=True):
    """An answer and how it was obtained.

    `permit` is the send that was answered or, for an inquiry or a fence, the latest send when it
    was asked. A callback has none. A `timer` stands in for a report that never came.
    """

    source: Action | Literal["callback", "statement", "timer"]
    rail: Id
    key: str
    answer: Answer
    permit: Count | None = None

    @property
    def is_lookup_after_restore(self) -> bool:
        return self.source == "inquire" and self.permit == NO_PERMIT


class Offer(Record, frozen=True):
    """How much a settler can take on for one rail, and how the rail's provider answers it."""

    rail: RailProfile
    room: Count
    sends: Count  # Zero while its breaker is open.
    is_failing: bool = False
    last_contact_ms: Instant | None = None  # When the provider last answered this settler.


class Job(Record, frozen=True):
    """One call to a rail. For a send, this is the permit: used once, or not at all."""

    action: Action
    rail: Id
    account: Id
    permit: Count
    order: Order
    not_after_ms: Instant  # When the rail should start refusing the send.
    life_ms: Count  # How long after asking for work the settler may still start it.

    @property
    def is_lookup_after_restore(self) -> bool:
        return self.action == "inquire" and self.permit == NO_PERMIT
