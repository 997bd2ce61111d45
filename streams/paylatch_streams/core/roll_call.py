"""Which settlers serve each rail, going by their latest offers. Nothing here is journaled."""

from collections import defaultdict
from typing import Final, Literal

import msgspec

from paylatch_schemas.commands import RequestWork
from paylatch_schemas.settling import Offer

SILENT_MS: Final = 10_000  # A settler asks every second, and gives a request up after five.

RailState = Literal["working", "busy", "failing", "unserved", "unknown"]


class Service(msgspec.Struct, frozen=True):
    state: RailState
    settlers: int = 0


class Attendance(msgspec.Struct, frozen=True):
    rails: dict[str, Service]
    is_complete: bool  # False while the shard is too new to have heard from every settler.

    def of(self, rail: str) -> Service:
        return self.rails.get(rail) or Service("unserved" if self.is_complete else "unknown")


class RollCall:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, tuple[Offer, ...]]] = {}
        self._began_ms: int | None = None

    def hear(self, settler: str, request: RequestWork, now_ms: int) -> None:
        # After an outage, the ledger reads requests from settlers that are long gone.
        self._latest[settler] = (min(now_ms, request.deadline_ms), request.offers)
        self._advance(now_ms)

    def attendance(self, now_ms: int) -> Attendance:
        listened_ms = self._advance(now_ms)
        offers: defaultdict[str, list[Offer]] = defaultdict(list)
        for _, latest in self._latest.values():
            for offer in latest:
                offers[offer.rail.name].append(offer)
        rails = {rail: Service(_state(made), len(made)) for rail, made in offers.items()}
        return Attendance(rails, listened_ms >= SILENT_MS)

    def _advance(self, now_ms: int) -> int:
        """Forgets the silent, and gives the time that it has been listening."""
        for settler, (heard_ms, _) in list(self._latest.items()):
            if now_ms - heard_ms >= SILENT_MS:
                del self._latest[settler]
        if self._began_ms is None:
            self._began_ms = now_ms
        return now_ms - self._began_ms


def _state(offers: list[Offer]) -> RailState:
    """An open breaker offers no send, and one on trial a single one. No room tells nothing."""
    if any(0 < offer.room <= offer.sends for offer in offers):
        return "working"
    return "failing" if all(offer.room for offer in offers) else "busy"
