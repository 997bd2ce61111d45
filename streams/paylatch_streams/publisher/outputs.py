"""One shard's share of the public topics: what they hold already, and a way to add the rest."""

import threading
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from confluent_kafka import KafkaError, Message

from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.kafka.cluster import Cluster, offset_of
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import PublicEvent
from paylatch_streams.publisher.writer import Writer

_SHARD: Final = "shard"
_EVENT_ID: Final = "event-id"


class Mark(NamedTuple):
    """The last record of this shard that a partition is known to hold."""

    offset: int
    event_id: str

    def matches(self, record: Message) -> bool:
        return dict(record.headers() or ()).get(_EVENT_ID) == self.event_id.encode()


Marks = dict[Topic, dict[int, Mark]]


def event_id_of(record: Message) -> str | None:
    event_id = dict(record.headers() or ()).get(_EVENT_ID)
    return event_id.decode(errors="replace") if isinstance(event_id, bytes) else None


class Outputs(Writer):
    def __init__(self, cluster: Cluster, shard: int, topics: Sequence[Topic]) -> None:
        self.marks: Marks = {topic: {} for topic in topics}
        self._shard = str(shard).encode()
        self._held: dict[str, tuple[int, int]] = {}  # By event ID: its partition and offset.
        self._names = {topic: cluster.name(topic) for topic in topics}
        cluster.create_missing(topics)
        counts = {topic: cluster.partition_count(topic) for topic in topics}
        self._partitions = [(topic, n) for topic in topics for n in range(counts[topic])]
        super().__init__(cluster, f"publisher-{shard}", self._partitions, topics)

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

        self._transaction().produce(
            self._names[event.feed.topic],
            event.encode(),
            key=event.key,
            headers={_SHARD: self._shard, _EVENT_ID: event.id, **event.headers()},
            on_delivery=on_delivery,
        )

    def _note_held(self, records: Sequence[Message]) -> None:
        for record in records:
            headers: Mapping[str, object] = dict(record.headers() or ())
            event_id = headers.get(_EVENT_ID)
            if headers.get(_SHARD) == self._shard and isinstance(event_id, bytes):
                place = (record.partition() or 0, offset_of(record))
                self._held[event_id.decode(errors="replace")] = place
