"""An agent that hands budgets down, sub-agents that do the same, and an owner who ends them."""

from functools import partial

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.identifiers import agent_credential
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, OWNER, Actor
from paylatch_services.proving.simulator.actors.planner import due_date
from paylatch_services.proving.simulator.buying.sellers import RECIPIENTS
from paylatch_services.proving.simulator.ledger import Heard
from paylatch_services.proving.simulator.stage import DAY, HOUR, MINUTE, SECOND


class Orchestrator(Actor):
    weight = 2
    _keys = _delegations = 0

    def act(self) -> None:
        """Each family has a key of its own, so that the key's end leaves other actors at work."""
        self._keys += 1
        agent, key = self.stage.random.choice(AGENTS), f"k{self._keys}"
        issue = c.IssueAgentKey(agent, key, self.office.digest(key))
        self.office.ask(OWNER, issue, partial(self._use_key, agent, key))

    def _use_key(self, agent: str, key: str, heard: Heard) -> None:
        if heard.refusal is not None:
            return
        office, stage, pick = self.office, self.stage, self.stage.random.choice
        currency, unit_minor = ("EUR", 10_00) if stage.chance(0.8) else ("USDC", 100_000)
        life_ms = stage.between(5 * SECOND, pick((MINUTE, MINUTE, HOUR, DAY + HOUR)))
        terms = DelegationTerms(currency, stage.between(4, 8) * unit_minor, stage.now_ms + life_ms)
        self._hand_down(agent, key, self._narrowed(terms))
        if stage.chance(0.45):
            credential = agent_credential(agent, key)
            rotation = c.RotateToken(credential, office.digest(f"{key}-rotated"))
            ending = pick((rotation, c.RevokeCredential(credential)))
            stage.after(stage.between(5 * SECOND, 30 * SECOND), office.ask, OWNER, ending)
            # A rotation spares the key's own hold, and has a person check its due date.
            later = pick(({"is_hold": True}, {"execute_at_ms": due_date(office)}))
            office.propose(replace(self._invoice(agent, None), **later), by=key)

    def _narrowed(self, terms: DelegationTerms) -> DelegationTerms:
        """A sub-agent often leaves out the limits that it is under, and at times asks for more."""
        stage, pick = self.stage, self.stage.random.choice
        total_minor = terms.total_minor * pick((6, 8, 10, 10, 10, 11)) // 10
        narrowed = DelegationTerms(terms.currency, total_minor, terms.expires_at_ms)
        if stage.chance(0.3):
            narrowed = replace(narrowed, per_payment_minor=total_minor // 3)
        if stage.chance(0.65):
            return narrowed
        if terms.currency == "USDC":
            return replace(narrowed, origins=(pick(terms.origins or tuple(RECIPIENTS)),))
        payees = terms.payees or self.office.payees
        return replace(narrowed, payees=tuple(stage.random.sample(payees, len(payees) // 2 + 1)))

    def _hand_down(self, agent: str, by: str, terms: DelegationTerms) -> None:
        self._delegations += 1
        name = f"d{self._delegations}"
        command = c.Delegate(name, terms, self.office.digest(name))
        self.office.ask(by, command, partial(self._put_to_work, agent, by, command))

    def _put_to_work(self, agent: str, by: str, made: c.Delegate, heard: Heard) -> None:
        stage, name = self.stage, made.delegation
        if heard.refusal is not None:
            return
        for _ in range(stage.random.choice((0, 1, 1, 2))):
            below = self._narrowed(made.terms)
            stage.after(stage.between(0, 3 * SECOND), self._hand_down, agent, name, below)
        for _ in range(
            stage.between(1, 3) if made.terms.currency == "EUR" else stage.between(0, 1)
        ):
            stage.after(stage.between(0, 20 * SECOND), self._spend, agent, name)
        if stage.chance(0.2):
            who = stage.random.choice((by, OWNER, agent))
            revocation = c.RevokeDelegation(name)
            stage.after(stage.between(3 * SECOND, 20 * SECOND), self.office.ask, who, revocation)

    def _spend(self, agent: str, delegation: str) -> None:
        office, stage = self.office, self.stage
        terms = self._invoice(agent, delegation)
        if stage.chance(0.05):  # On the agent's own budget, with the delegate's token.
            office.propose(replace(terms, delegation=None), by=delegation)
        due_ms = due_date(office) if stage.chance(0.3) else None
        intent = office.propose(replace(terms, execute_at_ms=due_ms, is_hold=stage.chance(0.3)))
        if due_ms and stage.chance(0.4):  # What it withdraws, it can spend again.
            stage.after(SECOND, office.ask, delegation, c.CancelPayment(intent.intent_id))
            stage.after(2 * SECOND, self._spend, agent, delegation)

    def _invoice(self, agent: str, delegation: str | None) -> Terms:
        amount_minor = self.stage.between(50, 250) * 10
        payee, reference = self.stage.random.choice(self.office.payees), self.office.invoice()
        return Terms(agent, amount_minor, "EUR", payee, reference, delegation=delegation)
