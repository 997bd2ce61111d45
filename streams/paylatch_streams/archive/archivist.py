"""Keeps an archive up with the journal."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Final, Literal

import msgspec
import structlog
from filelock import FileLock, Timeout

from paylatch_schemas.commands import JournalMark
from paylatch_schemas.entry import BrokenJournal, NotAnEntry, unseal
from paylatch_streams import stalls
from paylatch_streams.archive.bulk import BulkBuild, delete_parts
from paylatch_streams.archive.database import Archive, archive_in, delete_archive, prepare_archive
from paylatch_streams.archive.errors import is_damage
from paylatch_streams.archive.meter import Meter
from paylatch_streams.archive.saving import save
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.following.marks import mark_of
from paylatch_streams.kafka.cluster import Cluster, Partition
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.stalls import Stall

_BATCH: Final = 8000
_BUSY_BATCH: Final = 20
_LARGE_BATCH: Final = 200
_GATHER_S: Final = 0.1
_UNREAD_GATHER_S: Final = 0.8
_IDLE_S: Final = 1.0
_BULK_FROM: Final = 20_000  # Offsets. For fewer, a process takes longer to start than it saves.
_FOLLOWED: Final = (Topic.JOURNAL, Topic.ATTACHMENTS, Topic.CHECKPOINTS)

_log: Final = structlog.get_logger()


Fault = Literal["damaged", "diverged"]


class Progress(msgspec.Struct):
    """What the archive now holds that it did not before."""

    positions: list[tuple[Partition, int]] = []
    heads: dict[str, int] = {}  # The last seq of each account that has moved on.
    intent_ids: set[str] = set()
    broken_shards: set[int] = set()
    marks: dict[int, JournalMark] = {}  # The latest entry, by shard.
    stalls: list[Stall] = []
    share: float | None = None  # Of the way to where the topics ended when the archivist began.
    fault: Fault | None = None  # If so, the archivist has stopped, and needs a new archive.


_Report = Callable[[Progress], object]


class Archivist:
    def __init__(self, cluster: Cluster, folder: Path, topics: Sequence[Topic] = _FOLLOWED) -> None:
        self._cluster, self._topics = cluster, topics
        self.path = archive_in(folder)
        self.lock = FileLock(self.path.with_suffix(".lock"))  # Held by whoever writes the archive.
        self.is_read = threading.Event()  # Set by a reader, for whom it then hurries.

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

    def follow(self, report: _Report, stop: threading.Event) -> None:
        """Takes the lock for good, and keeps up. It reports a fault, and outlasts other errors."""
        while not stop.is_set():
            try:
                self.lock.acquire(timeout=_IDLE_S, poll_interval=_GATHER_S)
                if fault := self.keep_up(report, stop):
                    report(Progress(fault=fault))
                    return
            except Timeout:
                stalls.waiting("archiving", "`paylatch caches build` has not finished")
                report(Progress(stalls=stalls.current()))
            except Exception as error:
                _log.exception("the archive could not be written; trying again")
                stalls.waiting("archiving", str(error))
                report(Progress(stalls=stalls.current()))
                stop.wait(1)

    def keep_up(self, report: _Report, stop: threading.Event) -> Fault | None:
        """Runs until `stop` is set, or until the archive is of no use. Hold the lock."""
        try:
            with closing(Archive(self.path)) as archive:
                starts = self._starts(archive)
                meter = Meter(starts, {each: self._cluster.end_offset(*each) for each in starts})
                self._build_in_bulk(archive, meter, report)
                archive.clear_log()  # Its predecessor may have died just after an erasure.
                while self._agrees_with_journal(archive):
                    if stop.is_set():
                        return None
                    self._follow(archive, meter, report, stop)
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
        saved = ((each, at) for each, at in archive.offsets().items() if each in starts)
        return starts | {each: at for each, at in saved if at <= self._cluster.end_offset(*each)}

    def _build_in_bulk(self, archive: Archive, meter: Meter, report: _Report) -> None:
        delete_parts(self.path)
        untouched = meter.ends.keys() - archive.offsets().keys()
        longest_first = sorted(untouched, key=meter.ends.__getitem__, reverse=True)
        if long := [
            shard
            for topic, shard in longest_first
            if topic is Topic.JOURNAL and meter.ends[topic, shard] >= _BULK_FROM
        ]:
            build = BulkBuild(self._cluster, self.path)
            build.run(long, lambda done: report(Progress(share=meter.share(done))))

    def _gather(self, taken: int) -> None:
        """A larger transaction writes each page, and each payment's row, less often."""
        time.sleep(_GATHER_S)
        if taken > _LARGE_BATCH:
            self.is_read.wait(_UNREAD_GATHER_S)
        self.is_read.clear()

    def _follow(
        self, archive: Archive, meter: Meter, report: _Report, stop: threading.Event
    ) -> None:
        """Returns early if the journal turns out not to be the one that was archived."""
        # One for each shard, so that a broken shard's half-applied entry is never saved.
        replicas = [Replica(self._cluster.ledger_id, archive) for _ in range(self._cluster.shards)]
        # Its predecessor may have saved entries and died before it could say so.
        progress = Progress(heads=archive.heads())
        for shard, line in archive.last_lines().items():  # It may have been built by another.
            with suppress(NotAnEntry, BrokenJournal):
                progress.marks[shard] = mark_of(unseal(line))
        taken = 0
        with Reader(self._cluster, self._starts(archive)) as reader:
            while not stop.is_set():
                positions, stalled = [*reader.positions.items()], stalls.current()
                if positions != progress.positions or stalled or progress.stalls:
                    progress.positions, progress.stalls = positions, stalled
                    progress.share = meter.share(reader.positions)
                    report(progress)
                    if _BUSY_BATCH < taken < _BATCH * 3 // 4 and progress.share == 1:
                        self._gather(taken)
                    progress.heads, progress.intent_ids, taken = {}, set(), 0
                for (topic, shard), records in reader.read(_IDLE_S, _BATCH).items():
                    if shard in progress.broken_shards:
                        continue
                    try:
                        with archive.transaction():
                            entries = save(archive, replicas[shard], (topic, shard), records)
                    except BrokenJournal as error:
                        if is_damage(error.__cause__):
                            raise
                        if not self._agrees_with_journal(archive):
                            return
                        _log.critical("the archive stops here", shard=shard, cause=str(error))
                        progress.broken_shards.add(shard)
                        continue
                    taken += len(entries)
                    progress.heads |= {each.account: each.seq for each in entries}
                    progress.intent_ids.update(filter(None, (each.intent_id for each in entries)))
                    if entries:
                        progress.marks[shard] = mark_of(entries[-1])
