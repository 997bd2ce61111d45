"""Reads committed records from chosen partitions, and knows how far it has come."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Final, Self

import structlog
from confluent_kafka import Message, TopicPartition

from paylatch_schemas.entry import Entry, NotAnEntry, unseal
from paylatch_streams import metrics
from paylatch_streams.kafka.cluster import Cluster, offset_of, poll_batch
from paylatch_streams.kafka.topics import Topic

Partition = tuple[Topic, int]

_log: Final = structlog.get_logger()


class Reader:
    def __init__(
        self, cluster: Cluster, start: Mapping[Partition, int], *, unhurried: bool = False
    ) -> None:
        """An `unhurried` one reads large batches, up to a quarter of a second late."""
        self.positions = dict(start)
        self._partitions = {
            (cluster.name(topic), number): (topic, number) for topic, number in start
        }
        self._consumer = cluster.consumer({"fetch.min.bytes": 1 << 20} if unhurried else {})
        self._consumer.assign(
            [
                TopicPartition(*named, start[partition])
                for named, partition in self._partitions.items()
            ]
        )
        self._hide_lags = [
            metrics.show_lag(*at, cluster.ask_end_offset, partial(self.positions.__getitem__, at))
            for at in start
            if at[0] is Topic.JOURNAL
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for hide in self._hide_lags:
            hide()
        self._consumer.close()

    def read(self, timeout_s: float = 0.1, limit: int = 1000) -> dict[Partition, list[Message]]:
        records: defaultdict[Partition, list[Message]] = defaultdict(list)
        for message in poll_batch(self._consumer, limit, timeout_s):
            if message.error() is None:
                named = (message.topic() or "", message.partition() or 0)
                records[self._partitions[named]].append(message)
        # Commit markers and aborted records take up offsets too, so ask the client where it is.
        for at in self._consumer.position([TopicPartition(*named) for named in self._partitions]):
            partition = self._partitions[at.topic, at.partition]
            self.positions[partition] = max(self.positions[partition], at.offset)
        return records


def entries_in(records: Iterable[Message]) -> Iterator[tuple[Entry, Message]]:
    """Passes over foreign bytes: were they a lost entry, the account's next one would show it."""
    for record in records:
        try:
            yield unseal(record.value() or b""), record
        except NotAnEntry as cause:
            _log.error(
                "the journal holds a record that is not an entry",
                shard=record.partition(),
                offset=offset_of(record),
                cause=str(cause),
            )
