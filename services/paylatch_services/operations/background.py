"""Work that a gateway does beside its requests."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, Final, TypeVar

import structlog

from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

T = TypeVar("T")

_GRACE_S: Final = 150.0  # For a signature to come, and then the longest paid request.

_log: Final = structlog.get_logger()


def _log_crash(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()) is not None:
        _log.critical("work in the background has crashed; restart this gateway", exc_info=error)


@asynccontextmanager
async def in_background(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """Runs it for as long as the block does."""
    task = asyncio.create_task(work)
    task.add_done_callback(_log_crash)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class Errands:
    """Work that outlives the request that began it. A gateway that stops lets it finish first."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._stop_by: float | None = None

    @property
    def is_stopping(self) -> bool:
        return self._stop_by is not None

    def refuse_if_stopping(self) -> None:
        if self.is_stopping:
            raise Unavailable("this gateway is stopping")

    def start(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        # Nobody may be left to hear of it. A refusal is an answer, and no fault.
        error = None if task.cancelled() else task.exception()
        if error is not None and not isinstance(error, Refusal | Unavailable):
            _log.error("work that a request began has failed", exc_info=error)

    def wind_down(self) -> bool:
        """Begins to stop. True once all work has ended, or has had its time."""
        if self._stop_by is None:
            self._stop_by = time.monotonic() + _GRACE_S
        return not self._running or time.monotonic() >= self._stop_by

    async def finish(self) -> None:
        while not self.wind_down():
            await asyncio.wait(self._running, timeout=1)
        for task in self._running:
            task.cancel()
