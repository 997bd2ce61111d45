"""Waiting for something that the drill cannot go on without."""

import time
from collections.abc import Callable
from typing import Final, TypeVar

from paylatch._errors import PaylatchError

T = TypeVar("T")

PATIENCE_S: Final = 90.0


class DrillError(PaylatchError):
    """A fault could not be brought about, or the stack did not come back from it."""


def wait_until(what: str, check: Callable[[], T | None], pause_s: float = 0.05) -> T:
    """The first truthy result of `check`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := check()):
        if time.monotonic() > deadline:
            raise DrillError(f"Waited {PATIENCE_S:g} s in vain until {what}.")
        time.sleep(pause_s)
    return result
