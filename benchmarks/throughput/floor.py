"""The floor: what Kafka alone costs, in a transactional loop that decides nothing."""

import time
from itertools import cycle
from statistics import median
from typing import Final, NamedTuple

import msgspec
from confluent_kafka import TopicPartition

from benchmarks.throughput.audit import committed
from benchmarks.throughput.authorize import ADDRESS, Replies, burst, warm_up
from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.meter import Timing
from benchmarks.throughput.rig import TIMEOUT_S, Rig
from benchmarks.throughput.workload import SPREAD, require
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.engine.shard import Shard
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.kafka.cluster import Cluster, poll_batch
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.settings import Settings

# A transaction that follows another at once waits out a back-off, which this pause avoids.
PAUSE_S: Final = 0.05

_BATCH: Final = 500
_MOST_SECONDS: Final = 2.0  # It is so fast that longer would mostly fill the disk.


class Floor(NamedTuple):
    throughput: Timing
    round_trip_s: float
    paused_round_trip_s: float


def _real_outputs(ledger_id: str) -> list[tuple[bytes, bytes]]:
    """Entries and replies that the core made, so that they also compress as ours do."""
    fleet, shard, outputs = Fleet(SPREAD), Shard(Replica(ledger_id, MemoryRows())), []
    for requests in fleet.set_up():
        for request in requests:
            shard.handle(request, wall_ms())
    for intent in fleet.draw(2 * _BATCH):
        reply = shard.handle(fleet.request(intent, ADDRESS), wall_ms())
        outputs.append((shard.take_entries()[-1].line, msgspec.msgpack.encode(reply)))
    return outputs


def _loop(cluster: Cluster) -> None:
    outputs, asks = cycle(_real_outputs(cluster.ledger_id)), ADDRESS.encode()
    journal, replies = cluster.name(Topic.JOURNAL), cluster.name(Topic.REPLIES)
    writer = cluster.producer({"transactional.id": cluster.name("floor"), "linger.ms": 5})
    writer.init_transactions(TIMEOUT_S)
    replier, consumer = cluster.producer(), cluster.consumer({"enable.partition.eof": False})
    consumer.assign([TopicPartition(cluster.name(Topic.PROPOSALS), 0, 0)])
    while True:
        if not (requests := [m for m in poll_batch(consumer, _BATCH, 0.2) if m.error() is None]):
            continue
        writer.begin_transaction()
        answers = []
        for request, (line, reply) in zip(requests, outputs, strict=False):
            writer.produce(journal, line, partition=0)
            if asks in (request.value() or b""):
                answers.append(reply)
        writer.commit_transaction(TIMEOUT_S)
        for reply in answers:
            replier.produce(replies, reply, key=asks, partition=0)
        replier.poll(0)


def measure(rig: Rig, seconds: float) -> Floor:
    """The rig must have one shard."""
    rig.run("loop", __name__)
    rig.announce()
    cluster, fleet = rig.cluster, Fleet(SPREAD)
    producer, topic = cluster.producer(), cluster.name(Topic.PROPOSALS)

    def round_trip_s(replies: Replies) -> float:
        [(_, record)] = fleet.records(fleet.draw(1), 1, ADDRESS)
        started = time.perf_counter()
        producer.produce(topic, record, partition=0)
        replies.wait_for(1)
        return time.perf_counter() - started

    def median_s(for_s: float, pause_s: float) -> float:
        with Replies(cluster) as replies:
            until, trips = time.monotonic() + for_s, [round_trip_s(replies)]
            while time.monotonic() < until:
                time.sleep(pause_s)
                trips.append(round_trip_s(replies))
        return median(trips)

    median_s(0, 0)  # The loop has started.
    throughput = burst(rig, fleet, warm_up(rig, fleet, min(seconds, _MOST_SECONDS)))
    medians = median_s(seconds / 2, 0), median_s(seconds / 2, PAUSE_S)
    written = sum(1 for _ in committed(cluster, Topic.JOURNAL))
    require("one record is written for each that is read", written, fleet.allowed)
    throughput.note = "one process, one partition"
    return Floor(throughput, *medians)


if __name__ == "__main__":
    _loop(Cluster(Settings()))
