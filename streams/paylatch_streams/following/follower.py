"""Reads on from where a cache left off, after making sure that it is a cache of this history.

A Kafka that was put back to an older copy keeps its topics' IDs and reuses their offsets, so an
offset alone proves nothing. A cache therefore remembers the last record that it took in, and is
trusted only if Kafka still holds that very record in that very place.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple, Protocol, Self

import structlog
from confluent_kafka import Message

from paylatch_schemas.record import sha256_hex
from paylatch_streams.kafka.cluster import Cluster, Partition, offset_of
from paylatch_streams.kafka.reader import Reader

_LOG_EVERY_S: Final = 5.0

_log: Final = structlog.get_logger()


class Outdated(Exception):
    """The cache holds what Kafka does not. It must be emptied, and filled from the start."""


class LastRecord(Protocol):
    """What a cache remembers of the last record that it took from a partition."""

    @property
    def offset(self) -> int: ...

    def matches(self, record: Message) -> bool: ...


class RecordMark(NamedTuple):
    """Knows a record by the digest of its value."""

    offset: int
    digest: str

    @classmethod
    def at(cls, record: Message) -> Self:
        return cls(offset_of(record), sha256_hex(record.value() or b""))

    def matches(self, record: Message) -> bool:
        return sha256_hex(record.value() or b"") == self.digest


class Follower:
    """Gives each partition's records from the remembered one on, or else from its start.

    Raises Outdated, before it gives any record of a partition, if the remembered one is not there.
    """

    def __init__(
        self,
        cluster: Cluster,
        last_records: Mapping[Partition, LastRecord | None],
        *,
        unhurried: bool = False,
    ) -> None:
        self._ends = {partition: cluster.end_offset(*partition) for partition in last_records}
        self._unconfirmed = {each: last for each, last in last_records.items() if last is not None}
        for partition, last in self._unconfirmed.items():
            if last.offset >= self._ends[partition]:
                raise _outdated(partition, last)
        starts = {each: last.offset if last else 0 for each, last in last_records.items()}
        self._reader = Reader(cluster, starts, unhurried=unhurried)
        self.positions = self._reader.positions
        self._starts, self._logged_at = starts, time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.__exit__()

    @property
    def is_current(self) -> bool:
        """Whether it has given all that was committed when it was opened."""
        return self._reader.has_reached(self._ends)

    def read(self, timeout_s: float = 0.1, limit: int = 1000) -> list[Message]:
        return self._confirmed(self._reader.read(timeout_s, limit))

    def read_to(self, ends: Mapping[Partition, int]) -> Iterator[list[Message]]:
        """Raises WentBack if a partition turns out to be shorter."""
        return map(self._confirmed, self._reader.read_to(ends))

    def catch_up(self, stop: threading.Event, limit: int = 1000) -> Iterator[list[Message]]:
        """Reads until it is current. Raises Stopped if `stop` is set before that."""
        return map(self._confirmed, self._reader.read_to(self._ends, stop, limit))

    def confirm(self) -> None:
        """Reads only as far as the remembered records, and gives nothing."""
        past = {partition: last.offset + 1 for partition, last in self._unconfirmed.items()}
        for batch in self._reader.read_to(past):
            self._confirmed(batch)

    def _confirmed(self, batch: Mapping[Partition, list[Message]]) -> list[Message]:
        for partition, last in list(self._unconfirmed.items()):
            # With no record at its offset, a reader can pass it and have nothing to show.
            if (records := batch.get(partition)) or self.positions[partition] > last.offset:
                if not (
                    records and offset_of(records[0]) == last.offset and last.matches(records[0])
                ):
                    raise _outdated(partition, last)
                del self._unconfirmed[partition]
        if time.monotonic() - self._logged_at > _LOG_EVERY_S:
            self._log_progress()
        return [record for records in batch.values() for record in records]

    def _log_progress(self) -> None:
        self._logged_at = time.monotonic()
        if not self.is_current:
            done = sum(min(self.positions[each], end) for each, end in self._ends.items())
            start, end = sum(self._starts.values()), sum(self._ends.values())
            _log.info("catching up", done=f"{(done - start) / (end - start):.0%}", left=end - done)


def _outdated(partition: Partition, last: LastRecord) -> Outdated:
    return Outdated(f"{partition[0]}/{partition[1]} lacks what was read at offset {last.offset}")
