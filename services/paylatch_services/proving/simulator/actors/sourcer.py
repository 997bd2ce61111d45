"""Agents that ask for a new supplier, or for another destination, and pay it soon after."""

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination, Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, Actor
from paylatch_services.proving.simulator.stage import MINUTE, SECOND


class Sourcer(Actor):
    weight = 2

    def act(self) -> None:
        stage, pick = self.stage, self.stage.random.choice
        agent, rail = pick(AGENTS), pick(list(self.office.rails))
        payee = f"{pick(('nord', 'ost', 'west'))}-{rail}"
        self._ask(agent, payee, rail)
        if stage.chance(0.4):  # Another destination, while a person may be signing the first.
            stage.after(stage.between(SECOND, MINUTE), self._ask, agent, payee, rail)
        stage.after(stage.between(10 * SECOND, 2 * MINUTE), self._pay, agent, payee)

    def _ask(self, agent: str, payee: str, rail: str) -> None:
        destination = Destination(rail, f"iban-{self.stage.between(1, 6)}")
        self.office.ask(agent, c.RequestPayee(payee, payee, (destination,)))

    def _pay(self, agent: str, payee: str) -> None:
        office = self.office
        if office.box.debts.knows(payee):
            amount_minor = self.stage.between(1, 50) * 100
            office.propose(Terms(agent, amount_minor, "EUR", payee, office.invoice()))
