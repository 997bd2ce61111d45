"""One shard's share of the public topics: what they hold already, and a way to add the rest."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from confluent_kafka import KafkaError, Message, murmur2

from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.kafka.cluster import Cluster, Partition, offset_of
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import PublicEvent
from paylatch_streams.publisher.held import Held
from paylatch_streams.publisher.writer import Writer

_SHARD: Final = "shard"
_EVENT_ID: Final = "event-id"
_SURVEY_BATCH: Final = 10_000

_Header = tuple[str, str | bytes | None]
_OnDelivery = Callable[[KafkaError | None, Message], None]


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
        self._held: Held | None = None
        self._names = {topic: cluster.name(topic) for topic in topics}
        cluster.create_missing(topics)
        self._counts = {topic: cluster.partition_count(topic) for topic in topics}
        self._partitions = [(topic, n) for topic in topics for n in range(self._counts[topic])]
        super().__init__(cluster, f"publisher-{shard}", self._partitions, topics)

    def close(self) -> None:
        if self._held is not None:
            self._held.close()
        super().close()

    def survey(self, marks: Marks, scratch_file: Path, stop: threading.Event) -> None:
        """Reads what follows the marks. Raises Outdated if a marked record is not there."""
        marked = {(t, number): mark for t in marks for number, mark in marks[t].items()}
        if not marked.keys() <= set(self._partitions):
            raise Outdated("a public topic has fewer partitions than it had")
        self._held = Held(scratch_file)
        passed = {mark.event_id for mark in marked.values()}
        with Follower(self._cluster, {each: marked.get(each) for each in self._partitions}) as held:
            for records in held.catch_up(stop, _SURVEY_BATCH):
                self.keep_up()
                self._held.add(each for each in self._ours(records) if each[0] not in passed)
        for (topic, number), mark in marked.items():
            self.marks[topic][number] = mark

    def publish(self, events: Sequence[PublicEvent]) -> None:
        """For an event that its topic holds already, it only moves a mark."""
        if self._held is not None and self._held.unpassed:
            events = self._not_in(self._held, events)
        # Each partition's latest event is kept back, since only its offset is worth a callback.
        latest: dict[Partition, tuple[PublicEvent, bytes]] = {}
        for event in events:
            topic, key = event.feed.topic, event.key.encode()
            partition = topic, murmur2(key, self._counts[topic])
            if (earlier := latest.get(partition)) is not None:
                self._produce(partition, *earlier, None)
            latest[partition] = event, key
        for partition, (event, key) in latest.items():
            self._produce(partition, event, key, partial(self._mark, partition, event.id))

    def _not_in(self, held: Held, events: Sequence[PublicEvent]) -> list[PublicEvent]:
        missing = []
        for event in events:
            if (place := held.take(event.id)) is None:
                missing.append(event)
            else:
                self.marks[event.feed.topic][place[0]] = Mark(place[1], event.id)
        return missing

    def _produce(
        self, to: Partition, event: PublicEvent, key: bytes, on_delivery: _OnDelivery | None
    ) -> None:
        headers: list[_Header] = [(_SHARD, self._shard), (_EVENT_ID, event.id.encode())]
        if event.details:
            headers += event.headers().items()
        self._transaction().produce(
            self._names[to[0]], event.encode(), key, to[1], on_delivery, headers=headers
        )

    def _mark(self, at: Partition, event_id: str, error: KafkaError | None, sent: Message) -> None:
        if error is None:
            self.marks[at[0]][at[1]] = Mark(offset_of(sent), event_id)

    def _ours(self, records: Sequence[Message]) -> Iterator[tuple[str, int, int]]:
        for record in records:
            headers: Mapping[str, object] = dict(record.headers() or ())
            event_id = headers.get(_EVENT_ID)
            if headers.get(_SHARD) == self._shard and isinstance(event_id, bytes):
                yield event_id.decode(errors="replace"), record.partition() or 0, offset_of(record)
