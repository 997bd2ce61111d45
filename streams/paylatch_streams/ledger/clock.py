"""Ledger time: the wall clock, for as long as the wall clock behaves."""

import time
from collections.abc import Callable
from typing import Final

import structlog

TOLERANCE_MS: Final = 5_000

_log: Final = structlog.get_logger()


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def steady_ms() -> int:
    # Unlike CLOCK_MONOTONIC this counts a suspend, which would otherwise look like a jump.
    return time.clock_gettime_ns(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)) // 1_000_000


class Clock:
    """Ledger time cannot be taken back, so it never follows a jump.

    It runs on by the steady clock, and sends are held, until the wall clock agrees again or an
    operator accepts the new time by restarting the ledger.
    """

    def __init__(
        self, wall: Callable[[], int] = wall_ms, steady: Callable[[], int] = steady_ms
    ) -> None:
        self._wall = wall
        self._steady = steady
        self._offset_ms = wall() - steady()
        self.has_jumped = False

    def now_ms(self) -> int:
        before, wall, after = self._steady(), self._wall(), self._steady()
        expected = after + self._offset_ms
        if after - before > 100:
            return expected  # The process was held up between the readings.
        jumped = abs(wall - expected) > TOLERANCE_MS
        if jumped and not self.has_jumped:
            _log.critical("the wall clock jumped; no send is permitted", by_ms=wall - expected)
        elif self.has_jumped and not jumped:
            _log.warning("the wall clock is right again; sends are permitted")
        self.has_jumped = jumped
        if jumped:
            return expected
        self._offset_ms = wall - after
        return wall
