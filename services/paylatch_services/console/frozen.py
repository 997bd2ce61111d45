"""What a resume would set going."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, Self

from paylatch_schemas.payments import Terms
from paylatch_services.operations.mandates import coming_runs_ms
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.state import UNSENT, Payment, Status
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.ledger.clock import wall_ms

Fate = Literal["at_once", "later", "if_approved"]


@dataclass
class Total:
    count: int = 0
    minor_by_currency: Counter[str] = field(default_factory=Counter)

    def add(self, terms: Terms) -> None:
        self.count += 1
        self.minor_by_currency[terms.currency] += terms.amount_minor


@dataclass
class Frozen:
    payments: dict[Fate, Total] = field(default_factory=dict)
    open_runs: int = 0
    next_run: tuple[int, str] | None = None  # Its time, and its mandate.

    @classmethod
    def of(cls, account: Account, only_agent: str | None) -> Self:
        """Of one agent, or of all that are not paused singly."""

        def is_resumed(agent: str) -> bool:
            return agent == only_agent if only_agent else not account.agents[agent].paused

        frozen = cls()
        for intent_id, _ in account.live.items():
            payment = account.payments[intent_id]
            if payment.status in UNSENT and is_resumed(payment.terms.agent):
                frozen.payments.setdefault(_fate(account, payment), Total()).add(payment.terms)
        mandates = [account.mandates[id] for id, _ in account.live_mandates.items()]
        mandates = [each for each in mandates if is_resumed(each.terms.agent)]
        runs = (account.runs[id] for each in mandates for id in each.open_runs)
        frozen.open_runs = sum(run.status == "open" and not run.counted_intents for run in runs)
        coming = ((next(coming_runs_ms(each), None), each.id) for each in mandates)
        frozen.next_run = min(((due, id) for due, id in coming if due is not None), default=None)
        return frozen


def _fate(account: Account, payment: Payment) -> Fate:
    if payment.status is Status.AWAITING_APPROVAL:
        return "if_approved"
    waits = Timetable.of(account, payment.terms.agent).waits_for(payment, wall_ms())
    return "later" if waits else "at_once"
