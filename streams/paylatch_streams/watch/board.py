"""Where the watch pins its figures and alerts for gateways to read: Redis, as a cache."""

from collections.abc import Iterable
from typing import Final, NamedTuple, Self

import msgspec
from redis.asyncio import Redis

from paylatch_streams.watch.rules import Alert
from paylatch_streams.watch.sightings import Subject
from paylatch_streams.watch.windows import Tally, minutes_in_window, total

_TIMEOUT_S: Final = 2.0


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


class Board:
    """Its methods raise `redis.RedisError`."""

    def __init__(self, url: str, ledger_id: str) -> None:
        self._redis = Redis.from_url(
            url, socket_timeout=_TIMEOUT_S, socket_connect_timeout=_TIMEOUT_S
        )
        self._prefix = f"paylatch:{ledger_id}:watch"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._redis.aclose()

    def _key(self, account: str | None) -> str:
        return f"{self._prefix}:agents:{account}" if account else f"{self._prefix}:rails"

    async def pin(self, worker: str, reports: Iterable[Report], now_ms: int) -> bool:
        """False if Redis had nothing from this worker, which should then pin all that it has."""
        pipeline = self._redis.pipeline()
        pipeline.set(f"{self._prefix}:worker:{worker}", now_ms, ex=60, get=True)
        pipeline.set(f"{self._prefix}:alive", now_ms)
        for report in reports:
            subject = report.subject
            pipeline.hset(self._key(subject.account), subject.name, msgspec.json.encode(report))
        return (await pipeline.execute())[0] is not None

    async def read(self, account: str | None) -> Reading:
        """An account's agents or, for None, the rails."""
        pipeline = self._redis.pipeline()
        pipeline.hvals(self._key(account))
        pipeline.get(f"{self._prefix}:alive")
        values, alive_at = await pipeline.execute()
        reports = [msgspec.json.decode(value, type=Report) for value in values]
        reports.sort(key=lambda report: report.subject.name)
        return Reading(reports, int(alive_at) if alive_at else None)
