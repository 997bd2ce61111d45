"""Agents that send money back: refunds of customers' charges, and reversals."""

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, OWNER, Actor
from paylatch_services.proving.simulator.stage import MINUTE, SECOND


class Support(Actor):
    weight = 6
    _charges = _tickets = 0

    def act(self) -> None:
        if self.stage.chance(0.7):
            self._refund_a_charge()
        else:
            self._reverse_a_payment()

    def _refund_a_charge(self) -> None:
        stage = self.stage
        self._charges += 1
        charge, amount_minor = f"charge-{self._charges}", stage.between(10, 100) * 100
        rail, provider_ref = stage.random.choice(list(self.office.rails)), f"ch_{self._charges}"
        self.office.ask(OWNER, c.RegisterCharge(charge, rail, provider_ref, amount_minor, "EUR"))
        self._undo_in_parts(Terms("support", amount_minor, "EUR", refund_of=charge), AGENTS)

    def _reverse_a_payment(self) -> None:
        intents = self.office.model.boxes[self.office.account].intents.values()
        if sent := [intent for intent in intents if intent.key and intent.terms.payee]:
            original = self.stage.random.choice(sent)
            agent, amount_minor = original.terms.agent, original.terms.amount_minor
            whole = Terms(agent, amount_minor, original.terms.currency, reverses=original.id)
            self._undo_in_parts(whole, (agent,))

    def _undo_in_parts(self, whole: Terms, agents: tuple[str, ...]) -> None:
        """The parts race each other, and often add up to more than the whole."""
        stage = self.stage
        for _ in range(stage.between(1, 3)):
            self._tickets += 1
            part = Terms(
                agent=stage.random.choice(agents),
                amount_minor=whole.amount_minor // stage.between(1, 3),
                currency=whole.currency,
                reference=f"Ticket {self._tickets}" if stage.chance(0.8) else None,
                refund_of=whole.refund_of,
                reverses=whole.reverses,
            )
            stage.after(stage.random.choice((SECOND, SECOND, MINUTE)), self.office.propose, part)
