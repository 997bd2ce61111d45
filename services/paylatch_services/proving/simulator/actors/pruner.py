"""An owner who removes single payees and allows them again, and retires payees and agents."""

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination
from paylatch_services.proving.simulator.actors.office import AGENTS, OWNER, Actor
from paylatch_services.proving.simulator.stage import SECOND


class Pruner(Actor):
    extra_weight = 12

    def act(self) -> None:
        office, stage = self.office, self.stage
        agent, payee = self._in_use()
        if stage.chance(0.12):
            if stage.chance(0.5):  # What a pause has frozen must end too.
                office.ask(OWNER, c.PauseAgent(agent))
            office.ask(OWNER, c.RetireAgent(agent))
        elif stage.chance(0.15):
            office.ask(OWNER, c.RetirePayee(payee))
        elif stage.chance(0.25):  # While a person may be signing a request for it.
            destination = Destination(payee.partition("-")[2], f"iban-{stage.between(1, 6)}")
            office.ask(agent, c.RequestPayee(payee, payee, (destination,)))
            stage.after(SECOND, self._remove, agent, payee)
        else:
            self._remove(agent, payee)

    def _in_use(self) -> tuple[str, str]:
        """If it can, an agent and a payee with a payment that waits."""
        box, pick = self.office.box, self.stage.random.choice
        unsent = (it.terms for it in box.unsent.values() if it.terms.purchase is None)
        waiting = [(terms.agent, terms.payee) for terms in unsent if terms.payee]
        return pick(waiting) if waiting else (pick(AGENTS), pick(self.office.payees))

    def _remove(self, agent: str, payee: str) -> None:
        office, stage = self.office, self.stage
        allowing, removal = c.AllowPayee(agent, payee), c.DisallowPayee(agent, payee)
        if stage.strikes("owner.late_allowing", 0.4):
            old_copy = c.SetPolicy(agent, office.box.policies[agent])
            office.overtake(OWNER, allowing if stage.chance(0.6) else old_copy, removal)
        else:
            office.ask(OWNER, removal)
        if stage.chance(0.7):
            stage.after(stage.between(3 * SECOND, 15 * SECOND), office.ask, OWNER, allowing)
