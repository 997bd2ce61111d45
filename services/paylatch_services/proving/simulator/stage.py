"""What every part of a simulated world shares: one clock, one random source and the network."""

import heapq
from collections import Counter
from collections.abc import Callable
from itertools import count
from random import Random
from typing import Final

SECOND: Final = 1000
MINUTE: Final = 60 * SECOND
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR

LONGEST_DELAY_MS: Final = MINUTE


class Stage:
    def __init__(self, seed: int, now_ms: int) -> None:
        self.random = Random(seed)
        self.now_ms = now_ms
        self.steps = 0
        self.tally: Counter[str] = Counter()
        # Scales the odds of every fault. Some worlds are mild, so that rare paths run to the end.
        self.severity = self.random.choice((0.3, 1.0, 1.0, 2.0))
        self._due: list[tuple[int, int, Callable[..., object], tuple[object, ...]]] = []
        self._order = count()

    def after(self, delay_ms: int, step: Callable[..., object], *arguments: object) -> None:
        heapq.heappush(self._due, (self.now_ms + delay_ms, next(self._order), step, arguments))

    def run_until(self, until_ms: int) -> None:
        while self._due and self._due[0][0] <= until_ms:
            self.now_ms, _, step, arguments = heapq.heappop(self._due)
            self.steps += 1
            step(*arguments)
        self.now_ms = until_ms

    def between(self, low: int, high: int) -> int:
        return low + int(self.random.random() * (high - low + 1))

    def chance(self, odds: float) -> bool:
        return self.random.random() < odds

    def strikes(self, fault: str, odds: float) -> bool:
        """Whether this fault happens now. Those that do are counted."""
        if self.random.random() >= odds * self.severity:
            return False
        self.tally[f"fault.{fault}"] += 1
        return True

    def latency_ms(self) -> int:
        if self.strikes("network.delayed", 0.015):
            return self.between(SECOND, self.random.choice((8 * SECOND, LONGEST_DELAY_MS)))
        return self.between(1, 40)

    def post(self, deliver: Callable[..., None], *message: object) -> None:
        """Delivers a message once, twice or never. Each copy takes its own time."""
        if self.strikes("network.dropped", 0.015):
            return
        self.after(self.latency_ms(), deliver, *message)
        if self.strikes("network.repeated", 0.015):
            self.after(self.latency_ms(), deliver, *message)
