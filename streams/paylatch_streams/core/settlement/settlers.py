"""Which settlers serve each rail, going by their latest offers. Nothing here is journaled.

A settler with nothing to do falls asleep, and writes nothing. The shard calls all of them while
work is waiting, and when somebody asks who is there. A call may be lost, so it is repeated.
"""

from collections import deque
from typing import Final, Literal

import msgspec

from paylatch_schemas.commands import RequestWork
from paylatch_schemas.settling import Offer, Wallet

SILENT_MS: Final = 10_000  # A settler that is awake asks every second, and gives up after five.
ANSWERS_WITHIN_MS: Final = 2000  # Of a call.
CALL_EVERY_MS: Final = 500  # Less than a settler waits for work, so none falls asleep in between.

RailState = Literal["working", "busy", "failing", "unserved", "unknown"]


class RailStatus(msgspec.Struct, frozen=True):
    state: RailState
    settlers: int = 0
    last_contact_ms: int | None = None  # When the provider last answered any settler.
    wallets: tuple[Wallet, ...] = ()  # Those that its settlers hold keys to.


class RailStatuses(msgspec.Struct, frozen=True):
    rails: dict[str, RailStatus]
    is_complete: bool  # False while a settler may yet be heard from.

    def of(self, rail: str) -> RailStatus:
        return self.rails.get(rail) or RailStatus(_state([], is_complete=self.is_complete))


class SettlerRegistry:
    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, tuple[Offer, ...]]] = {}
        self._contacts_ms: dict[str, int] = {}  # By rail. They outlast a settler that stops.
        self._began_ms: int | None = None
        self._is_asked_for = True  # A new shard knows no settler.
        self._calls_ms: deque[int] = deque(maxlen=SILENT_MS // CALL_EVERY_MS)

    def next_call_ms(self, work_due_ms: int | None) -> int | None:
        if (due_ms := 0 if self._is_asked_for else work_due_ms) is None or not self._calls_ms:
            return due_ms
        return max(due_ms, self._calls_ms[-1] + CALL_EVERY_MS)

    def note_call(self, now_ms: int) -> None:
        self._calls_ms.append(now_ms)
        self._is_asked_for = False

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
        ages_ms = [now_ms - at_ms for at_ms in self._calls_ms if now_ms - at_ms < SILENT_MS]
        self._is_asked_for |= min(ages_ms, default=SILENT_MS) >= SILENT_MS // 2
        had_time = max(ages_ms, default=0) >= ANSWERS_WITHIN_MS
        is_complete = self._advance(now_ms) >= SILENT_MS and had_time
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
