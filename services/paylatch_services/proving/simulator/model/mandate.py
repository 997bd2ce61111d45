"""What the model knows about a mandate and its runs, and which payments they allow."""

from dataclasses import dataclass, field
from math import inf
from typing import Final

from paylatch_schemas.mandates import MandateTerms, Once, Schedule
from paylatch_services.proving.simulator.model.calendar import first_due_ms
from paylatch_services.proving.simulator.model.intent import Intent, Promise, Violation

_MOVED: Final = ("pending", "succeeded", "returned")


@dataclass(slots=True, eq=False)
class Mandate:
    account: str
    id: str
    terms: MandateTerms
    status: str = "active"
    set_at_ms: int = 0
    due_ms: int | None = None  # When its next run is owed.
    last_due_ms: int = 0
    holds: bool = False
    skips_ms: set[int] = field(default_factory=set)
    runs: list["Run"] = field(default_factory=list)
    highest_total_minor: float = 0  # Of the versions under which a send was permitted.

    @property
    def is_live(self) -> bool:
        return self.status in ("active", "suspended")

    def open_runs(self) -> list["Run"]:
        return [run for run in self.runs if run.status in ("unconfirmed", "open")]

    def intents(self) -> list[Intent]:
        return [intent for run in self.runs for intent in run.intents]

    def due_after(self, after_ms: int) -> int | None:
        terms, trigger = self.terms, self.terms.trigger
        if isinstance(trigger, Schedule):
            after_ms = max(after_ms, terms.valid_from_ms - 1)
            return first_due_ms(trigger, after_ms, terms.valid_until_ms)
        return trigger.at_ms if isinstance(trigger, Once) and trigger.at_ms > after_ms else None

    def require(self, holds: object, promise: Promise, otherwise: str) -> None:
        if not holds:
            raise Violation(promise, f"mandate {self.account}/{self.id} {otherwise}")


@dataclass(slots=True, eq=False)
class Run:
    id: str
    mandate: Mandate
    status: str
    expires_at_ms: int
    intents: list[Intent] = field(default_factory=list)

    @property
    def ends_ms(self) -> int:
        return min(self.expires_at_ms, self.mandate.terms.valid_until_ms)

    def obstacle(self, intent: Intent, now_ms: int) -> str | None:
        """Why this run cannot carry this intent now, if it cannot."""
        mandate, terms, allowed = self.mandate, intent.terms, self.mandate.terms
        others = [
            other
            for other in mandate.intents()
            if other is not intent and (other.stands or other.state == "returned")
        ]
        total_minor = sum(other.terms.amount_minor for other in (intent, *others))
        found = {
            mandate.status: mandate.status != "active",
            f"run {self.status}": self.status != "open",
            "not in force": not allowed.valid_from_ms <= now_ms < self.ends_ms,
            "due too late": intent.due_ms >= self.expires_at_ms,
            "run taken": any(other in self.intents for other in others),
            "agent": terms.agent != allowed.agent,
            "payee": terms.payee not in allowed.payees,
            "per_run": terms.amount_minor > allowed.per_run_minor,
            "total": total_minor > (allowed.total_minor or inf),
        }
        return next((reason for reason, applies in found.items() if applies), None)

    def needs_signature(self, intent: Intent) -> bool:
        allowed, intents = self.mandate.terms, self.mandate.intents()
        if any(other.is_unknown and other.seq < intent.seq for other in intents):
            return True
        if allowed.expected_minor is None:
            return False
        tolerated_minor = allowed.expected_minor * allowed.tolerance_basis_points // 10_000
        return abs(intent.proposed.amount_minor - allowed.expected_minor) > tolerated_minor

    def see_permit(self) -> None:
        mandate = self.mandate
        total_minor = mandate.terms.total_minor or inf
        mandate.highest_total_minor = max(mandate.highest_total_minor, total_minor)

    def check_at_bank(self) -> None:
        mandate = self.mandate
        times = sum(len(intent.at_bank(*_MOVED)) for intent in self.intents)
        mandate.require(times <= 1, "never twice", f"paid {times} times for {self.id}")
        paid_minor = sum(
            each.order.amount_minor
            for intent in mandate.intents()
            for each in intent.at_bank(*_MOVED)
        )
        is_within = paid_minor <= mandate.highest_total_minor
        mandate.require(is_within, "never outside the box", f"paid {paid_minor}, over its total")
