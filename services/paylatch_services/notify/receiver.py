"""One receiver's queue and retries. It shares no limit with any other."""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable
from typing import Final

import structlog
from msgspec.structs import asdict

from paylatch_schemas.times import format_time
from paylatch_services.notify.cancelling import is_cancelled
from paylatch_services.notify.notice import Notice
from paylatch_services.notify.outbox import Backlog, Outbox
from paylatch_services.operations.deliveries import Address, Report
from paylatch_streams.ledger.clock import wall_ms

AT_ONCE: Final = 4
MAX_WAITING: Final = 10_000
RETRY_FOR_MS: Final = 72 * 3_600_000
_LONGEST_PAUSE_S: Final = 3600.0

# Answers None if the notice was taken, and otherwise why not.
Post = Callable[[Address, Notice], Awaitable[str | None]]

_log: Final = structlog.get_logger()


def pause_after(failures: int) -> float:
    """Spread out, so that a receiver which comes back is not met by all its notices at once."""
    return min(2.0 ** min(failures - 1, 20), _LONGEST_PAUSE_S) * random.uniform(0.8, 1)


class Receiver:
    _at_once = AT_ONCE

    def __init__(self, address: Address, backlog: Backlog, outbox: Outbox, post: Post) -> None:
        self._address = address
        self._waiting, self._tally = backlog.notices, backlog.tally
        self._outbox = outbox
        self._post = post
        self._due: asyncio.Queue[tuple[Notice, int]] = asyncio.Queue()  # With its failures.
        self._retries: dict[str, asyncio.TimerHandle] = {}
        self._workers: list[asyncio.Task[None]] = []
        for notice in self._waiting.values():
            self._due.put_nowait((notice, 0))

    def start(self, tasks: asyncio.TaskGroup) -> None:
        if not self._workers:
            self._workers = [tasks.create_task(self._work()) for _ in range(self._at_once)]

    def stop(self) -> None:
        for worker in self._workers:
            worker.cancel()
        for retry in self._retries.values():
            retry.cancel()

    def add(self, notice: Notice) -> None:
        if notice.id in self._waiting or self._abandon_if_old(notice):
            return
        if len(self._waiting) >= MAX_WAITING:
            self._abandon(notice, f"{MAX_WAITING} notices were already waiting")
            return
        self._waiting[notice.id] = notice
        self._outbox.add(self._address, notice)
        self._due.put_nowait((notice, 0))

    def forget(self) -> None:
        self.stop()
        for notice in self._waiting.values():
            self._outbox.strike_out(self._address, notice)
        self._outbox.keep_tally(self._address, None)

    def report(self) -> Report:
        oldest = next(iter(self._waiting.values()), None)
        return Report(
            state="failing" if self._retries else "ok",
            waiting=len(self._waiting),
            waiting_since=None if oldest is None else format_time(oldest.at_ms),
            **asdict(self._tally),  # A report takes only the fields that it declares.
        )

    async def _work(self) -> None:
        while not is_cancelled():
            notice, failures = await self._due.get()
            if self._abandon_if_old(notice):
                self._finish(notice)
            elif (error := await self._post(self._address, notice)) is None:
                self._tally.delivered += 1
                self._tally.last_delivered_at = format_time(wall_ms())
                self._outbox.keep_tally(self._address, self._tally)
                self._finish(notice)
            else:
                self._tally.last_error, self._tally.last_error_at = error, format_time(wall_ms())
                self._retries[notice.id] = asyncio.get_running_loop().call_later(
                    pause_after(failures + 1), self._due.put_nowait, (notice, failures + 1)
                )
            await asyncio.sleep(0)  # Lets other receivers run, even if nothing here has to wait.

    def _finish(self, notice: Notice) -> None:
        del self._waiting[notice.id]
        self._retries.pop(notice.id, None)
        self._outbox.strike_out(self._address, notice)

    def _abandon_if_old(self, notice: Notice) -> bool:
        if is_old := wall_ms() - notice.at_ms > RETRY_FOR_MS:
            self._abandon(notice, "it was not delivered in time")
        return is_old

    def _abandon(self, notice: Notice, why: str) -> None:
        self._tally.abandoned += 1
        self._tally.last_abandoned_seq = json.loads(notice.body)["seq"]
        self._outbox.keep_tally(self._address, self._tally)
        _log.warning("a notice is abandoned", to=str(self._address), id=notice.id, cause=why)
