"""The results as Markdown tables, and the ratios."""

import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Final, NamedTuple

from benchmarks.throughput.floor import Floor
from benchmarks.throughput.meter import ELSEWHERE, Timing
from benchmarks.throughput.peer import LOADS
from benchmarks.throughput.peer_styles import STYLES
from benchmarks.throughput.web import Web

_TARGETS: Final = {"authorize": 3.0, "hot": 3.0, "lifecycle": 1.0, "whole": 0.5, "http": 0.4}
_MOST_SLOWDOWN: Final = 2.0  # Of the median at half of peak.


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


class Pair(NamedTuple):
    """One of our runs, and the peer's that followed it."""

    ours: Timing
    peer: Timing | None


def _middle(timings: Iterable[Timing]) -> Timing:
    ranked = sorted(timings, key=lambda timing: timing.rate)
    return ranked[(len(ranked) - 1) // 2]


def _each(figures: Iterable[float], digits: int = 0) -> str:
    return "; ".join(f"{figure:,.{digits}f}" for figure in figures)


@dataclass
class Results:
    pairs: dict[str, list[Pair]] = field(default_factory=dict)
    sweeps: dict[tuple[str, str], Timing] = field(default_factory=dict)  # By style and load.
    web: list[Web] = field(default_factory=list)
    floor: Floor | None = None

    def ratios(self) -> dict[str, float | None]:
        """The median of each part's runs, or None where either side was not run."""
        each_run = {part: self._ratios_of(part) for part in _TARGETS}
        return {part: median(ratios) if ratios else None for part, ratios in each_run.items()}

    def markdown(self) -> Iterator[str]:
        yield machine()
        if rates := [*self._rates()]:
            yield table(["Intents a second", "Authorize", "Hot account", "Lifecycle"], rates)
        if self.pairs:
            yield table(["Each run, a second", "Paylatch", "Its peer", "Ratio"], self._runs())
        timings = {part: _middle(p.ours for p in pairs) for part, pairs in self.pairs.items()}
        if self.web:
            timings["empty route"] = _middle(web.empty for web in self.web)
        if self.floor:
            timings["floor"] = self.floor.throughput
        if timings:
            yield cpu_table(timings)
        if latencies := [*self._latencies()]:
            yield table(["Latency", "ms", "Each run"], latencies)
        if verdicts := [*self._verdicts()]:
            yield table(["Ratio", "Measured", "Target", "Result"], verdicts)

    def _ratios_of(self, part: str) -> list[float]:
        pairs = self.pairs.get(part, ())
        return [ours.rate / peer.rate for ours, peer in pairs if peer and peer.count]

    def _rates(self) -> Iterator[list[str]]:
        runs = [self.pairs.get(load, []) for load in LOADS]
        if any(runs):
            ours = (
                f"{_middle(p.ours for p in pairs).rate:,.0f}" if pairs else "" for pairs in runs
            )
            yield ["Paylatch", *ours]
        best = dict(self.sweeps)
        for load, pairs in zip(LOADS, runs, strict=True):
            if peers := [pair.peer for pair in pairs if pair.peer]:
                best["call", load] = _middle(peers)
        for name, style in STYLES.items():
            if any(found := [best.get((name, load)) for load in LOADS]):
                cells = (f"{each.rate:,.0f} ({each.note})" if each else "" for each in found)
                yield [f"PostgreSQL, {style.title}", *cells]

    def _runs(self) -> Iterator[list[str]]:
        for part, pairs in self.pairs.items():
            ours, peers = (p.ours.rate for p in pairs), (p.peer.rate for p in pairs if p.peer)
            yield [part, _each(ours), _each(peers), _each(self._ratios_of(part), 2)]

    def _latencies(self) -> Iterator[list[str]]:
        found: dict[str, list[float]] = {}
        if floor := self.floor:
            found["The floor's round trip, back to back: median"] = [floor.round_trip_s]
            found["The floor's round trip, with pauses: median"] = [floor.paused_round_trip_s]
        if runs := self.web:
            found |= {
                "The empty route, one at a time: median": [w.empty_median_s for w in runs],
                "A payment, one at a time, back to back: median": [w.median_s for w in runs],
                "A payment, one at a time, with pauses: median": [w.paused_median_s for w in runs],
                "A payment at half of peak: median": [w.half_peak_median_s for w in runs],
                "A payment at half of peak: p99": [w.half_peak_p99_s for w in runs],
            }
        for name, seconds in found.items():
            yield [name, f"{median(seconds) * 1000:.2f}", _each((s * 1000 for s in seconds), 2)]

    def _verdicts(self) -> Iterator[list[str]]:
        others = {"http": "the empty route", "whole": "the PL/pgSQL lifecycle"}
        for name, ratio in self.ratios().items():
            if ratio is not None:
                other, least = others.get(name, "the PL/pgSQL call"), _TARGETS[name]
                verdict = "met" if ratio >= least else "missed"
                yield [f"{name} over {other}", f"{ratio:.2f}", f"at least {least:g}", verdict]
        if not self.web:
            return
        slowdown = median(web.half_peak_median_s / web.median_s for web in self.web)
        name = "median at half of peak over one at a time"
        verdict = "met" if slowdown <= _MOST_SLOWDOWN else "missed"
        yield [name, f"{slowdown:.2f}", f"at most {_MOST_SLOWDOWN:g}", verdict]
        if floor := self.floor:
            for manner, ours_s, floor_s in (
                ("back to back", [w.median_s for w in self.web], floor.round_trip_s),
                ("with pauses", [w.paused_median_s for w in self.web], floor.paused_round_trip_s),
            ):
                name = f"http median {manner} over the floor's round trip"
                yield [name, f"{median(ours_s) / floor_s:.2f}", "", ""]
