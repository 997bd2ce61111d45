"""Stand-ins for the gateways of one account. Each call is a gateway that can die at any step.

They hold nothing back, as if their copy of the policy were stale, so the ledger alone must.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.origins import seller_of
from paylatch_schemas.payments import Terms
from paylatch_schemas.purchases import Checkout, Purchase
from paylatch_schemas.record import sha256_hex
from paylatch_services.proving.simulator.actors.office import OPERATOR, Office, proposer
from paylatch_services.proving.simulator.buying.wallet import RAIL
from paylatch_services.proving.simulator.model import Signature
from paylatch_services.proving.simulator.stage import SECOND

_CHECKOUT_MS: Final = 8 * SECOND
_CRASH_ODDS: Final = 0.015  # Before each step.


class Fetch(NamedTuple):
    intent_id: str
    agent: str
    origin: str
    item: int
    delegation: str | None = None


class Gateways:
    def __init__(self, office: Office, on_delivery: Callable[[Fetch], None]) -> None:
        self._office = office
        self._stage = office.stage
        self._on_delivery = on_delivery
        self._waiting: dict[str, list[tuple[Fetch, Checkout]]] = {}
        self._checkouts = 0
        office.ledger.on_entry.append(self._read)

    def fetch(self, fetch: Fetch) -> None:
        self._step("proposing", self._propose, fetch)

    def _step(self, name: str, step: Callable[..., None], *arguments: object) -> None:
        if not self._crashes_before(name):
            self._stage.after(self._stage.latency_ms(), step, *arguments)

    def _crashes_before(self, step: str) -> bool:
        return self._stage.strikes(f"gateway.crash_before_{step}", _CRASH_ODDS)

    def _propose(self, fetch: Fetch) -> None:
        office, now_ms = self._office, self._stage.now_ms
        offer = office.sellers.offer(fetch.origin, fetch.item)
        path, sets_nonce = f"/items/{fetch.item}", offer.nonce is not None
        request = sha256_hex(f"{fetch.origin}{path}".encode())
        purchase = Purchase("GET", fetch.origin, path, request, RAIL, offer.recipient, sets_nonce)
        seller = seller_of(fetch.origin)
        terms = Terms(
            fetch.agent,
            offer.amount_minor,
            "USDC",
            seller,
            purchase=purchase,
            delegation=fetch.delegation,
        )
        self._checkouts += 1
        checkout = Checkout(
            f"courier-{self._checkouts}",
            open_until_ms=now_ms + min(_CHECKOUT_MS, offer.life_s * SECOND // 3),
            valid_before_s=now_ms // SECOND + offer.life_s,
            nonce=offer.nonce,
        )
        office.model.see_offer(office.account, fetch.intent_id, checkout, terms)
        office.ask(
            proposer(terms), c.ProposePayment(fetch.intent_id, terms, now_ms, checkout=checkout)
        )
        if not self._crashes_before("reading"):
            self._waiting.setdefault(fetch.intent_id, []).append((fetch, checkout))

    def _read(self, entry: Entry) -> None:
        """A signature reaches its gateway only through the committed journal."""
        event = entry.events[0]
        if entry.account != self._office.account or not isinstance(event, e.EvidenceRecorded):
            return
        if sealed := event.evidence.answer.sealed:
            for fetch, checkout in self._waiting.get(event.intent_id, ()):
                if signature := self._office.wallets.unseal(sealed, checkout):
                    self._step("carrying", self._carry, fetch, signature)

    def _carry(self, fetch: Fetch, signature: Signature) -> None:
        self._step("reporting", self._report, fetch, self._office.sellers.serve(signature))

    def _report(self, fetch: Fetch, status: int | None) -> None:
        self._office.ask(OPERATOR, c.ReportResponse(fetch.intent_id, status))
        if status == 200 and not self._crashes_before("answering"):
            self._on_delivery(fetch)
