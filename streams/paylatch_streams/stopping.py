"""Brings a request to stop from another thread, or from a signal, into asyncio."""

import asyncio
import threading
from contextlib import suppress


def in_this_loop(stop: threading.Event) -> asyncio.Event:
    """An event of the running loop, which is set when `stop` is."""
    loop, relayed = asyncio.get_running_loop(), asyncio.Event()

    def relay() -> None:
        stop.wait()
        with suppress(RuntimeError):  # The loop has ended by itself.
            loop.call_soon_threadsafe(relayed.set)

    threading.Thread(target=relay, daemon=True).start()
    return relayed
