"""Writes public topics in transactions, as the only one who may under its name."""

from collections.abc import Sequence
from typing import Final

from confluent_kafka import Producer

from paylatch_common.closeable import Closeable
from paylatch_streams.following.pace import IDLE_CHECK_S, IDLE_READ_S, Pace
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster, Partition, Unavailable
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.kafka.transactions import CommitCheck, join_left_open

# Fewer, larger transactions leave the broker's disk to the ledger.
_COMMIT_EVERY_S: Final = 0.5


class TopicReplaced(Exception):
    """A public topic was deleted, so what was known of it no longer holds."""


def _fence(cluster: Cluster, name: str) -> Producer:
    producer = cluster.producer(
        {
            "transactional.id": cluster.name(name),
            "transaction.timeout.ms": 10_000,
            "allow.auto.create.topics": False,
            "linger.ms": 500,  # A commit flushes at once, so this only batches.
            "compression.type": "none",  # So that no consumer needs a codec.
        }
    )
    producer.init_transactions(TIMEOUT_S)
    return producer


class Writer(Closeable):
    """Opening it fences every earlier writer of that name. Any error ends its life.

    It never aborts, since a delayed abort could undo part of a later transaction. Its successor's
    new epoch does that safely.
    """

    def __init__(
        self, cluster: Cluster, name: str, partitions: Sequence[Partition], topics: Sequence[Topic]
    ) -> None:
        """It writes `partitions`, and only while none of `topics` has been made anew."""
        self._cluster = cluster
        self.in_transaction = False
        self._topics = topics
        self._topic_ids = cluster.topic_ids(topics)
        self._commits, self._looks = Pace(_COMMIT_EVERY_S, at_once=True), Pace(IDLE_CHECK_S)
        self._producer = _fence(cluster, name)
        # Committing would show an event twice. What is aborted is published again.
        if join_left_open(cluster, self._producer, partitions):
            self._producer.flush(TIMEOUT_S)
            self._producer = _fence(cluster, name)
        self._check = CommitCheck(cluster, partitions)

    def close(self) -> None:
        self._check.close()
        self._producer.purge()
        self._producer.poll(0)  # Pending delivery callbacks would keep this object alive.
        del self._producer

    @property
    def patience_s(self) -> float:
        """How long a read may wait before `keep_up` is due."""
        return self._commits.left_s if self.in_transaction else IDLE_READ_S

    def keep_up(self) -> None:
        """Commits, and looks at the topics, if either is due."""
        if self.in_transaction and self._commits.take():
            self.commit()
        if self._check.has_failed or self._looks.take():
            self._check_topics()

    def commit(self) -> None:
        if self.in_transaction:
            self._check_topics()  # In a topic made anew, these would come before earlier events.
            self._producer.commit_transaction(TIMEOUT_S)
            self._producer.poll(0)
            self.in_transaction = False
            self._check.note_commit()

    def _check_topics(self) -> None:
        self._looks.restart()
        if self._check.has_failed:
            raise Unavailable("a transaction is left open on a public topic")
        if self._cluster.topic_ids(self._topics) != self._topic_ids:
            raise TopicReplaced

    def _transaction(self) -> Producer:
        if not self.in_transaction:
            self._producer.begin_transaction()
            self.in_transaction = True
        return self._producer
