"""One shard's share of the public topics: what they hold already, and a way to add the rest."""

import threading
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from confluent_kafka import KafkaError, Message, Producer

from paylatch_common.closeable import Closeable
from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster, Unavailable, offset_of
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.kafka.transactions import CommitCheck, join_left_open
from paylatch_streams.publisher.feed import PublicEvent

_SHARD: Final = "shard"
_EVENT_ID: Final = "event-id"


class Mark(NamedTuple):
    """The last record of this shard that a partition is known to hold."""

    offset: int
    event_id: str

    def matches(self, record: Message) -> bool:
        return dict(record.headers() or ()).get(_EVENT_ID) == self.event_id.encode()


Marks = dict[Topic, dict[int, Mark]]


class TopicReplaced(Exception):
    """A public topic was deleted, so what was known of it no longer holds."""


def _fence(cluster: Cluster, shard: int) -> Producer:
    producer = cluster.producer(
        {
            "transactional.id": cluster.name(f"publisher-{shard}"),
            "transaction.timeout.ms": 10_000,
            "partitioner": "murmur2_random",
            "allow.auto.create.topics": False,
            "linger.ms": 500,  # A commit flushes at once, so this only batches.
            "compression.type": "none",  # So that no consumer needs a codec.
        }
    )
    producer.init_transactions(TIMEOUT_S)
    return producer


class Outputs(Closeable):
    """Opening it fences every earlier publisher of the shard. Any error ends its life.

    It never aborts, since a delayed abort could undo part of a later transaction. Its successor's
    new epoch does that safely.
    """

    def __init__(self, cluster: Cluster, shard: int, topics: Sequence[Topic]) -> None:
        self.marks: Marks = {topic: {} for topic in topics}
        self._cluster = cluster
        self._shard = str(shard).encode()
        self._held: dict[str, tuple[int, int]] = {}  # By event ID: its partition and offset.
        self._in_transaction = False
        self._names = {topic: cluster.name(topic) for topic in topics}
        cluster.create_missing(topics)
        self._topic_ids = cluster.topic_ids(topics)
        counts = {topic: cluster.partition_count(topic) for topic in topics}
        self._partitions = [(topic, n) for topic in topics for n in range(counts[topic])]
        self._producer = _fence(cluster, shard)
        # Committing would show an event twice. What is aborted, the journal gives again.
        if join_left_open(cluster, self._producer, self._partitions):
            self._producer.flush(TIMEOUT_S)
            self._producer = _fence(cluster, shard)
        self._check = CommitCheck(cluster, self._partitions)

    def close(self) -> None:
        self._check.close()
        self._producer.purge()
        self._producer.poll(0)  # Pending delivery callbacks would keep this object alive.
        del self._producer

    def survey(self, marks: Marks, stop: threading.Event) -> None:
        """Reads what follows the marks. Raises Outdated if a marked record is not there."""
        marked = {(t, number): mark for t in marks for number, mark in marks[t].items()}
        if not marked.keys() <= set(self._partitions):
            raise Outdated("a public topic has fewer partitions than it had")
        with Follower(self._cluster, {each: marked.get(each) for each in self._partitions}) as held:
            for records in held.catch_up(stop):
                self.check_topics()
                self._note_held(records)
        for (topic, number), mark in marked.items():
            self._held.pop(mark.event_id, None)
            self.marks[topic][number] = mark

    def publish(self, event: PublicEvent) -> None:
        """Does nothing more than move a mark if the topic holds the event already."""
        marks = self.marks[event.feed.topic]
        if (held := self._held.pop(event.id, None)) is not None:
            marks[held[0]] = Mark(held[1], event.id)
            return

        def on_delivery(error: KafkaError | None, record: Message) -> None:
            if error is None:
                marks[record.partition() or 0] = Mark(offset_of(record), event.id)

        if not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True
        self._producer.produce(
            self._names[event.feed.topic],
            event.encode(),
            key=event.key,
            headers={_SHARD: self._shard, _EVENT_ID: event.id, **event.headers()},
            on_delivery=on_delivery,
        )

    def commit(self) -> None:
        if self._in_transaction:
            self.check_topics()  # In a topic made anew, these would come before earlier events.
            self._producer.commit_transaction(TIMEOUT_S)
            self._producer.poll(0)
            self._in_transaction = False
            self._check.note_commit()

    def check_topics(self) -> None:
        if self._check.has_failed:
            raise Unavailable("a transaction is left open on a public topic")
        if self._cluster.topic_ids(list(self.marks)) != self._topic_ids:
            raise TopicReplaced

    def _note_held(self, records: Sequence[Message]) -> None:
        for record in records:
            headers: Mapping[str, object] = dict(record.headers() or ())
            event_id = headers.get(_EVENT_ID)
            if headers.get(_SHARD) == self._shard and isinstance(event_id, bytes):
                place = (record.partition() or 0, offset_of(record))
                self._held[event_id.decode(errors="replace")] = place
