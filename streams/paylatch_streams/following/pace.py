"""How often a follower wakes, and does what it need not do for every batch."""

import time
from typing import Final

IDLE_READ_S: Final = 1.0  # A record ends the wait at once.
IDLE_CHECK_S: Final = 10.0  # Between questions to Kafka that no work has raised.


class Pace:
    """Lets something happen at most once in so many seconds."""

    def __init__(self, every_s: float, *, at_once: bool = False) -> None:
        self._every_s = every_s
        self._due_at = time.monotonic() + (0 if at_once else every_s)

    @property
    def left_s(self) -> float:
        return max(0, self._due_at - time.monotonic())

    def take(self) -> bool:
        """Whether it is due. If so, the next wait begins."""
        if is_due := time.monotonic() >= self._due_at:
            self.restart()
        return is_due

    def restart(self) -> None:
        self._due_at = time.monotonic() + self._every_s


class Gathering:
    """Work that is due once records stop coming for a while, and otherwise at a steady pace."""

    def __init__(self, lull_s: float, every_s: float) -> None:
        self._lull, self._pace = Pace(lull_s), Pace(every_s, at_once=True)
        self._has_work = False

    @property
    def patience_s(self) -> float:
        """How long a read may wait."""
        return min(self._lull.left_s, self._pace.left_s) if self._has_work else IDLE_READ_S

    def add(self) -> None:
        self._has_work = True
        self._lull.restart()

    def take(self) -> bool:
        if is_due := self._has_work and self.patience_s == 0:
            self._has_work = False
            self._pace.restart()
        return is_due
