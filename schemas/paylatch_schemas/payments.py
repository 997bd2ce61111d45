"""The values that commands and events about a payment are made of."""

from typing import Annotated, Final, Literal

from msgspec import Meta

from paylatch_schemas.passkeys import Assertion
from paylatch_schemas.policy import Caps
from paylatch_schemas.purchases import Purchase
from paylatch_schemas.record import Amount, Count, Currency, Id, Instant, Label, Percent, Record

MOST_METADATA: Final = 20

Metadata = Annotated[tuple[tuple[Label, Label], ...], Meta(max_length=MOST_METADATA)]  # By key.


class Terms(Record, frozen=True):
    """What an intent ID stands for. The same ID with other terms is refused."""

    agent: Id
    amount_minor: Amount
    currency: Currency
    payee: Id | None = None
    reference: Label | None = None
    refund_of: Id | None = None  # In place of a payee: the charge whose customer is paid back.
    reverses: Id | None = None  # In place of a payee: the settled intent whose money comes back.
    run: Id | None = None
    task: Id | None = None
    invoice_total_minor: Amount | None = None  # Of the invoice that this pays a part of.
    purchase: Purchase | None = None  # If so, `payee` is the seller, and need not be saved.
    execute_at_ms: Instant | None = None  # Its due date. Nothing is sent before.
    is_hold: bool = False  # The amount is the most that a capture may send.
    delegation: Id | None = None  # The budget that the agent handed to whoever proposed it.

    @property
    def counterparty(self) -> str:
        if self.refund_of is not None:
            return f"charge:{self.refund_of}"
        return f"payee:{self.payee}" if self.reverses is None else f"intent:{self.reverses}"


class Claims(Record, frozen=True):
    """What an agent says beside the terms. A retry may differ in these; the first one counts."""

    expires_at_ms: Instant | None = None
    confidence: Percent | None = None
    metadata: Metadata = ()


class Funding(Record, frozen=True):
    """Where an account's money comes from, on one rail."""

    id: Id
    rail: Id
    source: Label


class Destination(Record, frozen=True):
    rail: Id
    address: Label


class Route(Record, frozen=True):
    """The way that one payment takes."""

    funding: Id
    rail: Id
    source: Label
    destination: Label | None = None
    original_ref: Label | None = None  # In place of a destination: the provider's payment to undo.


class Check(Record, frozen=True):
    rule: str
    outcome: Literal["pass", "escalate", "deny"]
    detail: str
    duplicate_of: str | None = None
    cause_seq: int = 0  # The change that raised it. An approval covers no later one.


class RiskSignal(Record, frozen=True):
    name: str
    points: int


class Figures(Record, frozen=True):
    """The totals that a decision saw, before its own amount."""

    day: str  # Of the decision, or a later one on which the payment is due.
    daily_used_minor: Count = 0
    monthly_used_minor: Count = 0
    account_caps: Caps | None = None
    account_daily_used_minor: Count = 0
    account_monthly_used_minor: Count = 0
    risk_signals: tuple[RiskSignal, ...] = ()


class Decision(Record, frozen=True):
    """Only objections are stored. The checks that passed are rendered on read."""

    rules_version: int
    policy_version: int
    figures: Figures
    objections: tuple[Check, ...] = ()


class Signature(Record, frozen=True):
    """All that is needed to check, offline, that a person signed a statement."""

    approver: Id
    device: Label
    public_key: str
    statement: str
    signature: str
    assertion: Assertion | None = None  # If the key is a passkey.


class Posting(Record, frozen=True):
    """One side of a movement. Debits are positive, and a movement's postings sum to zero."""

    account: str
    amount_minor: int
