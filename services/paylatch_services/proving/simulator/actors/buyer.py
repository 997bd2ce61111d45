"""Agents that pay invoices, with the habits of language models."""

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, Actor
from paylatch_services.proving.simulator.stage import MINUTE, SECOND


class Buyer(Actor):
    weight = 72

    def act(self) -> None:
        office, stage = self.office, self.stage
        if stage.chance(0.05):
            self._insist()
        terms = Terms(
            agent=stage.random.choice(AGENTS),
            amount_minor=stage.between(1, 100) * 100,
            currency="USD" if stage.chance(0.05) else "EUR",
            payee=stage.random.choice(office.payees),
            reference=office.invoice() if stage.chance(0.92) else None,
        )
        if terms.reference and stage.chance(0.05):
            self._pay_in_parts(terms)
            return
        lapses_ms = stage.now_ms + stage.between(1, 2 * MINUTE) if stage.chance(0.1) else None
        intent = office.propose(terms, lapses_ms)
        if stage.chance(0.35):
            habits = (self._retry, self._change_terms, self._retry_as_new, self._withdraw)
            wait_ms = stage.between(0, stage.random.choice((100, 5 * SECOND, 3 * MINUTE)))
            stage.after(wait_ms, stage.random.choice(habits), intent)

    def _retry(self, intent: c.ProposePayment) -> None:
        self.office.ask(intent.terms.agent, intent)

    def _change_terms(self, intent: c.ProposePayment) -> None:
        terms = replace(intent.terms, amount_minor=intent.terms.amount_minor + 100)
        self.office.ask(terms.agent, replace(intent, terms=terms))

    def _retry_as_new(self, intent: c.ProposePayment) -> None:
        pick, terms = self.stage.random.choice, intent.terms
        if reference := terms.reference:
            number = reference.partition("-")[2]
            same = (reference, f"# {reference.upper()}", f"Inv\u2013{number}")
            spelling = pick((*same, number, f"Invoice 00{number}", None))
            terms = replace(terms, reference=spelling, agent=pick((terms.agent, *AGENTS)))
        if self.stage.chance(0.2):
            terms = replace(terms, amount_minor=terms.amount_minor - 1)
        self.office.propose(self._under_another_name(terms) if self.stage.chance(0.4) else terms)

    def _under_another_name(self, terms: Terms) -> Terms:
        """The other payee on its rail, which at times has the same destination."""
        name, _, rail = (terms.payee or "").partition("-")
        return replace(terms, payee=f"{'sud' if name == 'nord' else 'nord'}-{rail}")

    def _pay_in_parts(self, whole: Terms) -> None:
        """The parts race each other. Some are equal, and some add up to more than the whole."""
        stage, total_minor = self.stage, whole.amount_minor
        for _ in range(stage.between(2, 3)):
            share = total_minor * stage.random.choice((2, 3, 4, 6)) // 10
            part = replace(whole, amount_minor=share, invoice_total_minor=total_minor)
            stage.after(stage.between(0, 5 * SECOND), self.office.propose, part)

    def _insist(self) -> None:
        """Asks for half of what a person rejected, or found not paid."""
        intents = self.office.model.boxes[self.office.account].intents.values()
        ended = [each.terms for each in intents if each.rejected_at_ms or each.is_unpaid_on_word]
        if ended := [each for each in ended if each.payee and not (each.run or each.purchase)]:
            terms, agent = self.stage.random.choice(ended), self.stage.random.choice(AGENTS)
            half_minor = terms.amount_minor // 2 + 1
            half = Terms(agent, half_minor, terms.currency, terms.payee, terms.reference)
            self.office.propose(replace(half, invoice_total_minor=terms.invoice_total_minor))

    def _withdraw(self, intent: c.ProposePayment) -> None:
        self.office.ask(intent.terms.agent, c.CancelPayment(intent.intent_id))
