"""Shares shards among the processes of a role, with a thread for each shard that it holds."""

import gc
import socket
import threading
from collections.abc import Callable
from typing import Final

import structlog
from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition

from paylatch_schemas.entry import BrokenJournal
from paylatch_schemas.record import sha256_hex
from paylatch_streams import metrics, stalls
from paylatch_streams.kafka.cluster import Cluster, Unavailable, poll_batch
from paylatch_streams.kafka.topics import Topic

# Serves one shard until the event is set. If it returns or raises sooner, it is called again.
ShardWork = Callable[[int, threading.Event], None]

_log: Final = structlog.get_logger()

# Longer than a heartbeat, so that a process which lost the shard learns that before it tries again.
_RETRY_S: Final = 1.5
_CLOSE_S: Final = 3.0
_BROKEN_RETRY_S: Final = 60


def seat_id(seat: str) -> str:
    return sha256_hex(f"{socket.gethostname()}:{seat}".encode())[:24]


def member_config(cluster: Cluster, role: str, seat: str) -> dict[str, object]:
    """A process that is restarted in the same `seat` has its partitions back at once."""
    return {
        "group.id": cluster.name(role),
        "group.instance.id": seat_id(seat),
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 1000,
        "coordinator.query.interval.ms": 3000,  # To find a new one within the session.
    }


def close_member(consumer: Consumer) -> None:
    """A consumer that has failed for good must not keep its successor waiting."""
    closing = threading.Thread(target=consumer.close, daemon=True)
    closing.start()
    closing.join(_CLOSE_S)


def share_shards(
    cluster: Cluster, role: str, seat: str, work: ShardWork, stop: threading.Event
) -> None:
    """Runs until `stop`."""
    metrics.SHARD_FAILURES.labels(role)
    for shard in range(cluster.shards):
        metrics.SHARD_HELD.labels(role, shard).set(0)
    while not stop.is_set():
        try:
            _be_a_member(cluster, role, seat, work, stop)
        except KafkaException as error:
            # A restarted broker can take a member's own retried request for a rival's.
            _log.warning("put out of the group; joining it again", cause=str(error))
            stalls.waiting("joining the group", str(error))
            stop.wait(_RETRY_S)


def _be_a_member(
    cluster: Cluster, role: str, seat: str, work: ShardWork, stop: threading.Event
) -> None:
    workers: dict[int, tuple[threading.Thread, threading.Event]] = {}

    def start(consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
            revoked = threading.Event()
            arguments = (role, work, partition.partition, revoked)
            thread = threading.Thread(target=_keep_working, args=arguments, daemon=True)
            workers[partition.partition] = (thread, revoked)
            thread.start()
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)  # The group only assigns. Each worker reads for itself.

    def end(shards: list[int]) -> None:
        ending = [workers.pop(shard) for shard in shards if shard in workers]
        for _, revoked in ending:
            revoked.set()
        for thread, _ in ending:
            thread.join()

    sticky = {"partition.assignment.strategy": "cooperative-sticky"}
    consumer = cluster.consumer(member_config(cluster, role, seat) | sticky)
    consumer.subscribe(
        [cluster.name(Topic.JOURNAL)],
        on_assign=start,
        on_revoke=lambda _, partitions: end([partition.partition for partition in partitions]),
    )
    try:
        while not stop.is_set():
            poll_batch(consumer, 10, 0.2)
    finally:
        end(list(workers))
        close_member(consumer)


def _keep_working(role: str, work: ShardWork, shard: int, revoked: threading.Event) -> None:
    structlog.contextvars.bind_contextvars(shard=shard)
    metrics.SHARD_HELD.labels(role, shard).set(1)
    while not revoked.is_set():
        try:
            work(shard, revoked)
        except BrokenJournal as error:
            _log.critical("this shard is stopped: its journal cannot be trusted", cause=str(error))
            with metrics.showing(metrics.SHARD_BROKEN, lambda: 1, role, shard):
                for _ in range(_BROKEN_RETRY_S):
                    stalls.waiting(f"shard {shard}", "its journal cannot be trusted; see the log")
                    if revoked.wait(1):
                        break
        except Exception as error:
            if isinstance(error, KafkaException | Unavailable):
                _log.warning("Kafka failed; restoring from the journal", cause=str(error))
            else:
                _log.exception("the shard failed; restoring from the journal")
            metrics.SHARD_FAILURES.labels(role).inc()
            stalls.waiting(f"shard {shard}", f"it keeps failing: {error}")
            revoked.wait(_RETRY_S)
        gc.collect()  # A Kafka client that failed half-way is in a cycle, and keeps its threads.
    metrics.SHARD_HELD.labels(role, shard).set(0)
