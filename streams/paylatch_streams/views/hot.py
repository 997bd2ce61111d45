"""Budgets in Redis, shared by every gateway.

No payment is kept there: an agent that read a false failure would pay again.

Each value starts with its writer's epoch, and a reader takes a value only if its account's `seq`
has the same one. A writer that finds anything amiss starts a new epoch, so whatever an outage, a
flush or an old snapshot left behind is never read.
"""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Final, cast

import msgspec
import redis
import redis.asyncio
import structlog
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.retry import Retry

from paylatch_streams.core.account import Account, agent_of_spend_key
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.engine.snapshots import Allowance
from paylatch_streams.core.tables import STATE_VERSION, Change, encode_row
from paylatch_streams.following.pace import Pace

_EPOCH_BYTES: Final = 8
_REST_AFTER_FAILURE_S: Final = 1.0
_LOOK_EVERY_S: Final = 3.0
_ALLOWANCE: Final = msgspec.msgpack.Decoder(Allowance)

_log: Final = structlog.get_logger()

_Item = tuple[str, bytes]  # A key and its value.


def _key(scope: str, *parts: object) -> str:
    return "/".join(map(str, ("paylatch", scope, STATE_VERSION, *parts)))


class HotWriter:
    """Mirrors one shard. Failures are logged and mended later: nothing depends on Redis."""

    def __init__(self, url: str, scope: str, shard: int, replica: Replica) -> None:
        self._redis = redis.Redis.from_url(
            url, socket_timeout=2, socket_connect_timeout=1, retry=Retry(NoBackoff(), 0)
        )
        self._replica = replica
        self._scope = scope
        self._marker_key = _key(scope, "shard", shard)
        self._marker: bytes | None = None  # What Redis must hold if it has seen every write.
        self._epoch = b""
        self._looks = Pace(_LOOK_EVERY_S, at_once=True)

    def close(self) -> None:
        self._redis.close()

    def publish(self, changes: list[Change]) -> None:
        if self._marker is not None:
            with self._failing_safely():
                if not self._write(self._changed(changes)):
                    self._refill()

    def keep_whole(self) -> None:
        """Call it often. Now and then it looks, and fills a Redis that has missed a write."""
        if self._looks.take():
            with self._failing_safely():
                if self._marker is None or self._redis.get(self._marker_key) != self._marker:
                    self._refill()

    @contextmanager
    def _failing_safely(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if self._marker is not None:
                _log.warning("Redis is unavailable; gateways read their archives", cause=str(error))
            self._marker = None

    def _refill(self) -> None:
        self._epoch = self._marker = secrets.token_bytes(_EPOCH_BYTES)
        self._redis.set(self._marker_key, self._marker)
        for account in self._replica.accounts():
            items = iter(self._items(account, (agent.id for agent in account.agents.values())))
            while chunk := list(islice(items, 1000)):
                if not self._write(chunk):
                    self._marker = None
                    return

    def _changed(self, changes: list[Change]) -> list[_Item]:
        touched: dict[str, set[str]] = {}
        for table, account, key, _ in changes:
            agents = touched.setdefault(account, set())
            if table in ("agents", "spend"):
                agents.add(agent_of_spend_key(key))
            elif table == "lost_spend":
                agents.update(agent.id for agent in self._replica.account(account).agents.values())
        return [
            item
            for account, agents in touched.items()
            for item in self._items(self._replica.account(account), agents)
        ]

    def _items(self, account: Account, agents: Iterable[str]) -> Iterable[_Item]:
        prefix = _key(self._scope, "account", account.id)
        for agent_id in agents:
            if (agent := account.agents.get(agent_id)) is not None:
                yield f"{prefix}/agent/{agent_id}", encode_row(Allowance.of(account, agent))
        yield f"{prefix}/seq", b"%d" % account.head.seq  # Last: it makes the rest readable.

    def _write(self, items: list[_Item]) -> bool:
        with self._redis.pipeline() as transaction:
            transaction.watch(self._marker_key)  # type: ignore[no-untyped-call]
            if transaction.get(self._marker_key) != self._marker:
                return False
            transaction.multi()
            self._marker = secrets.token_bytes(_EPOCH_BYTES)
            values = {key: self._epoch + value for key, value in items}
            transaction.mset(values | {self._marker_key: self._marker})
            try:
                transaction.execute()
            except redis.WatchError:
                return False
        return True


class HotReader:
    """Answers with the account's `seq`, or None where Redis has nothing as new as `least_seq`.

    Raises ValueError for a value that cannot be read.
    """

    def __init__(self, url: str, scope: str) -> None:
        self._redis = redis.asyncio.Redis.from_url(
            url, socket_timeout=0.25, socket_connect_timeout=0.25, retry=AsyncRetry(NoBackoff(), 0)
        )
        self._scope = scope
        self._resting_until = 0.0

    async def close(self) -> None:
        await self._redis.aclose()

    async def allowance(
        self, account: str, agent: str, least_seq: int
    ) -> tuple[int, Allowance] | None:
        if time.monotonic() < self._resting_until:
            return None
        keys = [_key(self._scope, "account", account, name) for name in ("seq", f"agent/{agent}")]
        try:
            values = cast("list[bytes | None]", await self._redis.mget(keys))
        except (redis.RedisError, OSError):
            self._resting_until = time.monotonic() + _REST_AFTER_FAILURE_S
            return None
        epoch = (values[0] or b"")[:_EPOCH_BYTES]
        bodies = [value[_EPOCH_BYTES:] for value in values if value and value.startswith(epoch)]
        if len(bodies) < len(keys) or int(bodies[0]) < least_seq:
            return None
        return int(bodies[0]), _ALLOWANCE.decode(bodies[1])
