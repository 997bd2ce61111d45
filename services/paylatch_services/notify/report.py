"""How delivery is going. The notifier keeps it in Redis, where it lapses if the notifier stops."""

from collections.abc import Mapping
from typing import Final, Literal, Self

import structlog
from pydantic import BaseModel, Field
from redis import RedisError
from redis.asyncio import Redis

from paylatch_services.notify.notices import Address
from paylatch_streams.kafka.cluster import Cluster

_LAPSES_S: Final = 15

_log: Final = structlog.get_logger()


class Report(BaseModel):
    state: Literal["ok", "failing"] = Field(description="`failing` while a notice awaits a retry.")
    waiting: int
    waiting_since: str | None
    delivered: int
    abandoned: int
    last_delivered_at: str | None
    last_error: str | None
    last_error_at: str | None
    last_abandoned_seq: int | None = Field(description="The journal entry that it told of.")


class Reports:
    """One shard's. No delivery depends on them, so neither method raises if Redis fails."""

    def __init__(self, cluster: Cluster, shard: int) -> None:
        self._key = f"paylatch:{cluster.ledger_id}:webhooks:{shard}"
        self._redis = Redis.from_url(
            cluster.settings.redis_url, socket_timeout=1, socket_connect_timeout=1
        )
        self._failing = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._redis.aclose()

    async def replace(self, reports: Mapping[Address, Report]) -> None:
        try:
            async with self._redis.pipeline() as together:
                together.delete(self._key)
                for address, report in reports.items():
                    together.hset(self._key, str(address), report.model_dump_json())
                together.expire(self._key, _LAPSES_S)
                await together.execute()
            self._failing = False
        except RedisError as error:
            if not self._failing:
                _log.warning("delivery cannot be reported to Redis", cause=str(error))
            self._failing = True

    async def of(self, addresses: list[Address]) -> list[Report | None]:
        try:
            async with self._redis.pipeline() as together:
                for address in addresses:
                    together.hget(self._key, str(address))
                found = await together.execute()
        except RedisError:
            found = [None] * len(addresses)
        return [Report.model_validate_json(each) if each else None for each in found]
