"""Progress on stderr, so that stdout stays free for results."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console

_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    # Neither a full disk nor a closed pipe, on which Rich exits, may end the thread that reports.
    with suppress(OSError, SystemExit):
        _console.print(message)


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Announce a slow step, spin on a terminal while it runs, and say how long it took."""
    started = time.monotonic()
    say(f"{doing} ...")
    with _console.status(""):
        yield
    say(f"  done in {time.monotonic() - started:.1f} s")
