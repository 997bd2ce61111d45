"""Agents that pay invoices, with the habits of language models."""

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, Actor, Office
from paylatch_services.proving.simulator.stage import MINUTE, SECOND


class Buyer(Actor):
    weight = 80

    def __init__(self, office: Office) -> None:
        super().__init__(office)
        self._invoices = 0

    def act(self) -> None:
        office, stage = self.office, self.stage
        self._invoices += 1
        terms = Terms(
            agent=stage.random.choice(AGENTS),
            amount_minor=stage.between(1, 100) * 100,
            currency="USD" if stage.chance(0.005) else "EUR",
            payee=stage.random.choice(office.payees),
            reference=f"Inv {self._invoices}" if stage.chance(0.92) else None,
        )
        lapses_ms = stage.now_ms + stage.between(1, 2 * MINUTE) if stage.chance(0.1) else None
        intent = office.new_intent(terms, lapses_ms)
        office.ask(terms.agent, intent)
        if stage.chance(0.35):
            habits = (self._repeat, self._change_terms, self._retry_as_new, self._withdraw)
            wait_ms = stage.between(0, stage.random.choice((100, 5 * SECOND, 3 * MINUTE)))
            stage.after(wait_ms, stage.random.choice(habits), intent)

    def _repeat(self, intent: c.ProposePayment) -> None:
        self.office.ask(intent.terms.agent, intent)

    def _change_terms(self, intent: c.ProposePayment) -> None:
        terms = replace(intent.terms, amount_minor=intent.terms.amount_minor + 100)
        self.office.ask(terms.agent, replace(intent, terms=terms))

    def _retry_as_new(self, intent: c.ProposePayment) -> None:
        pick, terms = self.stage.random.choice, intent.terms
        if reference := terms.reference:
            spellings = (reference, f"#{reference.upper()}", reference.replace(" ", ""), None)
            terms = replace(terms, reference=pick(spellings), agent=pick((terms.agent, *AGENTS)))
        self.office.ask(terms.agent, self.office.new_intent(terms))

    def _withdraw(self, intent: c.ProposePayment) -> None:
        self.office.ask(intent.terms.agent, c.CancelPayment(intent.intent_id))
