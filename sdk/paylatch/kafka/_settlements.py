"""Reads each settlement once, remembering on disk which it has seen."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from os import PathLike
from typing import Any, Final

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from paylatch.kafka._reading import TIMEOUT_S, committed_consumer, decode, partitions_of
from paylatch_common.closeable import Closeable
from paylatch_common.errors import PaylatchError
from paylatch_common.http import NoAnswer
from paylatch_common.kafka_access import check_access
from paylatch_schemas.money import format_amount

# Positions go by the topic's ID, because a rebuilt topic has the old name and other offsets.
_TABLES: Final = """
CREATE TABLE IF NOT EXISTS paylatch_seen (event_id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS paylatch_positions (
    topic_id TEXT, number INTEGER, next_offset INTEGER, PRIMARY KEY (topic_id, number)
);
"""


class Posting(msgspec.Struct, frozen=True, kw_only=True):
    account: str
    amount_minor: int


class Settlement(msgspec.Struct, frozen=True, kw_only=True):
    """One movement of money. Its postings give the direction: debits are positive."""

    event_id: str
    account: str
    intent_id: str | None
    seq: int
    kind: str
    amount_minor: int
    currency: str
    agent: str | None
    payee: str | None
    reference: str | None
    refund_of: str | None
    reverses: str | None
    rail: str | None
    funding: str | None
    provider_ref: str | None
    sent_at: datetime | None
    booked_on: date | None
    recorded_at: datetime
    postings: tuple[Posting, ...]
    metadata: dict[str, str] = {}
    execute_at: datetime | None = None
    delegation: str | None = None

    @property
    def amount(self) -> Decimal:
        return Decimal(format_amount(self.amount_minor, self.currency))


class SettlementReader(Closeable):
    """`state` is a SQLite file, for one reader at a time. `config` holds librdkafka settings."""

    def __init__(
        self,
        bootstrap_servers: str,
        *,
        state: str | PathLike[str],
        topic_prefix: str = "paylatch",
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self._topic = f"{topic_prefix}.settlements"
        self._config = {**(config or {}), "bootstrap.servers": bootstrap_servers}
        self._state = sqlite3.connect(state)
        self._state.executescript(_TABLES)
        self._consumer = committed_consumer({**self._config, "enable.partition.eof": True})

    def close(self) -> None:
        self._consumer.close()
        self._state.close()

    def read(self, *, follow: bool = False) -> Iterator[Settlement]:
        """Those not seen before, up to the topic's end; or, with `follow`, for ever.

        A settlement counts as seen once the next is asked for. So the one in hand at a crash, an
        exception or a `break` comes again, and none is lost.
        """
        topic_id, unread = self._resume()
        heard_at = time.monotonic()
        while follow or unread:
            if (record := self._consumer.poll(0.5)) is None:
                if not follow and time.monotonic() - heard_at > TIMEOUT_S:
                    raise NoAnswer(f"Kafka fell silent before the end of {self._topic}.")
                continue
            if (error := record.error()) is None:
                settlement = decode(record, "settlement", Settlement)
                if not self._has_seen(settlement.event_id):
                    yield settlement
                position = (topic_id, record.partition(), (record.offset() or 0) + 1)
                self._remember(settlement.event_id, position)
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(record.partition() or 0)
            else:
                raise PaylatchError(f"Cannot read {self._topic}: {error.str()}.")
            heard_at = time.monotonic()

    def _resume(self) -> tuple[str, set[int]]:
        try:
            check_access(self._config, TIMEOUT_S)
            numbers = partitions_of(self._consumer, self._topic)
            admin = AdminClient(self._config)
            asked = admin.describe_topics(TopicCollection([self._topic]), request_timeout=TIMEOUT_S)
            topic_id = str(asked[self._topic].result().topic_id)
        except KafkaException as error:
            raise NoAnswer(f"Kafka is unavailable ({error}).") from error
        query = "SELECT number, next_offset FROM paylatch_positions WHERE topic_id = ?"
        stored = dict(self._state.execute(query, (topic_id,)).fetchall())
        self._consumer.assign(
            [TopicPartition(self._topic, n, stored.get(n, OFFSET_BEGINNING)) for n in numbers]
        )
        return topic_id, set(numbers)

    def _has_seen(self, event_id: str) -> bool:
        query = "SELECT 1 FROM paylatch_seen WHERE event_id = ?"
        return self._state.execute(query, (event_id,)).fetchone() is not None

    def _remember(self, event_id: str, position: tuple[str, int | None, int]) -> None:
        with self._state:
            self._state.execute("INSERT OR IGNORE INTO paylatch_seen VALUES (?)", (event_id,))
            self._state.execute("REPLACE INTO paylatch_positions VALUES (?, ?, ?)", position)
