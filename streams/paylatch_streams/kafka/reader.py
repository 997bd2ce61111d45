"""Reads committed records from chosen partitions, and knows how far it has come."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Final, Self, TypeVar

import structlog
from confluent_kafka import Consumer, Message, TopicPartition

from paylatch_schemas.entry import Entry, NotAnEntry, unseal
from paylatch_streams import metrics, stalls
from paylatch_streams.kafka.cluster import (
    LONG_FETCH,
    Cluster,
    Partition,
    Unavailable,
    is_end,
    offset_of,
    poll_batch,
)
from paylatch_streams.kafka.topics import Topic

T = TypeVar("T")

_LOOK_EVERY_S: Final = stalls.LASTING_S / 2
_SHORTEST_LIFE_S: Final = 10.0  # Of a consumer, which needs time to connect.
# After a fetch that brought anything, the client lets the next records gather. A least size for
# a fetch would do the same, but only with fetches so short that an idle reader keeps asking.
_UNHURRIED: Final = {
    "queued.min.messages": 1,
    "fetch.queue.backoff.ms": 100,
    "max.partition.fetch.bytes": 4 << 20,
}

_log: Final = structlog.get_logger()


class WentBack(Unavailable):
    """Kafka was put back to an older copy, so what was read from it may no longer be there."""


class Stopped(Exception):
    """The role was told to stop, or lost its shard, in the middle of a long wait."""


class Reader:
    def __init__(
        self, cluster: Cluster, start: Mapping[Partition, int], *, unhurried: bool = False
    ) -> None:
        """An `unhurried` one reads large batches, up to a tenth of a second late."""
        self.positions = dict(start)
        self._cluster = cluster
        self._looked_at, self._looked_to = time.monotonic(), dict(start)
        self._ends: dict[Partition, Future[int]] = {}  # Of partitions that seemed to stand still.
        self._awaited_ends: Mapping[Partition, int] = {}
        self._least_ends: Mapping[Partition, int] = {}  # Those awaited when `_ends` were asked.
        self._readable_to: dict[Partition, int] = {}
        self._partitions = {
            (cluster.name(topic), number): (topic, number) for topic, number in start
        }
        self._assigned = [TopicPartition(*named) for named in self._partitions]
        self._config = dict(_UNHURRIED) if unhurried else {}
        # Only a fetch that runs out tells where a topic ends whose records have expired.
        if [topic for topic, _ in start] == [Topic.JOURNAL]:
            self._config |= LONG_FETCH
        self._consumer = self._new_consumer()
        self._hide_lags = [
            metrics.show_lag(*at, cluster.ask_end_offset, partial(self.positions.__getitem__, at))
            for at in start
            if at[0] is Topic.JOURNAL
        ]

    def _new_consumer(self) -> Consumer:
        consumer, places = self._cluster.consumer(self._config), self._partitions.items()
        consumer.assign([TopicPartition(*named, self.positions[each]) for named, each in places])
        self._connected_at = time.monotonic()
        return consumer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for hide in self._hide_lags:
            hide()
        for partition in self._ends:
            stalls.done(_reading(partition))
        self._consumer.close()

    def read(self, timeout_s: float = 0.1, limit: int = 1000) -> dict[Partition, list[Message]]:
        records = self._by_partition(poll_batch(self._consumer, limit, timeout_s))
        for partition, batch in records.items():
            if offset_of(batch[0]) < self.positions[partition]:
                raise WentBack(f"the offsets of {self._cluster.name(partition[0])} have gone back")
        # Commit markers and aborted records take up offsets too, so ask the client where it is.
        for at in self._consumer.position(self._assigned):
            partition = self._partitions[at.topic, at.partition]
            self.positions[partition] = max(self.positions[partition], at.offset)
        # The client knows no position in a partition whose records have all expired. The
        # journal's never expire, and if they were deleted it must not pass for an empty one.
        for partition, end in self._readable_to.items():
            if partition[0] is not Topic.JOURNAL:
                self.positions[partition] = max(self.positions[partition], end)
        if time.monotonic() - self._looked_at > _LOOK_EVERY_S:
            self._look_for_stalls()
        return records

    def read_to(
        self, ends: Mapping[Partition, int], stop: threading.Event | None = None, limit: int = 1000
    ) -> Iterator[dict[Partition, list[Message]]]:
        """Reads until it has reached every end. A batch may be empty, or go past an end."""
        self._awaited_ends = ends
        while not self.has_reached(ends):
            if stop is not None and stop.is_set():
                raise Stopped
            yield self.read(limit=limit)

    def has_reached(self, ends: Mapping[Partition, int]) -> bool:
        return all(self.positions[partition] >= end for partition, end in ends.items())

    def _by_partition(self, messages: list[Message]) -> dict[Partition, list[Message]]:
        records: defaultdict[Partition, list[Message]] = defaultdict(list)
        if messages and len(self.positions) == 1 and not any(map(Message.error, messages)):
            records[next(iter(self.positions))] = messages
            return records
        for message in messages:
            if (is_record := message.error() is None) or is_end(message):
                partition = self._partitions[message.topic() or "", message.partition() or 0]
                if is_record:
                    records[partition].append(message)
                else:
                    self._readable_to[partition] = offset_of(message)
        return records

    def _look_for_stalls(self) -> None:
        """A quiet partition and a stuck one look alike, until Kafka is asked where it ends."""
        unmoved = [each for each, at in self.positions.items() if at == self._looked_to[each]]
        awaited = {each for each, end in self._awaited_ends.items() if self.positions[each] < end}
        for partition, end in self._ends.items():
            if partition in unmoved and (cause := self._diagnose(partition, end)):
                stalls.waiting(_reading(partition), cause, for_s=stalls.LASTING_S)
            else:
                stalls.done(_reading(partition))
                if partition in unmoved and partition not in awaited:
                    unmoved.remove(partition)  # It is only quiet, so every other look will do.
        self._least_ends = self._awaited_ends
        self._ends = {each: self._cluster.ask_end_offset(*each) for each in unmoved}
        self._looked_at, self._looked_to = time.monotonic(), dict(self.positions)

    def _diagnose(self, partition: Partition, end: Future[int]) -> str | None:
        position, name = self.positions[partition], self._cluster.name(partition[0])
        if not end.done() or end.exception() is not None:
            return "Kafka does not answer"
        if end.result() < max(position, self._least_ends.get(partition, 0)):
            raise WentBack(f"{name} has become shorter")
        if end.result() == position:
            return None
        if time.monotonic() - self._connected_at > _SHORTEST_LIFE_S:
            # After a broker's restart a consumer can fall silent for good, so it is replaced.
            # One that was idle until then looks just like one behind an open transaction.
            silent, self._consumer = self._consumer, self._new_consumer()
            silent.close()
        if self._readable_to.get(partition) == position:
            return f"a transaction is left open at offset {position} of {name}"
        return f"Kafka delivers nothing past offset {position} of {name}"


def _reading(partition: Partition) -> str:
    return f"reading {partition[0]}/{partition[1]}"


def entries_in(records: Iterable[Message]) -> Iterator[tuple[Entry, Message]]:
    return lines_in(records, unseal)


def lines_in(records: Iterable[Message], read: Callable[[bytes], T]) -> Iterator[tuple[T, Message]]:
    """Skips what is not an entry. Were it a damaged one, the account's next entry shows the gap."""
    for record in records:
        try:
            yield read(record.value() or b""), record
        except NotAnEntry as cause:
            _log.error(
                "the journal holds a record that is not an entry",
                shard=record.partition(),
                offset=offset_of(record),
                cause=str(cause),
            )
