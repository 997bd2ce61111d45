"""Which settlers serve each rail, going by their latest offers. Nothing here is journaled."""

from typing import Final, Literal

import msgspec

from paylatch_schemas.commands import RequestWork
from paylatch_schemas.settling import Offer, Wallet

SILENT_MS: Final = 10_000  # A settler asks every second, and gives a request up after five.

RailState = Literal["working", "busy", "failing", "unserved", "unknown"]


class RailStatus(msgspec.Struct, frozen=True):
    state: RailState
    settlers: int = 0
    last_contact_ms: int | None = None  # When the provider last answered any settler.
    wallets: tuple[Wallet, ...] = ()  # Those that its settlers hold keys to.


class RailStatuses(msgspec.Struct, frozen=True):
    rails: dict[str, RailStatus]
    is_complete: bool  # False while the shard is too new to have heard from every settler.

    def of(self, rail: str) -> RailStatus:
        return self.rails.get(rail) or RailStatus(_state([], is_complete=self.is_complete))


class SettlerRegistry:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, tuple[Offer, ...]]] = {}
        self._contacts_ms: dict[str, int] = {}  # By rail. They outlast a settler that stops.
        self._began_ms: int | None = None

    def hear(self, settler: str, request: RequestWork, now_ms: int) -> None:
        # After an outage, the ledger reads requests from settlers that are long gone.
        self._latest[settler] = (min(now_ms, request.deadline_ms), request.offers)
        for offer in request.offers:
            if offer.last_contact_ms is not None:
                known_ms = self._contacts_ms.get(offer.rail.name, 0)
                told_ms = min(offer.last_contact_ms, now_ms)  # Its clock may be ahead.
                self._contacts_ms[offer.rail.name] = max(known_ms, told_ms)
        self._advance(now_ms)

    def rail_statuses(self, now_ms: int) -> RailStatuses:
        is_complete = self._advance(now_ms) >= SILENT_MS
        offers: dict[str, list[Offer]] = {rail: [] for rail in self._contacts_ms}
        for _, latest in self._latest.values():
            for offer in latest:
                offers.setdefault(offer.rail.name, []).append(offer)
        rails = {
            rail: RailStatus(
                _state(made, is_complete=is_complete),
                len(made),
                self._contacts_ms.get(rail),
                tuple(dict.fromkeys(wallet for offer in made for wallet in offer.rail.wallets)),
            )
            for rail, made in offers.items()
        }
        return RailStatuses(rails, is_complete)

    def _advance(self, now_ms: int) -> int:
        """Forgets settlers that have gone silent. Returns for how long it has been listening."""
        for settler, (heard_ms, _) in list(self._latest.items()):
            if now_ms - heard_ms >= SILENT_MS:
                del self._latest[settler]
        if self._began_ms is None:
            self._began_ms = now_ms
        return now_ms - self._began_ms


def _state(offers: list[Offer], *, is_complete: bool) -> RailState:
    if not offers:
        return "unserved" if is_complete else "unknown"
    if all(offer.is_failing for offer in offers):
        return "failing"
    return "working" if any(offer.sends and not offer.is_failing for offer in offers) else "busy"
