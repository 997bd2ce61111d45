"""What the archive's child processes share: they end with their parent, and only with it."""

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from paylatch_streams.logs import configure_logging
from paylatch_streams.settings import Settings


def command_for(module: str) -> tuple[str, ...]:
    return sys.executable, "-P", "-m", module


def errand(settings: Settings, *arguments: object) -> bytes:
    """For the child's standard input, which the parent must then keep open."""
    return pickle.dumps((settings, arguments))


def take_errand(on_nudge: Callable[[], object] = lambda: None) -> tuple[Settings, tuple[Any, ...]]:
    """Whatever the parent writes after the errand is a nudge."""
    for number in (signal.SIGINT, signal.SIGTERM):  # A gateway reads until its last answer.
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(50_000, 20, 20)
    settings, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, args=(on_nudge,), daemon=True).start()
    configure_logging("gateway", settings.log_level)
    return settings, arguments


def _exit_with_parent(on_nudge: Callable[[], object]) -> None:
    while os.read(sys.stdin.fileno(), 4096):
        on_nudge()
    os._exit(1)
