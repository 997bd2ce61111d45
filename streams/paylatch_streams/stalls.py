"""Waits that make no progress. Each shows in the log, in metrics and in readiness."""

import time
from typing import Final, NamedTuple

import structlog

from paylatch_streams.logs import role_of_thread

LASTING_S: Final = 10.0  # A shorter wait is ordinary.

_FORGOTTEN_S: Final = 20.0

_log: Final = structlog.get_logger()


class Stall(NamedTuple):
    what: str  # A metric's label, so it names no account or payment.
    cause: str
    seconds: float

    def __str__(self) -> str:
        return f"{self.what} has waited {self.seconds:.0f} s: {self.cause}"


class _Wait(NamedTuple):
    cause: str
    began: float
    seen: float

    @property
    def is_lasting(self) -> bool:
        return self.seen - self.began >= LASTING_S


_waits: dict[tuple[str, str], _Wait] = {}  # Also by role, since roles may share a process.


def waiting(what: str, cause: str, for_s: float = 0, *, is_expected: bool = False) -> None:
    """Call it again and again while the wait lasts. One that is not heard of again is over.

    One that `is_expected`, such as a rebuild, shows like any other but logs no error.
    """
    key = what, role_of_thread()
    now, before = time.monotonic(), _waits.get(key)
    if before is None or now - before.seen > _FORGOTTEN_S:
        before = _Wait(cause, now, now)
    wait = _waits[key] = _Wait(cause, min(before.began, now - for_s), now)
    if wait.is_lasting and not before.is_lasting and not is_expected:
        _log.error("no progress", what=what, cause=cause)


def done(what: str) -> None:
    if (wait := _waits.pop((what, role_of_thread()), None)) is not None and wait.is_lasting:
        _log.warning("progress again", what=what, after_s=round(time.monotonic() - wait.began))


def current() -> list[Stall]:
    now = time.monotonic()
    return [
        Stall(what, wait.cause, now - wait.began)
        for (what, _), wait in sorted(_waits.copy().items())
        if wait.is_lasting and now - wait.seen <= _FORGOTTEN_S
    ]
