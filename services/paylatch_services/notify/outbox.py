"""What is still owed to each receiver. It lives on a compacted topic, so it outlasts any disk.

Nothing here is fenced. A replaced notifier's late writes can cause a duplicate, but no loss: it
only strikes out what it has finished with, and marks only entries whose notices Kafka has taken.
"""

import asyncio
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message

from paylatch_common.closeable import Closeable
from paylatch_services.notify.notice import Notice
from paylatch_services.operations.deliveries import Address
from paylatch_streams.following.follower import Follower
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import NOTIFIED_KEY, Topic


class Tally(msgspec.Struct):
    delivered: int = 0
    abandoned: int = 0
    last_delivered_at: str | None = None
    last_error: str | None = None
    last_error_at: str | None = None
    last_abandoned_seq: int | None = None
    # For a person: when each mail of the last day arose, by its kind and ID.
    queued: dict[str, dict[str, int]] = {}


@dataclass
class Backlog:
    notices: dict[str, Notice] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)


@dataclass
class Saved:
    position: int = 0  # The notices of all journal records before this offset were queued.
    backlogs: defaultdict[Address, Backlog] = field(default_factory=lambda: defaultdict(Backlog))


def load_outbox(cluster: Cluster, shard: int, stop: threading.Event) -> Saved:
    cluster.create_missing([Topic.NOTICES])
    latest: dict[str, bytes] = {}
    with Follower(cluster, {(Topic.NOTICES, shard): None}) as topic:
        for record in chain.from_iterable(topic.catch_up(stop)):
            key = (record.key() or b"").decode(errors="replace")
            if value := record.value():
                latest[key] = value
            else:
                latest.pop(key, None)

    saved = Saved(int(latest.get(NOTIFIED_KEY, 0)))
    for key, value in latest.items():
        match key.split("/"):
            case [account, receiver]:
                tally = msgspec.json.decode(value, type=Tally)
                saved.backlogs[Address(account, receiver)].tally = tally
            case [account, receiver, event_id]:
                notice = msgspec.json.decode(value, type=Notice)
                saved.backlogs[Address(account, receiver)].notices[event_id] = notice
    return saved


class Outbox(Closeable):
    """Only `mark` waits for Kafka. After any error, drop it and load the topic again."""

    def __init__(self, cluster: Cluster, shard: int) -> None:
        self._topic = cluster.name(Topic.NOTICES)
        self._shard = shard
        self._errors: list[KafkaError] = []
        self._written = self._answered = 0
        self._producer = cluster.producer(
            {"linger.ms": 20, "message.timeout.ms": 10_000, "allow.auto.create.topics": False}
        )

    def close(self) -> None:
        self._producer.flush(1)
        self._producer.purge()
        self._producer.poll(0)  # Pending delivery callbacks would keep this object alive.

    def add(self, address: Address, notice: Notice) -> None:
        self._write(f"{address}/{notice.id}", notice)

    def strike_out(self, address: Address, notice: Notice) -> None:
        self._write(f"{address}/{notice.id}", None)

    def keep_tally(self, address: Address, tally: Tally | None) -> None:
        self._write(str(address), tally)

    async def mark(self, position: int) -> None:
        await self._until_taken()  # The mark must never get ahead of a notice.
        self._write(NOTIFIED_KEY, position)
        await self._until_taken()

    def check(self) -> None:
        self._producer.poll(0)
        if self._errors:
            raise KafkaException(self._errors[0])

    async def _until_taken(self) -> None:
        """Not `flush`, which waits for an empty queue while deliveries keep filling it."""
        written = self._written
        self.check()
        while self._answered < written:
            await asyncio.sleep(0.01)
            self.check()

    def _write(self, key: str, value: object) -> None:
        encoded = None if value is None else msgspec.json.encode(value)
        self._producer.produce(
            self._topic, encoded, key=key, partition=self._shard, on_delivery=self._on_delivery
        )
        self._written += 1

    def _on_delivery(self, error: KafkaError | None, _: Message) -> None:
        self._answered += 1
        if error is not None:
            self._errors.append(error)
