"""One process's share of the topics that the watch reads, and how far it has come in each."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Final

import structlog
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaException, Message, TopicPartition

from paylatch_common.closeable import Closeable
from paylatch_streams.kafka.cluster import (
    Cluster,
    Partition,
    Unavailable,
    is_end,
    offset_of,
    poll_batch,
)
from paylatch_streams.kafka.membership import close_member, member_config
from paylatch_streams.kafka.topics import Topic

_CONFIG: Final = {
    "partition.assignment.strategy": "cooperative-sticky",
    # Else a backlog of small records fills tens of megabytes, which the process then keeps.
    "queued.min.messages": 10_000,
    "fetch.max.bytes": 1 << 20,
}
_LOOK_EVERY_S: Final = 15.0

_log: Final = structlog.get_logger()


class Inlet(Closeable):
    def __init__(
        self, cluster: Cluster, seat: str, topics: Iterable[Topic], hand_over: Callable[[], None]
    ) -> None:
        """`hand_over` is called within `read`, before partitions go to another process in order."""
        self.positions: dict[Partition, int] = {}  # Of the partitions that are being read.
        self.offered: set[Partition] = set()  # Given by the group, and unread until accepted.
        self._cluster, self._hand_over = cluster, hand_over
        self._topics = {cluster.name(topic): topic for topic in topics}
        self._committed: dict[Partition, int] = {}
        self._looked_at = time.monotonic()
        self._was_behind_at: dict[Partition, int] = {}
        self._consumer = cluster.consumer(member_config(cluster, "watch", seat) | _CONFIG)
        self._consumer.subscribe(
            list(self._topics),
            on_assign=self._on_assign,
            on_revoke=self._on_revoke,
            on_lost=self._on_lost,
        )

    def close(self) -> None:
        self.positions.clear()  # After a failure, nothing may be handed over as done.
        close_member(self._consumer)

    def accept_offered(self) -> None:
        self._consumer.resume([self._named(each) for each in self.offered])
        self.positions |= dict.fromkeys(self.offered, OFFSET_INVALID)
        self.offered = set()

    def read(self, limit: int, timeout_s: float) -> dict[Partition, list[Message]]:
        """The positions move past these records, so deal with them before any other call."""
        if time.monotonic() - self._looked_at > _LOOK_EVERY_S:
            self._look_for_silence()
        records: defaultdict[tuple[str | None, int | None], list[Message]] = defaultdict(list)
        last: dict[tuple[str | None, int | None], Message] = {}
        for message in poll_batch(self._consumer, limit, timeout_s):
            place = message.topic(), message.partition()
            if message.error() is None:
                records[place].append(message)
            elif not is_end(message):
                _log.warning("reading failed", cause=str(message.error()))
                continue
            last[place] = message
        batch = {}
        for (name, number), message in last.items():
            partition = self._topics[name or ""], number or 0
            if partition in self.positions:  # Else it was taken away during this very poll.
                # An end lies past commit markers and aborted records, which take up offsets too.
                self.positions[partition] = offset_of(message) + (0 if is_end(message) else 1)
                batch[partition] = records[name, number]
        return batch

    def commit(self, topics: Collection[Topic]) -> None:
        """If Kafka refuses, as it does during a rebalance, the next call tries again."""
        moved = {
            partition: position
            for partition, position in self.positions.items()
            if partition[0] in topics and position != self._committed.get(partition, OFFSET_INVALID)
        }
        if not moved:
            return
        try:
            offsets = [self._named(*each) for each in moved.items()]
            self._consumer.commit(offsets=offsets, asynchronous=False)
            self._committed |= moved
        except KafkaException as error:
            _log.info("offsets are not committed yet", cause=str(error))

    def _look_for_silence(self) -> None:
        """After a broker's restart a consumer can fall silent for good, so it is then replaced."""
        for (topic, number), position in self._was_behind_at.items():
            if self.positions.get((topic, number)) == position:
                raise Unavailable(f"Kafka delivers nothing more of {self._cluster.name(topic)}")
        self._was_behind_at = {}
        with suppress(KafkaException):
            ends = self._cluster.ends(self.positions, "read_committed") if self.positions else {}
            self._was_behind_at = {
                each: at for each, at in self.positions.items() if at < ends[each]
            }
        self._looked_at = time.monotonic()

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.offered |= {(self._topics[each.topic], each.partition) for each in partitions}

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if self.positions:
            self._hand_over()
        self._on_lost(consumer, partitions)

    def _on_lost(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            partition = self._topics[each.topic], each.partition
            self.offered.discard(partition)
            for known in (self.positions, self._committed, self._was_behind_at):
                known.pop(partition, None)

    def _named(self, partition: Partition, offset: int = OFFSET_INVALID) -> TopicPartition:
        return TopicPartition(self._cluster.name(partition[0]), partition[1], offset)
