"""Waits for conditions, and tells whether a process still runs."""

import subprocess
import time
from collections.abc import Callable


def eventually(condition: Callable[[], object], timeout_s: float = 30) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.02)


def is_running(pid: int) -> bool:
    """False for a zombie too: in a container, nothing may ever collect an orphan."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
