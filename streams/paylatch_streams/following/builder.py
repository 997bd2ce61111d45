"""A process that fills stores from the journal, one after another, and ends with its parent."""

import gc
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Final, NamedTuple

import structlog
from confluent_kafka import KafkaException, Message
from filelock import Timeout

from paylatch_schemas.entry import BrokenJournal
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.folders import lock_of
from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.following.store import Store, StoreDamaged
from paylatch_streams.kafka.cluster import Cluster, Unavailable
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.logs import configure_logging

# Given a ledger's ID and a store. It is pickled, so it cannot be a closure.
NewReplica = Callable[[str, Store], Replica]

# More than lie between a payment's first entry and its last, so that its rows are written once.
_ENTRIES_A_SAVE: Final = 12_000
_REPORT_EVERY_S: Final = 0.25


class Job(NamedTuple):
    path: Path
    shard: int
    new_replica: NewReplica


class Reached(NamedTuple):
    offset: int


class InUse(Exception):
    """Another process has the store open."""


def _build(cluster: Cluster, job: Job, report: Callable[[Reached], object]) -> None:
    partition = Topic.JOURNAL, job.shard
    # Not past an open transaction: ending that is for the ledger, which may be waiting for this.
    end = cluster.ends([partition], "read_committed")[partition]

    def records(journal: Follower) -> Iterator[Message]:
        save_at, reported_at = min(end, journal.positions[partition] + _ENTRIES_A_SAVE), 0.0
        for batch in journal.read_to({partition: save_at}):
            if time.monotonic() - reported_at > _REPORT_EVERY_S:
                report(Reached(journal.positions[partition]))
                reported_at = time.monotonic()
            yield from batch

    with lock_of(job.path).acquire(blocking=False), Store(job.path) as store:
        try:
            with Follower(cluster, {partition: store.bookmark}) as journal:
                replica = job.new_replica(cluster.ledger_id, store)
                while journal.positions[partition] < end:
                    store.follow(replica, records(journal))
        except Outdated:
            store.wipe()
            raise


def _jobs_from(parent: Connection) -> Iterator[Job]:
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                jobs.put(parent.recv())
        finally:
            os._exit(0)  # The parent has ended. What is not saved is read again.

    threading.Thread(target=listen, daemon=True).start()
    return iter(jobs.get, None)


def main() -> None:
    """Answers each job with its progress, and then with None or an exception."""
    for number in (signal.SIGINT, signal.SIGTERM):  # Only the parent ends it.
        signal.signal(number, signal.SIG_IGN)
    parent = Connection(0)
    settings, role = parent.recv()
    configure_logging(role, settings.log_level)
    connect = cache(lambda: Cluster(settings, read_only=True))
    for job in _jobs_from(parent):
        structlog.contextvars.bind_contextvars(shard=job.shard)
        outcome: Exception | None = None
        try:
            _build(connect(), job, parent.send)
        except Timeout:
            outcome = InUse(str(job.path))
        except (Outdated, BrokenJournal, StoreDamaged, Unavailable, OSError) as error:
            outcome = error
        except KafkaException as error:
            outcome = Unavailable(str(error))
        except Exception as error:
            structlog.get_logger().exception("a store could not be built")
            outcome = OSError(f"{job.path} could not be built: {error}")
        parent.send(outcome)
        gc.collect()
