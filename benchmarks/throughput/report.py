"""The results as Markdown tables, and the four ratios."""

import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final

from benchmarks.throughput.floor import Floor
from benchmarks.throughput.meter import ELSEWHERE, Timing
from benchmarks.throughput.peer import LOADS
from benchmarks.throughput.peer_styles import STYLES
from benchmarks.throughput.web import Web

_TARGETS: Final = {"authorize": 1.5, "hot": 2.0, "lifecycle": 0.6, "http": 1 / 3}
_MOST_ROUND_TRIPS: Final = 3


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def machine() -> str:
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores, {platform.machine()}, Python {platform.python_version()}\n"


def cpu_table(timings: dict[str, Timing]) -> str:
    used = {name: None for timing in timings.values() for name in timing.cpu_s}
    processes = sorted(used, key=lambda name: name == ELSEWHERE)

    def cells(t: Timing) -> list[str]:
        each = [f"{t.cpu_us_each(p):,.0f}" if p in t.cpu_s else "" for p in processes]
        busy = sum(t.cpu_s.values()) / t.seconds
        return [f"{t.rate:,.0f}", f"{t.seconds:.1f}", *each, f"{busy:.2f}", t.note]

    headings = ["CPU in µs an intent", "A second", "Seconds", *processes, "Cores busy", "Notes"]
    return table(headings, ([name, *cells(timing)] for name, timing in timings.items()))


@dataclass
class Results:
    ours: dict[str, Timing] = field(default_factory=dict)
    peer: dict[tuple[str, str], Timing] = field(default_factory=dict)
    web: Web | None = None
    floor: Floor | None = None

    def ratios(self) -> dict[str, float | None]:
        """None where either side was not run."""
        found: dict[str, float | None] = dict.fromkeys(_TARGETS)
        for load, timing in self.ours.items():
            if (peer := self.peer.get(("call", load))) and peer.count:
                found[load] = timing.rate / peer.rate
        if self.web:
            found["http"] = self.web.payments.rate / self.web.empty.rate
        return found

    def markdown(self) -> Iterator[str]:
        yield machine()
        if self.ours or self.peer:
            headings = ["Intents a second", "Authorize", "Hot account", "Lifecycle"]
            yield table(headings, self._rates())
        timings = dict(self.ours)
        if self.web:
            timings |= {"http": self.web.payments, "empty route": self.web.empty}
        if self.floor:
            timings["floor"] = self.floor.throughput
        if timings:
            yield cpu_table(timings)
        if latencies := [[name, f"{seconds * 1000:.2f}"] for name, seconds in self._latencies()]:
            yield table(["Latency", "ms"], latencies)
        if verdicts := [*self._verdicts()]:
            yield table(["Ratio", "Measured", "Target", "Result"], verdicts)

    def _rates(self) -> Iterator[list[str]]:
        if self.ours:
            ours = map(self.ours.get, LOADS)
            yield ["Paylatch", *(f"{timing.rate:,.0f}" if timing else "" for timing in ours)]
        for name, style in STYLES.items():
            if any(found := [self.peer.get((name, load)) for load in LOADS]):
                cells = (f"{each.rate:,.0f} ({each.note})" if each else "" for each in found)
                yield [f"PostgreSQL, {style.title}", *cells]

    def _latencies(self) -> Iterator[tuple[str, float]]:
        if self.floor:
            yield "The floor's round trip, back to back: median", self.floor.round_trip_s
            yield "The floor's round trip, with pauses: median", self.floor.paused_round_trip_s
        if web := self.web:
            yield "The empty route, one at a time: median", web.empty_median_s
            yield "A payment, one at a time, back to back: median", web.median_s
            yield "A payment, one at a time, with pauses: median", web.paused_median_s
            yield "A payment at half of peak: median", web.half_peak_median_s
            yield "A payment at half of peak: p99", web.half_peak_p99_s

    def _verdicts(self) -> Iterator[list[str]]:
        for name, ratio in self.ratios().items():
            if ratio is not None:
                other = "the empty route" if name == "http" else "the PL/pgSQL call"
                least = _TARGETS[name]
                verdict = "met" if ratio >= least else "missed"
                yield [f"{name} over {other}", f"{ratio:.2f}", f"at least {least:.2f}", verdict]
        if (web := self.web) and (floor := self.floor):
            for manner, ours_s, floor_s in (
                ("back to back", web.median_s, floor.round_trip_s),
                ("with pauses", web.paused_median_s, floor.paused_round_trip_s),
            ):
                name = f"http median {manner} over the floor's round trip"
                verdict = "met" if ours_s <= _MOST_ROUND_TRIPS * floor_s else "missed"
                yield [name, f"{ours_s / floor_s:.2f}", f"at most {_MOST_ROUND_TRIPS}", verdict]
                both_s = floor_s + web.empty_median_s
                yield ["the same, adding the empty route's", f"{ours_s / both_s:.2f}", "", ""]
