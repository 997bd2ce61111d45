"""Authorize: from a full proposals topic to the committed journal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Final

from benchmarks.throughput.audit import audit, committed
from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.meter import Timing, timed
from benchmarks.throughput.rig import TIMEOUT_S, Rig
from paylatch_streams.kafka.client import reply_partition
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic

ADDRESS: Final = "benchmark"


class Replies(Reader):
    """Those addressed to the harness from now on."""

    def __init__(self, cluster: Cluster) -> None:
        self._partition = (Topic.REPLIES, reply_partition(ADDRESS, cluster.shards))
        super().__init__(cluster, {self._partition: cluster.end_offset(*self._partition)})

    def wait_for(self, count: int, timeout_s: float = TIMEOUT_S) -> None:
        deadline = time.monotonic() + timeout_s
        while count > 0:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{count} replies did not come")
            records = self.read(1).get(self._partition, ())
            count -= sum(record.key() == ADDRESS.encode() for record in records)


def burst(rig: Rig, fleet: Fleet, count: int) -> Timing:
    """An open transaction hides the proposals until all are on the broker's disk.

    Each shard's last one asks for a reply, which is sent only after the journal's commit.
    """
    cluster = rig.cluster
    records = fleet.records(fleet.draw(count), cluster.shards, ADDRESS)
    producer = cluster.producer(
        {
            "transactional.id": cluster.name(ADDRESS),
            "transaction.timeout.ms": int(TIMEOUT_S * 1000),
            "linger.ms": 20,
            "batch.num.messages": 500,
            "queue.buffering.max.messages": 0,
        }
    )
    producer.init_transactions(TIMEOUT_S)
    producer.begin_transaction()
    for shard, record in records:
        producer.produce(cluster.name(Topic.PROPOSALS), record, partition=shard)
    producer.flush(TIMEOUT_S)
    busy_shards = len({shard for shard, _ in records})
    with Replies(cluster) as replies, timed(rig.pids, count) as timing:
        producer.commit_transaction(TIMEOUT_S)
        replies.wait_for(busy_shards)
    return timing


def warm_up(rig: Rig, fleet: Fleet, seconds: float) -> int:
    """Two untimed bursts, which also show how many proposals fill the time."""
    count = round(500 * seconds)
    for share in (0.2, 1):
        count = max(100, round(burst(rig, fleet, count).rate * seconds * share))
    return count


@contextmanager
def runs(rig: Rig, accounts: int, ledgers: int, seconds: float) -> Iterator[Callable[[], Timing]]:
    """Each call times a burst. All are checked at the end."""
    rig.serve_ledgers(ledgers)
    rig.announce()
    fleet = rig.enrol(accounts)
    count = warm_up(rig, fleet, seconds)
    yield lambda: replace(burst(rig, fleet, count), note=f"ledgers: {ledgers}")
    rig.try_the_rules(fleet)
    audit(committed(rig.cluster, Topic.JOURNAL), fleet, settled=False)
