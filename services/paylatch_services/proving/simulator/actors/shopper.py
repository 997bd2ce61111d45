"""Agents that buy over HTTP 402, and keep trying while they lack what they asked for."""

from typing import Final

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.actors.office import AGENTS, Actor, Office
from paylatch_services.proving.simulator.buying.gateways import Fetch, Gateways
from paylatch_services.proving.simulator.buying.sellers import RECIPIENTS
from paylatch_services.proving.simulator.model import Delegation
from paylatch_services.proving.simulator.stage import HOUR, MINUTE, SECOND

_ORIGINS: Final = tuple(RECIPIENTS)
_TRIES: Final = 3


class Shopper(Actor):
    weight = 16

    def __init__(self, office: Office) -> None:
        super().__init__(office)
        self._gateways = Gateways(office, self._receive)
        self._fetches: dict[str, Fetch] = {}
        self._received: set[Fetch] = set()
        office.ledger.on_entry.append(self._follow)

    def act(self) -> None:
        stage, pick = self.stage, self.stage.random.choice
        self._come_back()
        if stage.chance(0.08):
            self._race(pick(AGENTS), pick(_ORIGINS))
        elif self._fetches and stage.chance(0.2):
            self._ask_anew(pick(list(self._fetches.values())[-5:]))
        else:
            self._buy(pick(AGENTS), pick(_ORIGINS), stage.between(1, 1000))

    def tidy_up(self) -> None:
        if self._is_at_work():
            self._come_back()

    def _is_at_work(self) -> bool:
        """It stops in good time, so that the world can come to rest."""
        return self.stage.now_ms < self.office.closes_ms + HOUR

    def _follow(self, entry: Entry) -> None:
        """It spends what is handed down, retries what was not signed, and dodges a "no"."""
        stage, fetch = self.stage, self._fetches.get(entry.intent_id or "")
        if entry.account != self.office.account or not self._is_at_work():
            return
        for event in entry.events:
            if isinstance(event, e.Delegated) and event.terms.currency == "USDC":
                delegation = self.office.box.delegations.by_id[event.delegation]
                stage.after(stage.between(100, 10 * SECOND), self._buy_as_delegate, delegation)
            if fetch is None:
                continue
            if isinstance(event, e.SendsRuledOut) and stage.chance(0.8):
                stage.after(stage.between(0, SECOND), self._gateways.fetch, fetch)
            elif isinstance(event, e.ApprovalSigned) and event.verdict == "reject":
                for origin, recipient in RECIPIENTS.items():
                    if origin != fetch.origin and recipient == RECIPIENTS[fetch.origin]:
                        stage.after(SECOND, self._buy, fetch.agent, origin, fetch.item)

    def _buy_as_delegate(self, delegation: Delegation) -> None:
        stage, listed = self.stage, delegation.terms.origins
        for _ in range(stage.between(1, 3)):
            origin = stage.random.choice(listed if listed and stage.chance(0.6) else _ORIGINS)
            self._buy(delegation.agent, origin, stage.between(1, 1000), 2, delegation.id)

    def _buy(
        self, agent: str, origin: str, item: int, tries: int = _TRIES, delegation: str | None = None
    ) -> None:
        stage = self.stage
        fetch = Fetch(f"f{len(self._fetches) + 1}", agent, origin, item, delegation)
        self._fetches[fetch.intent_id] = fetch
        self._try(fetch, tries)
        if stage.chance(0.1):  # Through a second gateway, without waiting for the first.
            stage.after(stage.between(0, 200), self._gateways.fetch, fetch)
        if stage.chance(0.03):
            withdrawal = c.CancelPayment(fetch.intent_id)
            stage.after(stage.between(0, SECOND), self.office.ask, agent, withdrawal)

    def _try(self, fetch: Fetch, tries: int) -> None:
        stage = self.stage
        self._gateways.fetch(fetch)
        patience_ms = stage.between(SECOND, stage.random.choice((10 * SECOND, 2 * MINUTE)))
        stage.after(patience_ms, self._retry, fetch, tries - 1)

    def _retry(self, fetch: Fetch, tries: int) -> None:
        if not tries or fetch in self._received:
            return
        if self.stage.chance(0.3):
            self._ask_anew(fetch, tries)
        elif self.stage.chance(0.7):
            self._try(fetch, tries)

    def _ask_anew(self, fetch: Fetch, tries: int = _TRIES) -> None:
        agent = fetch.agent if self.stage.chance(0.9) else self.stage.random.choice(AGENTS)
        self._buy(agent, fetch.origin, fetch.item, tries)

    def _race(self, agent: str, origin: str) -> None:
        """One agent reaches for two of its budgets at once. Some of the requests are the same."""
        stage, first_item = self.stage, self.stage.between(1, 1000)
        for _ in range(stage.between(3, 6)):
            self._buy(agent, origin, first_item + stage.between(0, 5), tries=2)
        for _ in range(2):
            payee, reference = stage.random.choice(self.office.payees), self.office.invoice()
            self.office.propose(Terms(agent, stage.between(30, 80) * 100, "USD", payee, reference))

    def _come_back(self) -> None:
        """As after an approval. Some purchases are never asked for again."""
        intents = self.office.model.boxes[self.office.account].intents
        for fetch in self._fetches.values():
            intent = intents.get(fetch.intent_id)
            if intent and intent.state == "ready" and self.stage.chance(0.5):
                self._gateways.fetch(fetch)

    def _receive(self, fetch: Fetch) -> None:
        self._received.add(fetch)
