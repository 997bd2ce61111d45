"""A shard's transactional producer. Opening one fences every earlier writer of the shard."""

import logging
import time
from typing import Any, Final, Self

import structlog
from confluent_kafka import KafkaError, Message

from paylatch_schemas.record import canonical
from paylatch_streams import metrics
from paylatch_streams.core.shard import Sealed
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster, offset_of
from paylatch_streams.kafka.topics import Lane, Topic
from paylatch_streams.store import Bookmark

_SLOW_COMMIT_S: Final = 3.0
_SYSLOG_INFO: Final = 6

_log: Final = structlog.get_logger()


class _ConnectionWatch(logging.Logger):
    """librdkafka repeats a commit whose connection was closed, and tells only its log."""

    def __init__(self) -> None:
        super().__init__("writer")
        self.saw_a_loss = False

    def handle(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message.startswith("FAIL") and not self.saw_a_loss:
            self.saw_a_loss = True
            _log.warning("a connection to Kafka was lost; restoring", cause=message)
        elif record.levelno >= logging.ERROR and not self.saw_a_loss:
            _log.error("the Kafka client reports an error", cause=message)


class Writer:
    """Any error ends its life: the caller drops it, with all uncommitted state, and restores."""

    def __init__(self, cluster: Cluster, shard: int) -> None:
        self._cluster = cluster
        self._shard = shard
        self._last: tuple[Sealed, dict[str, bytes]] | None = None
        self._last_offset = -1
        self.in_transaction = False
        self._had_trouble = False
        self._connections = _ConnectionWatch()
        self._producer = cluster.producer(
            {
                "transactional.id": cluster.name(f"ledger-{shard}"),
                "transaction.timeout.ms": 10_000,
                "linger.ms": 5,  # A commit flushes at once, so this only batches.
                "error_cb": self._on_error,
                "logger": self._connections,
                "log_level": _SYSLOG_INFO,
            }
        )
        self._producer.init_transactions(TIMEOUT_S)
        # Trying a dead broker first is no cause for suspicion: no commit has been sent yet.
        self._producer.poll(0)
        self._had_trouble = self._connections.saw_a_loss = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._producer.purge()
        del self._producer  # Its callback refers back to this object, which would keep it alive.

    @property
    def is_suspect(self) -> bool:
        """A commit that was silently repeated may still be on its way, and could end the next
        transaction halfway. Only a new producer's epoch shuts it out.
        """
        return self._had_trouble or self._connections.saw_a_loss

    def append(self, sealed: Sealed, positions: dict[str, bytes]) -> None:
        entry = sealed.entry
        if sealed.attachment is not None:
            key = f"{entry.account}/{entry.attachment}"
            self._produce(Topic.ATTACHMENTS, canonical(sealed.attachment), key=key)
        for key in entry.erases:
            self._produce(Topic.ATTACHMENTS, None, key=key)
        self._produce(
            Topic.JOURNAL,
            sealed.line,
            key=entry.account,
            headers=positions,
            on_delivery=self._on_journaled,
        )
        self._last = (sealed, positions)

    def set_aside(self, lane: Lane, record: Message, cause: str) -> None:
        headers = {"lane": lane.value, "offset": str(offset_of(record)), "cause": cause[:1000]}
        self._produce(Topic.UNREADABLE, (record.value() or b"")[:500_000], headers=headers)

    def commit(self, positions: dict[str, bytes]) -> Bookmark | None:
        """Commits even without an entry, which proves that this writer still has the shard."""
        last, self._last = self._last, None
        if last is None or last[1] != positions:
            self._produce(Topic.POSITIONS, b"", headers=positions)
        started = time.monotonic()
        self._producer.commit_transaction(TIMEOUT_S)
        self._producer.poll(0)
        self.in_transaction = False
        seconds = time.monotonic() - started
        metrics.COMMIT_SECONDS.labels(self._shard).observe(seconds)
        if seconds > _SLOW_COMMIT_S:
            self._had_trouble = True
        return last and Bookmark(self._last_offset, last[0].entry.hash, positions)

    def _produce(self, topic: Topic, value: bytes | None, **options: Any) -> None:
        if not self.in_transaction:
            self._producer.begin_transaction()
            self.in_transaction = True
        self._producer.produce(self._cluster.name(topic), value, partition=self._shard, **options)

    def _on_journaled(self, error: KafkaError | None, record: Message) -> None:
        if error is None:
            self._last_offset = offset_of(record)

    def _on_error(self, _error: KafkaError) -> None:
        self._had_trouble = True
