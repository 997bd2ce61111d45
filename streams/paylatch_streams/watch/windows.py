"""Totals for each minute, and for the window that the latest minutes make up."""

from collections.abc import Iterable
from typing import Final

import msgspec

from paylatch_streams.watch.sightings import Sighting

STEP_S: Final = 60
WINDOW_S: Final = 15 * STEP_S


class Tally(msgspec.Struct, omit_defaults=True):
    denials: int = 0
    spent_minor: dict[str, int] = {}
    sends: int = 0
    errors: int = 0
    total_latency_ms: int = 0
    max_latency_ms: int = 0

    @property
    def mean_latency_ms(self) -> int:
        return self.total_latency_ms // self.sends if self.sends else 0

    def add(self, sighting: Sighting) -> None:
        if sighting.kind == "denial":
            self.denials += 1
        elif sighting.kind == "spend":
            spent = self.spent_minor
            spent[sighting.currency] = spent.get(sighting.currency, 0) + sighting.amount_minor
        else:
            took_ms = sighting.latency_ms or 0
            self.sends += 1
            self.errors += sighting.is_error
            self.total_latency_ms += took_ms
            self.max_latency_ms = max(self.max_latency_ms, took_ms)


def total(tallies: Iterable[Tally]) -> Tally:
    result = Tally()
    for tally in tallies:
        result.denials += tally.denials
        for currency, minor in tally.spent_minor.items():
            result.spent_minor[currency] = result.spent_minor.get(currency, 0) + minor
        result.sends += tally.sends
        result.errors += tally.errors
        result.total_latency_ms += tally.total_latency_ms
        result.max_latency_ms = max(result.max_latency_ms, tally.max_latency_ms)
    return result


class Minute(msgspec.Struct):
    """A tally and what it includes, in one value, so that no crash can part them."""

    tally: Tally = msgspec.field(default_factory=Tally)
    counted_seq: dict[str, int] = msgspec.field(default_factory=dict)

    def count(self, sighting: Sighting) -> bool:
        """False for a duplicate, which changes nothing."""
        if sighting.seq <= self.counted_seq.get(sighting.source, 0):
            return False
        self.counted_seq[sighting.source] = sighting.seq
        self.tally.add(sighting)
        return True


def minutes_in_window(now_ms: int) -> range:
    """When each began, in seconds. The last is the one that is running."""
    end_s = (now_ms // 1000 // STEP_S + 1) * STEP_S
    return range(end_s - WINDOW_S, end_s, STEP_S)
