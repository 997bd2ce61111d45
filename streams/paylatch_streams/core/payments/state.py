"""A payment's state, and the moves between statuses that are legal."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Final

from msgspec import field
from msgspec.structs import replace

from paylatch_schemas.events import SendBasis
from paylatch_schemas.payments import Check, Claims, Decision, Route, Signature, Terms
from paylatch_schemas.purchases import Checkout, is_delivery
from paylatch_schemas.settling import Evidence, Order, RailProfile
from paylatch_schemas.signed_statements import Verdict
from paylatch_streams.core.accounts.payees.state import DestinationChange
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.cases.state import BookedLine, Case, SignedFinding, Suspense
from paylatch_streams.core.tables import Row


class Status(StrEnum):
    PROPOSED = "proposed"  # Only between two events of one entry; never seen outside.
    DENIED = "denied"
    AWAITING_APPROVAL = "awaiting_approval"
    AUTHORIZED = "authorized"
    PROCESSING = "processing"
    UNKNOWN = "unknown"
    SETTLED = "settled"
    FAILED = "failed"
    CANCELLED = "cancelled"
    RETURNED = "returned"


UNSENT: Final = frozenset({Status.AWAITING_APPROVAL, Status.AUTHORIZED})
SENT: Final = frozenset({Status.PROCESSING, Status.UNKNOWN})
OPEN: Final = UNSENT | SENT
COUNTED: Final = OPEN | {Status.SETTLED}  # The money has gone, or may yet go.
SPENT: Final = COUNTED | {Status.RETURNED}  # Money that comes back refills no total.
NOTHING_MOVED: Final = frozenset({Status.DENIED, Status.FAILED, Status.CANCELLED})

MOST_ATTEMPTS: Final = 100
# By then a gateway that is alive has hung up on the seller, and said so.
RESPONSE_WITHIN_MS: Final = 150_000

# An unsent payment may have been at a rail before, so evidence can still arrive for it.
_BY_EVIDENCE: Final = frozenset({Status.UNKNOWN, Status.SETTLED, Status.FAILED})

TRANSITIONS: Final[Mapping[Status, frozenset[Status]]] = {
    Status.PROPOSED: UNSENT | {Status.DENIED},
    Status.AWAITING_APPROVAL: UNSENT | _BY_EVIDENCE | {Status.CANCELLED},
    Status.AUTHORIZED: UNSENT | _BY_EVIDENCE | {Status.CANCELLED, Status.PROCESSING},
    # Neither of these can be cancelled: the rail may still pay, and releasing the budget
    # would let the agent spend the same money twice.
    Status.PROCESSING: _BY_EVIDENCE | {Status.AUTHORIZED},
    Status.UNKNOWN: _BY_EVIDENCE | {Status.AUTHORIZED},
    # It fails only by a finding, if the word that settled it was wrong.
    Status.SETTLED: frozenset({Status.RETURNED, Status.FAILED}),
    Status.FAILED: frozenset({Status.SETTLED}),
    Status.CANCELLED: frozenset({Status.SETTLED}),
    Status.DENIED: frozenset(),
    # The bank paid it once more, or the word that it came back was wrong.
    Status.RETURNED: frozenset({Status.SETTLED}),
}


class Signing(Row):
    round: int
    verdict: Verdict
    signed: Signature
    at_ms: int
    attachment: str | None = None


class VoidedRound(Row):
    """The round before the present one. Its signatures no longer count."""

    causes: tuple[str, ...]  # Rules that newly object, or what else changed. See `rounds.py`.
    route: Route


class ApprovalRound(Row):
    number: int
    escalations: tuple[Check, ...]
    required: int
    deadline_clock_ms: int  # On the agent's clock, which stops while it is paused.
    change: DestinationChange | None = None  # What the payment would be the first to follow.
    voided: VoidedRound | None = None

    def covers(self, objection: Check) -> bool:
        """Whether the approvers were told of this reason to ask them."""
        return objection.cause_seq <= self.told_seq(objection.rule)

    def told_seq(self, rule: str) -> int:
        return next((check.cause_seq for check in self.escalations if check.rule == rule), -1)


class Attempt(Row):
    """One permit to send."""

    permit: int
    generation: int
    key: str
    basis: SendBasis
    at_ms: int
    not_after_ms: int
    key_retention_ms: int
    policy_version: int


class Observation(Row):
    evidence: Evidence
    at_ms: int


class Response(Row):
    status: int | None  # None if no whole response came.


class Payment(Row):
    intent_id: str
    terms: Terms  # Once a hold is captured, with its final price. See `proposed_terms`.
    claims: Claims
    credential: str
    decision: Decision
    seq: int  # Of the entry that proposed it.
    created_at_ms: int
    updated_at_ms: int
    status: Status
    reason: str | None = None
    route: Route | None = None
    attachment: str | None = None
    lineage: tuple[str, ...] = ()  # Its delegation, and those above that.
    previous: str | None = None  # The agent's payment before this one, unless either was denied.
    previous_to_same: str | None = None  # As `previous`, but to the same counterparty.
    # The encoded name stays, since an upgraded gateway reads it in an older ledger's reply.
    recheck_denials: tuple[Check, ...] = field(default=(), name="gate_denials")
    approval: ApprovalRound | None = None
    signings: tuple[Signing, ...] = ()
    authorized_at_ms: int = 0  # Or captured, if that came later.
    authorized_clock_ms: int = 0  # The same, on its agent's clock.
    hold_minor: int | None = None  # What was held, once it is captured.
    news_seq: int = 0  # The latest entry in which it was rejected, paid late or disputed.

    generation: int = 0
    attempts: tuple[Attempt, ...] = ()
    observations: tuple[Observation, ...] = ()
    order: Order | None = None  # The latest attempt's order. `rail` is its rail's profile.
    rail: RailProfile | None = None
    preparing_key: str | None = None  # Set until the rail has named the order.
    lookup: Order | None = None  # After a restore, until the rail has said what it knows of it.
    cleared: tuple[str, int] | None = None  # A key that a lookup did not find, and the entry's seq.
    was_unknown: bool = False
    booked_days: tuple[str, ...] = ()
    paid_key: str | None = None
    provider_ref: str | None = None
    booked_lines: tuple[BookedLine, ...] = ()
    fee_lines: tuple[BookedLine, ...] = ()  # Kept apart: a fee is no proof of the payment.
    suspense: Suspense | None = None
    found_missing: bool = False
    case: Case | None = None
    findings: tuple[SignedFinding, ...] = ()
    watch: Order | None = None  # It has ended, and the rail has yet to give its own last word.
    watched_from_ms: int = 0
    on_word_alone: bool = False  # A finding of `not_paid` ended it, and no rail has borne that out.
    pending_after_end: bool = False  # The rail says that it may yet pay what has ended unpaid.
    claimed_after_end: bool = False  # The rail says that it paid, but not on these terms.
    checkout: Checkout | None = None  # A purchase's latest, until a send uses it up.
    response: Response | None = None  # What the seller answered to a purchase's paid request.
    left_seq: int = 0  # The latest entry from which a purchase may have been paid.

    def is_live(self) -> bool:
        """Whether the ledger still has anything to do for it."""
        return self.status in OPEN or self.case is not None or self.response_due_ms is not None

    @property
    def response_due_ms(self) -> int | None:
        """When a paid purchase is given up as undelivered, if its gateway has not reported."""
        is_unreported = self.terms.purchase is not None and self.response is None
        if is_unreported and self.status is Status.SETTLED and self.attempts:
            return self.attempts[-1].at_ms + RESPONSE_WITHIN_MS
        return None

    def note_authorized(self, agent: Agent, at_ms: int) -> None:
        self.authorized_at_ms, self.authorized_clock_ms = at_ms, agent.clock_ms(at_ms)

    @property
    def proposed_terms(self) -> Terms:
        return replace(self.terms, amount_minor=self.hold_minor) if self.hold_minor else self.terms

    def captured_at(self, amount_minor: int) -> "Payment":
        """A copy of this hold, as it would be after that capture."""
        final = replace(self.terms, amount_minor=amount_minor)
        return replace(self, terms=final, hold_minor=self.terms.amount_minor)

    @property
    def awaits_capture(self) -> bool:
        return self.terms.is_hold and self.hold_minor is None

    @property
    def captured_minor(self) -> int | None:
        return self.terms.amount_minor if self.hold_minor else None

    @property
    def due_day(self) -> str | None:
        return None if self.terms.execute_at_ms is None else self.decision.figures.day

    def has_lapsed(self, now_ms: int) -> bool:
        return self.claims.expires_at_ms is not None and now_ms >= self.claims.expires_at_ms

    @property
    def has_left(self) -> bool:
        return self.status in SENT or self.status is Status.SETTLED

    @property
    def is_delivered(self) -> bool:
        return self.response is not None and is_delivery(self.response.status)

    @property
    def was_rejected(self) -> bool:
        return self.reason == "rejected" and self.status is Status.CANCELLED

    @property
    def is_unpaid_on_word(self) -> bool:
        return self.on_word_alone and self.status in NOTHING_MOVED

    @property
    def is_disputed(self) -> bool:
        """It has ended unpaid, and the rail or the bank has since said otherwise."""
        return (self.pending_after_end or self.claimed_after_end) and self.status in NOTHING_MOVED

    @property
    def is_in_doubt(self) -> bool:
        """It has ended unpaid, and yet money may have moved."""
        return self.is_unpaid_on_word or self.is_disputed

    @property
    def may_be_paid(self) -> bool:
        return self.has_left or self.is_in_doubt

    @property
    def times_listed_paid(self) -> int:
        """The lines that statements have for the payment itself. A second payment is none."""
        outward = (each for each in self.booked_lines if each.line.is_outward(self.terms))
        return sum(each.outcome != "paid_twice" for each in outward)

    @property
    def times_listed_returned(self) -> int:
        return sum(each.outcome == "returned" for each in self.booked_lines)

    @property
    def awaits_line(self) -> bool:
        """Whether statements have yet to show its settlement, or its return."""
        if self.status is Status.RETURNED:
            return self.times_listed_paid > self.times_listed_returned
        return self.status is Status.SETTLED and not self.booked_lines

    @property
    def routed(self) -> Route:
        if self.route is None:
            raise LookupError(f"payment {self.intent_id} was never given a route")
        return self.route


class Seller(Row):
    """The account's settled purchases from one seller."""

    paid: int = 0
    undelivered: int = 0


class Charge(Row):
    id: str
    rail: str
    provider_ref: str
    amount_minor: int
    currency: str
    owned: bool = False
    changed_seq: int = 0


def settled_key(route: Route) -> str:
    return f"{route.rail}/{route.destination}"
