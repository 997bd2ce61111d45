"""What follows a run: agents race to pay it, while its owner confirms, skips or revokes."""

from itertools import islice

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, OWNER, Actor, Office
from paylatch_services.proving.simulator.model import Run
from paylatch_services.proving.simulator.stage import MINUTE, SECOND


class Runner(Actor):
    def __init__(self, office: Office) -> None:
        super().__init__(office)
        self._runs_seen = self._orders = 0
        office.ledger.on_commit.append(self._notice_runs)

    def _notice_runs(self) -> None:
        box = self.office.model.boxes.get(self.office.account)
        if box is not None and len(runs := box.triggers.runs) > self._runs_seen:
            for run in islice(runs.values(), self._runs_seen, None):
                self._take_up(run)
            self._runs_seen = len(runs)

    def _take_up(self, run: Run) -> None:
        stage, ask = self.stage, self.office.ask
        if run.status == "unconfirmed" and stage.chance(0.85):
            stage.after(stage.between(0, 2 * SECOND), ask, OWNER, c.ConfirmRun(run.id))
        if stage.chance(0.8 if run.status == "missed" else 0.1):
            return
        start_ms = stage.between(0, 5 * SECOND)
        stage.after(start_ms, self._propose, run)
        for _ in range(stage.random.choice((0, 0, 1, 2))):
            gap_ms = stage.between(0, stage.random.choice((20, SECOND, MINUTE)))
            stage.after(start_ms + gap_ms, self._propose, run)
        if stage.chance(0.12):  # Timed to fall between the decision and the send.
            skip, mandate = c.SkipRun(run.id), run.mandate.id
            stop = stage.random.choice((skip, skip, skip, c.RevokeMandate(mandate)))
            stage.after(start_ms + stage.between(0, 300), ask, OWNER, stop)
            stage.after(start_ms + SECOND, self._propose, run)

    def _propose(self, run: Run) -> None:
        """Each try has a new price, and a new order number or the one that all runs share."""
        stage, allowed = self.stage, run.mandate.terms
        self._orders += 1
        terms = Terms(
            agent=allowed.agent if stage.chance(0.95) else stage.random.choice(AGENTS),
            amount_minor=stage.between(38, 62 if stage.chance(0.85) else 100) * 10,
            currency=allowed.currency,
            payee=stage.random.choice(allowed.payees if stage.chance(0.95) else self.office.payees),
            reference=f"Order {self._orders}" if stage.chance(0.7) else "Customer 9000",
            run=run.id,
            execute_at_ms=stage.now_ms + stage.between(0, MINUTE) if stage.chance(0.08) else None,
            is_hold=stage.chance(0.08),
        )
        self.office.propose(terms)
