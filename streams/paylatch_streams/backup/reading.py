"""What a shard's topics hold now."""

import time
from collections.abc import Iterator
from typing import Final

from confluent_kafka import Message

from paylatch_streams.backup.chains import Chains
from paylatch_streams.backup.file import Journaled
from paylatch_streams.kafka.cluster import Cluster, Unavailable, offset_of
from paylatch_streams.kafka.reader import Reader, entries_in
from paylatch_streams.kafka.topics import Topic

_LONGEST_STALL_S: Final = 60  # An open transaction holds a reader up for far less.


def records_of(cluster: Cluster, topic: Topic, shard: int) -> Iterator[Message]:
    partition, end = (topic, shard), cluster.end_offset(topic, shard)
    if end == 0:
        return
    with Reader(cluster, {partition: 0}) as reader:
        moved_at = time.monotonic()
        while (position := reader.positions[partition]) < end:
            yield from (each for each in reader.read().get(partition, ()) if offset_of(each) < end)
            if reader.positions[partition] > position:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _LONGEST_STALL_S:
                raise Unavailable(f"{cluster.name(topic)} cannot be read past offset {position}")


def journal_of(cluster: Cluster, shard: int) -> Iterator[Journaled]:
    """Each entry once. Raises BrokenJournal where a chain breaks."""
    chains = Chains(cluster.ledger_id)
    for entry, record in entries_in(records_of(cluster, Topic.JOURNAL, shard)):
        if chains.follow(entry):
            yield Journaled(entry, record.value() or b"")
