"""What follows a hold: its capture comes early, late, twice, for too much, or never."""

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import OWNER, Actor, Office, proposer
from paylatch_services.proving.simulator.model import Intent
from paylatch_services.proving.simulator.stage import HOUR, MINUTE, SECOND


class Cashier(Actor):
    def __init__(self, office: Office) -> None:
        super().__init__(office)
        office.ledger.on_entry.append(self._follow)

    def _follow(self, entry: Entry) -> None:
        if entry.account != self.office.account or entry.intent_id is None:
            return
        stage, intent = self.stage, self.office.box.intents[entry.intent_id]
        if not intent.awaits_capture or stage.now_ms > self.office.closes_ms + HOUR:
            return
        if isinstance(entry.events[-1], e.PaymentAuthorized) and stage.chance(0.9):
            wait_ms = stage.between(0, stage.random.choice((SECOND, MINUTE, 3 * MINUTE, HOUR)))
            for _ in range(stage.random.choice((1, 1, 2))):
                stage.after(wait_ms + stage.between(0, SECOND), self._capture, intent)
        elif isinstance(entry.events[-1], e.ApprovalRequested) and stage.chance(0.3):
            stage.after(stage.between(0, 5 * SECOND), self._capture, intent)

    def _capture(self, intent: Intent) -> None:
        stage, held_minor = self.stage, intent.proposed.amount_minor
        who = proposer(intent.terms)
        if stage.chance(0.15):
            self.office.ask(who, c.CapturePayment(intent.id, held_minor + 1))
        price_minor = stage.random.choice((held_minor, held_minor // 2, held_minor * 9 // 10))
        if (delegates := list(self.office.box.delegations.by_id)) and stage.chance(0.1):
            self.office.ask(delegates[-1], c.CapturePayment(intent.id, price_minor))
        if stage.chance(0.08):  # The agent also pays the final price outright, with no reference.
            held = intent.proposed
            self.office.propose(Terms(held.agent, price_minor, held.currency, held.payee))
        who = who if stage.chance(0.8) else stage.random.choice((OWNER, intent.terms.agent))
        self.office.ask(who, c.CapturePayment(intent.id, price_minor))
