"""Keeps an archive up with the journal."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Final, Literal

import msgspec
import structlog
from confluent_kafka import Message
from filelock import FileLock

from paylatch_schemas.commands import JournalMark
from paylatch_schemas.entry import BrokenJournal, Entry
from paylatch_streams import stalls
from paylatch_streams.archive.changes.store import look_before
from paylatch_streams.archive.database import Archive, archive_in, delete_archive, prepare_archive
from paylatch_streams.archive.errors import is_damage
from paylatch_streams.archive.meter import Meter
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.following.marks import mark_of
from paylatch_streams.kafka.cluster import Cluster, Partition, offset_of
from paylatch_streams.kafka.reader import Reader, entries_in
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.stalls import Stall

_BATCH: Final = 2000
_BUSY_BATCH: Final = 20
_GATHER_S: Final = 0.2
_FOLLOWED: Final = (Topic.JOURNAL, Topic.ATTACHMENTS, Topic.CHECKPOINTS)

_log: Final = structlog.get_logger()


Fault = Literal["damaged", "diverged"]


class Progress(msgspec.Struct):
    """What the archive now holds that it did not before."""

    positions: list[tuple[Partition, int]]
    entries: list[tuple[str, int, str | None]]  # Each one's account, seq and intent ID.
    broken_shards: set[int]
    marks: dict[int, JournalMark] = {}  # The latest entry, by shard.
    stalls: list[Stall] = []
    share: float = 0.0  # Of the way to where the journal ended when the archivist began.
    fault: Fault | None = None  # If so, the archivist has stopped, and needs a new archive.


class Archivist:
    def __init__(self, cluster: Cluster, folder: Path, topics: Sequence[Topic] = _FOLLOWED) -> None:
        self._cluster, self._topics = cluster, topics
        self.path = archive_in(folder)
        self.lock = FileLock(self.path.with_suffix(".lock"))  # Held by whoever writes the archive.

    def prepare(self, fault: Fault | None = None) -> None:
        """Call it while nobody has the archive open."""
        with FileLock(self.path.with_name("preparing.lock")):  # A builder may start just now too.
            if fault == "diverged" and self.path.exists():
                self._set_aside()
            if fault is not None:
                delete_archive(self.path)
            prepare_archive(self.path, f"{self._cluster.ledger_id} {self._cluster.journal_id}")

    def _set_aside(self) -> None:
        """Keeps what the journal may have lost, but no text, which no erasure could reach there."""
        with closing(Archive(self.path)) as archive, archive.transaction():
            archive.erase_all_text()
        aside = self.path.rename(self.path.with_name(f"diverged-{time.time_ns()}.sqlite"))
        _log.critical("the archive holds entries that the journal does not", kept=str(aside))

    def follow(self, report: Callable[[Progress], object], stop: threading.Event) -> None:
        """As `keep_up`, but it reports a fault, and tries again after any other error."""
        while not stop.is_set():
            try:
                if fault := self.keep_up(report, stop):
                    report(Progress([], [], set(), fault=fault))
                    return
            except Exception as error:
                _log.exception("the archive could not be written; trying again")
                stalls.waiting("archiving", str(error))
                report(Progress([], [], set(), stalls=stalls.current()))
                stop.wait(1)

    def keep_up(self, report: Callable[[Progress], object], stop: threading.Event) -> Fault | None:
        """Runs until `stop` is set, or until the archive turns out to be of no use."""
        try:
            with closing(Archive(self.path)) as archive:
                while self._agrees_with_journal(archive):
                    if stop.is_set():
                        return None
                    self._follow(archive, report, stop)
                return "diverged"
        except Exception as error:
            if not (is_damage(error) or is_damage(error.__cause__)):
                raise
            _log.error("the archive is damaged; building it anew", cause=str(error))
            return "damaged"

    def _agrees_with_journal(self, archive: Archive) -> bool:
        try:
            if last_records := archive.last_records():
                with Follower(self._cluster, last_records) as journal:
                    journal.confirm()
        except Outdated:
            return False
        return True

    def _starts(self, archive: Archive) -> dict[Partition, int]:
        """A topic that is shorter than it was has been made anew, so it is read again."""
        starts = {(topic, n): 0 for topic in self._topics for n in range(self._cluster.shards)}
        saved = archive.offsets().items()
        return starts | {each: at for each, at in saved if at <= self._cluster.end_offset(*each)}

    def _follow(
        self, archive: Archive, report: Callable[[Progress], object], stop: threading.Event
    ) -> None:
        """Returns early if the journal turns out not to be the one that was archived."""
        # One for each shard, so that a broken shard's half-applied entry is never saved.
        replicas = [Replica(self._cluster.ledger_id, archive) for _ in range(self._cluster.shards)]
        # Its predecessor may have saved entries and died before it could say so.
        progress = Progress([], archive.heads(), set())
        starts = self._starts(archive)
        ends = {each: self._cluster.end_offset(*each) for each in starts}
        meter = Meter(starts, ends)
        with Reader(self._cluster, starts) as reader:
            while not stop.is_set():
                positions, stalled = [*reader.positions.items()], stalls.current()
                if positions != progress.positions or stalled or progress.stalls:
                    progress.positions, progress.stalls = positions, stalled
                    progress.share = meter.share(reader.positions)
                    report(progress)
                    if _BUSY_BATCH < len(progress.entries) < _BATCH // 2:
                        stop.wait(_GATHER_S)  # A larger transaction rewrites each page less often.
                    progress.entries = []
                for (topic, shard), records in reader.read(limit=_BATCH).items():
                    if shard in progress.broken_shards:
                        continue
                    try:
                        entries = _save(archive, replicas[shard], (topic, shard), records)
                    except BrokenJournal as error:
                        if is_damage(error.__cause__):
                            raise
                        if not self._agrees_with_journal(archive):
                            return
                        _log.critical("the archive stops here", shard=shard, cause=str(error))
                        progress.broken_shards.add(shard)
                        continue
                    progress.entries += ((e.account, e.seq, e.intent_id) for e in entries)
                    if entries:
                        progress.marks[shard] = mark_of(entries[-1])


def apply(archive: Archive, replica: Replica, entry: Entry) -> bool:
    """As `Replica.apply`. It also notes what only the state at this very entry can tell."""
    seen = look_before(replica.account(entry.account), entry)
    is_new = replica.apply(entry)
    if is_new and seen:
        account = replica.account(entry.account)
        archive.changes.note(account, entry, seen)
        archive.payment_index.note_verdicts(account, entry)
    return is_new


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
            applied = (each for each in entries_in(records) if apply(archive, replica, each[0]))
            new = [(entry, offset_of(record), record.value() or b"") for entry, record in applied]
            archive.save_entries(new, replica.take_changes())
            archive.save_attachments((key, None) for entry, *_ in new for key in entry.erases)
            last_value = records[-1].value()
        archive.save_offset(partition, offset_of(records[-1]) + 1, last_value)
    return [entry for entry, *_ in new]
