"""How delivery is going. The notifier keeps it in Redis, where it lapses if the notifier stops."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, Self

import structlog
from pydantic import BaseModel, Field
from redis import RedisError
from redis.asyncio import Redis

from paylatch_streams.kafka.cluster import Cluster

if TYPE_CHECKING:  # The notifier needs none of a gateway.
    from paylatch_services.operations.backend import Backend, Principal

_LAPSES_S: Final = 15

_log: Final = structlog.get_logger()


class Address(NamedTuple):
    account: str
    receiver: str  # A webhook's ID, or a person's after an `@`, which no ID holds.

    @classmethod
    def of_person(cls, account: str, person: str) -> "Address":
        return cls(account, f"@{person}")

    @property
    def person(self) -> str | None:
        return self.receiver[1:] if self.receiver.startswith("@") else None

    def __str__(self) -> str:
        return f"{self.account}/{self.receiver}"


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

    @property
    def is_undelivered(self) -> bool:
        has_failed_last = (self.last_error_at or "") > (self.last_delivered_at or "")
        return self.state == "failing" or (has_failed_last and self.abandoned > 0)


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


async def _reports(backend: "Backend", who: "Principal", to: list[Address]) -> list[Report | None]:
    async with Reports(backend.cluster, backend.history.shard_of(who.account)) as reports:
        return await reports.of(to)


async def webhook_reports(
    backend: "Backend", who: "Principal", ids: list[str]
) -> list[Report | None]:
    return await _reports(backend, who, [Address(who.account, id) for id in ids])


async def undelivered_mail(backend: "Backend", who: "Principal") -> dict[str, Report]:
    """By person, for those whose latest mail is being retried or was given up."""
    people = await backend.read(who, lambda a: [p.id for p in a.people.values() if not p.removed])
    reports = await _reports(backend, who, [Address.of_person(who.account, id) for id in people])
    return {id: it for id, it in zip(people, reports, strict=True) if it and it.is_undelivered}
