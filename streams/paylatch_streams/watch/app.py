"""The Faust app. One agent sorts events by subject; another counts them and acts."""

import asyncio
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, cast

import msgspec
import structlog
from faust import Stream
from faust.types import StreamT
from mode import CrashingSupervisor
from redis import RedisError

from paylatch_schemas import avro
from paylatch_schemas.commands import AutoPauseAgent, Caller
from paylatch_schemas.identifiers import shard_of_account
from paylatch_streams.kafka.client import LedgerClient
from paylatch_streams.kafka.cluster import Cluster, Unavailable
from paylatch_streams.kafka.membership import seat_id
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.watch import rules
from paylatch_streams.watch.access import broker_options
from paylatch_streams.watch.board import Board, Report
from paylatch_streams.watch.rules import Alert, Memory
from paylatch_streams.watch.sightings import Sighting, Subject, sighting_of
from paylatch_streams.watch.transport import CommittedApp
from paylatch_streams.watch.windows import STEP_S, WINDOW_S, Minute, Tally, minutes_in_window, total

_SCHEMAS: Final = {
    Topic.DECISIONS: "decision",
    Topic.ATTEMPTS: "attempt",
    Topic.SETTLEMENTS: "settlement",
}
_PIN_EVERY_S: Final = 0.5

_log: Final = structlog.get_logger()


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _acknowledged_by_hand(stream: StreamT[Any]) -> StreamT[Any]:
    """Left to itself, Faust acknowledges an event whose handling failed, and so loses it."""
    return cast("Stream[Any]", stream).noack()


def _new_app(cluster: Cluster, folder: Path) -> CommittedApp:
    return CommittedApp(
        cluster.name("watch"),
        **broker_options(cluster.settings),
        store="memory://",
        datadir=folder,
        web_enabled=False,
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=cluster.shards,
        topic_allow_declare=False,  # The cluster makes them, with the broker's own replication.
        topic_disable_leader=True,
        table_standby_replicas=0,
        consumer_group_instance_id=seat_id(str(folder)),
        broker_commit_interval=1,
        stream_wait_empty=False,
        agent_supervisor=CrashingSupervisor,
    )


class Watch:
    def __init__(self, cluster: Cluster, folder: Path, ledger: LedgerClient, board: Board) -> None:
        self.app = app = _new_app(cluster, folder)
        self._ledger = ledger
        self._board = board
        self._worker = secrets.token_hex(6)
        self._unpinned: set[str] = set()
        self._schemas = {cluster.name(topic): schema for topic, schema in _SCHEMAS.items()}
        self._alerts = app.topic(cluster.name(Topic.ALERTS))
        self._sightings = app.topic(cluster.name(Topic.WATCH_SIGHTINGS))
        self._minutes = app.Table("minutes").tumbling(STEP_S, expires=WINDOW_S + STEP_S).table
        self._memories = app.Table("memories")
        self._memories.on_recover(self._pin_all_soon)
        app.agent(app.topic(*self._schemas), name="sort")(self._sort)
        app.agent(self._sightings, name="judge")(self._judge)
        app.timer(_PIN_EVERY_S, name="pin")(self._pin)

    async def _sort(self, stream: StreamT[Any]) -> None:
        by_hand = _acknowledged_by_hand(stream)
        async for event in by_hand.events():
            record = event.message
            schema = self._schemas[record.topic]
            try:
                seen = sighting_of(
                    schema, avro.decode(schema, record.value or b""), record.partition
                )
            except avro.AvroError as error:
                _log.error("skipped a record", at=f"{record.tp}@{record.offset}", cause=str(error))
                seen = None
            if seen is not None:
                key = seen.subject.key.encode()
                await self._sightings.send(key=key, value=msgspec.json.encode(seen))
            await by_hand.ack(event)

    async def _judge(self, stream: StreamT[Any]) -> None:
        by_hand = _acknowledged_by_hand(stream)
        async for event in by_hand.events():
            try:
                sighting = msgspec.json.decode(event.message.value or b"", type=Sighting)
            except msgspec.DecodeError as error:
                _log.error("skipped a record that is no sighting", cause=str(error))
            else:
                await self._take(sighting)
            await by_hand.ack(event)

    async def _take(self, sighting: Sighting) -> None:
        """Acts first and remembers afterwards: after a crash an act is retried, never lost."""
        key, now_ms = sighting.subject.key, _now_ms()
        memory = self._memory(key)
        alerts: list[Alert] = []
        if sighting.at_ms // 1000 >= minutes_in_window(now_ms).start:
            self._count(sighting)
            window = total(self._tallies(key, max(now_ms, sighting.at_ms)).values())
            alerts += rules.alerts_for(sighting, window, memory)
        if (reached := rules.strike(sighting, memory, now_ms)) is not None:
            denial_seq, alert = reached
            await self._pause(sighting.subject, denial_seq)
            alerts.append(alert)
        for alert in filter(memory.remember, alerts):
            fields = msgspec.structs.asdict(alert)
            _log.warning("alert", **fields)
            await (await self._alerts.send(key=key.encode(), value=avro.encode("alert", fields)))
        if memory != self._memory(key):
            self._memories[key] = msgspec.to_builtins(memory, str_keys=True)
        self._unpinned.add(key)

    async def _pause(self, agent: Subject, denial_seq: int) -> None:
        shard = shard_of_account(agent.account or "", self._ledger.shards)
        command = AutoPauseAgent(agent.name, denial_seq)
        while True:
            try:
                reply = await self._ledger.ask(
                    shard, Caller("watch"), command, account=agent.account
                )
            except Unavailable as error:
                _log.warning("a pause is not confirmed; asking again", cause=str(error))
                await asyncio.sleep(1)
                continue
            if reply.refused is not None:
                _log.error("a pause was refused", agent=agent.key, cause=reply.refused.detail)
            return

    def _window_key(self, key: str, at_s: float) -> tuple[str, tuple[float, float]]:
        assert self._minutes.window is not None
        return key, self._minutes.window.current(at_s)

    def _count(self, sighting: Sighting) -> None:
        window_key = self._window_key(sighting.subject.key, sighting.at_ms // 1000)
        minute = msgspec.convert(self._minutes.data.get(window_key) or {}, Minute)
        if minute.count(sighting):
            self._minutes[window_key] = msgspec.to_builtins(minute)

    def _tallies(self, key: str, now_ms: int) -> dict[int, Tally]:
        return {
            start_s: msgspec.convert(minute["tally"], Tally)
            for start_s in minutes_in_window(now_ms)
            if (minute := self._minutes.data.get(self._window_key(key, start_s)))
        }

    def _memory(self, key: str) -> Memory:
        return msgspec.convert(self._memories.data.get(key) or {}, Memory, str_keys=True)

    async def _pin_all_soon(self) -> None:
        self._unpinned.update(self._memories.data, (key for key, _ in self._minutes.data))

    async def _pin(self) -> None:
        if self.app.rebalancing:
            return  # The tables may be half restored.
        keys, self._unpinned, now_ms = self._unpinned, set(), _now_ms()
        reports = [
            Report(Subject.from_key(key), self._tallies(key, now_ms), self._memory(key).alerts)
            for key in keys
        ]
        with suppress(RedisError):  # Pauses and the alerts topic do not depend on Redis.
            if not await self._board.pin(self._worker, reports, now_ms):
                await self._pin_all_soon()
            return
        self._unpinned |= keys
