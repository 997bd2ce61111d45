"""Keeps an archive up with the journal."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Final

import msgspec
import structlog
from confluent_kafka import Message

from paylatch_schemas.entry import BrokenJournal, Entry
from paylatch_streams.core.replica import Replica
from paylatch_streams.kafka.cluster import Cluster, offset_of
from paylatch_streams.kafka.reader import Partition, Reader, entries_in
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.views.archive import Archive, prepare_archive

_BATCH: Final = 2000
_BUSY_BATCH: Final = 20
_GATHER_S: Final = 0.2
_FOLLOWED: Final = (Topic.JOURNAL, Topic.ATTACHMENTS, Topic.CHECKPOINTS)

_log: Final = structlog.get_logger()


class Progress(msgspec.Struct):
    """What the archive now holds that it did not before."""

    positions: list[tuple[Partition, int]]
    entries: list[tuple[str, int, str | None]]  # Each one's account, seq and intent ID.
    broken_shards: set[int]


class Archivist:
    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self._cluster = cluster
        self.path = folder / "archive.sqlite"

    def prepare(self) -> None:
        """Call it before the archive is opened."""
        origin = f"{self._cluster.ledger_id} {self._cluster.topic_id(Topic.JOURNAL)}"
        prepare_archive(self.path, origin)
        if not self._agrees_with_journal():
            # It may be the only record left of what the journal has lost.
            aside = self.path.with_name(f"diverged-{time.time_ns()}.sqlite")
            _log.critical("the archive holds entries that the journal does not", kept=str(aside))
            self.path.rename(aside)
            prepare_archive(self.path, origin)

    def _agrees_with_journal(self) -> bool:
        """A Kafka that was restored from a backup keeps its IDs, and reuses offsets."""
        with closing(Archive(self.path)) as archive:
            unchecked = archive.last_records()
        if not unchecked:
            return True
        if any(self._cluster.end_offset(*each) <= at for each, (at, _) in unchecked.items()):
            return False
        with Reader(self._cluster, {each: at for each, (at, _) in unchecked.items()}) as reader:
            while unchecked:
                records = reader.read()
                for partition, last in list(unchecked.items()):
                    if reader.positions[partition] > last[0]:
                        first = next(iter(records.get(partition, ())), None)
                        if first is None or (offset_of(first), first.value()) != last:
                            return False
                        del unchecked[partition]
        return True

    def follow(self, report: Callable[[Progress], object], stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with closing(Archive(self.path)) as archive:
                    self._follow(archive, report, stop)
            except Exception:
                _log.exception("the archive could not be written; trying again")
                stop.wait(1)

    def _follow(
        self, archive: Archive, report: Callable[[Progress], object], stop: threading.Event
    ) -> None:
        shards = range(self._cluster.shards)
        start = {(topic, n): 0 for topic in _FOLLOWED for n in shards}
        # One for each shard, so that a broken shard's half-applied entry is never saved.
        replicas = [Replica(self._cluster.ledger_id, archive) for _ in shards]
        broken: set[int] = set()
        reported: dict[Partition, int] = {}
        # Its predecessor may have saved entries and died before it could say so.
        report(Progress([], archive.heads(), broken))
        with Reader(self._cluster, start | archive.offsets()) as reader:
            while not stop.is_set():
                entries: list[Entry] = []
                for (topic, shard), records in reader.read(limit=_BATCH).items():
                    if shard in broken:
                        continue
                    try:
                        entries += _save(archive, replicas[shard], (topic, shard), records)
                    except BrokenJournal as error:
                        _log.critical("the archive stops here", shard=shard, cause=str(error))
                        broken.add(shard)
                    except Exception:
                        report(_progress(reported, entries, broken))  # These are saved.
                        raise
                if reader.positions != reported:
                    reported = dict(reader.positions)
                    report(_progress(reported, entries, broken))
                if _BUSY_BATCH < len(entries) < _BATCH // 2:
                    stop.wait(_GATHER_S)  # A larger transaction rewrites each page less often.


def _progress(positions: dict[Partition, int], entries: list[Entry], broken: set[int]) -> Progress:
    return Progress(
        [*positions.items()], [(e.account, e.seq, e.intent_id) for e in entries], broken
    )


def _save(
    archive: Archive, replica: Replica, partition: Partition, records: list[Message]
) -> list[Entry]:
    new, last_value = [], None
    with archive.transaction():
        if partition[0] is Topic.ATTACHMENTS:
            archive.save_attachments(
                ((record.key() or b"").decode(errors="replace"), record.value())
                for record in records
            )
        elif partition[0] is Topic.CHECKPOINTS:
            archive.trees.save_checkpoints(filter(None, (record.value() for record in records)))
        else:
            applied = ((e, record) for e, record in entries_in(records) if replica.apply(e))
            new = [(entry, offset_of(record), record.value() or b"") for entry, record in applied]
            archive.save_entries(new, replica.take_changes())
            archive.save_attachments((key, None) for entry, *_ in new for key in entry.erases)
            last_value = records[-1].value()
        archive.save_offset(partition, offset_of(records[-1]) + 1, last_value)
    return [entry for entry, *_ in new]
