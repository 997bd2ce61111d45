"""Where the watch pins its figures and alerts for gateways to read: Redis, as a cache."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Final, NamedTuple, Self

import msgspec
import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from paylatch_common.closeable import Closeable
from paylatch_streams.watch.rules import Alert
from paylatch_streams.watch.sightings import Subject
from paylatch_streams.watch.windows import Tally, minutes_in_window, total

_TIMEOUT_S: Final = 2.0
_PIN_EVERY_S: Final = 1.0
_ALIVE_EVERY_S: Final = 5.0


class Report(msgspec.Struct):
    """By the minute, so that a reader's figures age even when the watch writes nothing."""

    subject: Subject
    minutes: dict[int, Tally]
    alerts: list[Alert]

    def window(self, now_ms: int) -> Tally:
        first_s = minutes_in_window(now_ms).start
        return total(tally for start_s, tally in self.minutes.items() if start_s >= first_s)


class Reading(NamedTuple):
    reports: list[Report]
    alive_at_ms: int | None


def _key(ledger_id: str, name: str) -> str:
    return f"paylatch:{ledger_id}:watch:{name}"


def _reports_key(ledger_id: str, account: str | None) -> str:
    return _key(ledger_id, f"agents:{account}" if account else "rails")


class Board:
    """The gateways' side. Reading raises `redis.RedisError`."""

    def __init__(self, url: str, ledger_id: str) -> None:
        self._redis = redis.asyncio.Redis.from_url(
            url, socket_timeout=_TIMEOUT_S, socket_connect_timeout=_TIMEOUT_S
        )
        self._ledger_id = ledger_id

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._redis.aclose()

    async def read(self, account: str | None) -> Reading:
        """An account's agents or, for None, the rails."""
        pipeline = self._redis.pipeline()
        pipeline.hvals(_reports_key(self._ledger_id, account))
        pipeline.get(_key(self._ledger_id, "alive"))
        values, alive_at = await pipeline.execute()
        reports = [msgspec.json.decode(value, type=Report) for value in values]
        reports.sort(key=lambda report: report.subject.name)
        return Reading(reports, int(alive_at) if alive_at else None)


class Pinner(Closeable):
    """The watch's side. It writes from a thread, so that a Redis that hangs holds up no pause."""

    def __init__(self, url: str, ledger_id: str) -> None:
        self._redis = redis.Redis.from_url(
            url,
            socket_timeout=_TIMEOUT_S,
            socket_connect_timeout=_TIMEOUT_S,
            retry=Retry(NoBackoff(), 0),
        )
        self._ledger_id = ledger_id
        self._own_key = _key(ledger_id, f"worker:{secrets.token_hex(6)}")
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="watch-board")
        self._writing: Future[None] | None = None
        self._written_at = time.monotonic() - _ALIVE_EVERY_S
        self._is_complete = self._answers = True

    def close(self) -> None:
        self._thread.submit(self._redis.close)
        self._thread.shutdown(wait=False)

    def pin_if_due(
        self, reports: Callable[[bool], Iterable[Report]], has_news: bool, now_ms: int
    ) -> None:
        """Asks `reports` for those that have changed or, with True, for all."""
        gap_s = _PIN_EVERY_S if has_news or not self._is_complete else _ALIVE_EVERY_S
        if time.monotonic() - self._written_at < gap_s:
            return
        if self._writing is not None:
            if not self._writing.done():
                return
            self._writing.result()
        hashes: defaultdict[str | None, dict[str, bytes]] = defaultdict(dict)
        if self._answers:  # Else it only tries whether Redis is back.
            for report in reports(not self._is_complete):
                hashes[report.subject.account][report.subject.name] = msgspec.json.encode(report)
            self._is_complete = True
        self._written_at = time.monotonic()
        self._writing = self._thread.submit(self._write, hashes, now_ms)

    def _write(self, hashes: Mapping[str | None, Mapping[Any, bytes]], now_ms: int) -> None:
        pipeline = self._redis.pipeline()
        pipeline.set(self._own_key, now_ms, ex=60, get=True)
        pipeline.set(_key(self._ledger_id, "alive"), now_ms)
        for account, fields in hashes.items():
            pipeline.hset(_reports_key(self._ledger_id, account), mapping=fields)
        try:
            was_flushed = pipeline.execute()[0] is None
        except redis.RedisError:  # Pauses and the alerts topic do not depend on Redis.
            self._is_complete = self._answers = False
        else:
            self._is_complete &= not was_flushed
            self._answers = True
