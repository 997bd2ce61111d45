"""What the model knows about one intent, and how it says that a promise is broken."""

from dataclasses import dataclass, field
from typing import Literal

from paylatch_schemas.events import CaseCause
from paylatch_schemas.payments import Claims, Route, Terms
from paylatch_schemas.settling import Order, RailProfile
from paylatch_services.sandbox.books import Payment

Promise = Literal[
    "never outside the box",
    "never twice",
    "never guess",
    "never stale",
    "never stuck in silence",
    "always provable",
]

State = Literal["proposed", "waiting", "ready", "sent", "settled", "returned", "stopped"]


class Violation(Exception):
    def __init__(self, promise: Promise, detail: str) -> None:
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


@dataclass(slots=True, eq=False)
class Intent:
    account: str
    id: str
    terms: Terms  # Once a hold is captured, with its final price.
    claims: Claims
    route: Route | None
    received_at_ms: int
    seq: int
    credential: str
    proposed: Terms
    # As the journal tells it.
    state: State = "proposed"
    proposed_at_ms: int = 0
    moved_at_ms: int = 0
    due_day: str = ""  # The day whose caps it was promised room in.
    authorized_at_ms: int = 0  # Or captured, if that came later.
    is_captured: bool = False
    has_unseen_equal: bool = False  # Its final price equals another payment, and nobody was asked.
    waited_for: set[str] = field(default_factory=set)
    signed_minor: int = 0
    mandate: str | None = None
    verdict: str | None = None
    told: set[str] = field(default_factory=set)  # The rules that its approvers were told of.
    shown: set[str] = field(default_factory=set)  # The intents that those rules named.
    rejected_at_ms: int | None = None
    approval_ends_ms: int | None = None
    active_since_ms: int = 0
    windows: set[str] = field(default_factory=set)
    unused_permits: dict[int, tuple[int, Order]] = field(default_factory=dict)
    settled_at_ms: int | None = None
    rail: RailProfile | None = None
    key: str | None = None
    key_expires_ms: int | None = None
    key_has_waited: bool = False  # It aged while the hours were closed.
    is_unknown: bool = False
    found_by_a_person: bool = False
    is_unpaid_on_word: bool = False
    case: CaseCause | None = None
    was_barred: bool = False  # Whether the recheck stood in the way when its case was opened.
    # As the bank tells it: every request that it ran, by provider reference.
    runs: dict[str, Payment] = field(default_factory=dict)
    hidden_by_bank: bool = False

    def __str__(self) -> str:
        return f"{self.account}/{self.id}"

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "ready", "sent")

    @property
    def is_unsent(self) -> bool:
        return self.state in ("waiting", "ready")

    @property
    def awaits_capture(self) -> bool:
        return self.terms.is_hold and not self.is_captured

    @property
    def due_ms(self) -> int:
        return self.terms.execute_at_ms or 0

    @property
    def stands(self) -> bool:
        return self.is_open or self.state == "settled"

    def at_bank(self, *statuses: str) -> list[Payment]:
        return [run for run in self.runs.values() if run.status in statuses]

    def require(self, holds: object, promise: Promise, otherwise: str) -> None:
        if not holds:
            raise Violation(promise, f"{self} {otherwise}")
