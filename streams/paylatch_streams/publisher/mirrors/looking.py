"""Looks at the committed records that partitions hold now. Raises Stopped if `stop` is set."""

import threading
from collections.abc import Generator, Mapping
from contextlib import closing

from confluent_kafka import Message

from paylatch_streams.kafka.cluster import Cluster, Partition
from paylatch_streams.kafka.reader import Reader


def records_from(
    cluster: Cluster, starts: Mapping[Partition, int], stop: threading.Event
) -> Generator[Message, None, None]:
    ends = {each: end for each in starts if (end := cluster.end_offset(*each)) > starts[each]}
    if ends:
        with Reader(cluster, {each: starts[each] for each in ends}) as reader:
            for batch in reader.read_to(ends, stop):
                yield from (record for records in batch.values() for record in records)


def first_record(
    cluster: Cluster, starts: Mapping[Partition, int], stop: threading.Event
) -> Message | None:
    with closing(records_from(cluster, starts, stop)) as records:
        return next(records, None)


def last_record(cluster: Cluster, partition: Partition, stop: threading.Event) -> Message | None:
    """Looks further and further back, since a partition may end in aborted records."""
    start, step = cluster.end_offset(*partition), 16
    while start > 0:
        start, step = max(0, start - step), step * 4
        if records := list(records_from(cluster, {partition: start}, stop)):
            return records[-1]
    return None
