"""Work that a gateway does beside its requests."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, Final, TypeVar

import structlog

from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

T = TypeVar("T")

_GRACE_S: Final = 20.0

_log: Final = structlog.get_logger()


@asynccontextmanager
async def in_background(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """Runs it for as long as the block does."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class Errands:
    """Work that outlives the request that began it. A gateway that stops lets it finish first."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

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

    async def finish(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_S):
                while self._running:
                    await asyncio.wait(self._running)
        for task in self._running:
            task.cancel()
