"""Agents that pay later: an invoice on its due date, or a quote once its final price is known."""

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, Actor, Office
from paylatch_services.proving.simulator.actors.owner import LOWEST_DAILY_CAP_MINOR
from paylatch_services.proving.simulator.stage import DAY, HOUR, MINUTE, SECOND


def due_date(office: Office) -> int:
    """In the past, within this shift, in the night, or during the next shift."""
    stage = office.stage
    spans = ((-5 * SECOND, 10 * SECOND), (0, MINUTE), (0, 5 * MINUTE), (0, 3 * HOUR))
    tomorrow = (DAY - 3 * MINUTE, DAY + 3 * MINUTE)
    due_ms = stage.now_ms + stage.between(*stage.random.choice((*spans, tomorrow)))
    return min(due_ms, office.closes_ms + 2 * HOUR)


class Planner(Actor):
    weight = 12

    def act(self) -> None:
        office, stage = self.office, self.stage
        is_hold = stage.chance(0.5)
        terms = Terms(
            agent=stage.random.choice(AGENTS),
            amount_minor=stage.between(10, 100) * 100,
            currency="EUR",
            payee=stage.random.choice(office.payees),
            reference=office.invoice() if stage.chance(0.8) else None,
            execute_at_ms=due_date(office) if not is_hold or stage.chance(0.2) else None,
            is_hold=is_hold,
        )
        is_cap_low = office.box.policies[terms.agent].daily_minor == LOWEST_DAILY_CAP_MINOR
        if is_cap_low and stage.chance(0.12):
            self._fill_tomorrow(terms)
            return
        lapses_ms = max(terms.execute_at_ms or 0, stage.now_ms) + stage.between(1, 2 * MINUTE)
        intent = office.propose(terms, lapses_ms if stage.chance(0.2) else None)
        if stage.chance(0.35 if terms.reference else 0.9):
            habits = (self._retry, self._pay_now, self._pay_now, self._withdraw)
            stage.after(stage.between(0, MINUTE), stage.random.choice(habits), intent)

    def _fill_tomorrow(self, terms: Terms) -> None:
        """Invoices that are all due at one time, and together pass a cap."""
        office, stage = self.office, self.stage
        due_ms = min(stage.now_ms + DAY, office.closes_ms + HOUR)
        for amount_minor in stage.random.sample(range(60_00, 85_00, 100), 6):
            due = replace(terms, amount_minor=amount_minor, execute_at_ms=due_ms, is_hold=False)
            office.propose(replace(due, reference=office.invoice()))

    def _retry(self, intent: c.ProposePayment) -> None:
        self.office.ask(intent.terms.agent, intent)

    def _pay_now(self, intent: c.ProposePayment) -> None:
        """It has forgotten what it arranged, and pays the quote or what may be the final price."""
        pick, terms = self.stage.random.choice, intent.terms
        number = terms.reference and terms.reference.partition("-")[2]
        at_once = Terms(
            terms.agent,
            terms.amount_minor // pick((1, 2)),
            terms.currency,
            terms.payee,
            pick((terms.reference, number, None)),
        )
        self.office.propose(at_once)

    def _withdraw(self, intent: c.ProposePayment) -> None:
        self.office.ask(intent.terms.agent, c.CancelPayment(intent.intent_id))
