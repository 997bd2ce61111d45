"""Archives long shards from their start, each as a part in a process of its own."""

import os
import sqlite3
import subprocess
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import Final

import structlog

from paylatch_streams.archive.child import command_for, errand, take_errand
from paylatch_streams.archive.database import delete_archive
from paylatch_streams.archive.parts import Part, Whole
from paylatch_streams.archive.saving import save
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.kafka.cluster import Cluster, Partition
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic

_BATCH: Final = 5000
_MOST_WORKERS: Final = 4  # Parts are taken in one at a time, so more would only wait.
_READING_SHARE: Final = 0.75  # Of a shard's work. The rest is to take its part in.
_NICENESS: Final = 5  # Roles that decide and pay on the same machine come first.

_log: Final = structlog.get_logger()


class BulkBuild:
    """A shard that fails here is left as it was, for the archivist to follow and to judge."""

    def __init__(self, cluster: Cluster, archive: Path) -> None:
        self._settings, self._archive = cluster.settings, archive
        self._done: dict[Partition, float] = {}
        self._taking_in, self._is_over = threading.Lock(), threading.Event()

    def run(
        self, shards: Iterable[int], on_progress: Callable[[dict[Partition, float]], object]
    ) -> None:
        """`on_progress` is told each second how many offsets' worth of each shard is done."""
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
            try:
                builds = [pool.submit(self._build, shard) for shard in shards]
                while wait(builds, timeout=1).not_done:
                    on_progress(self._done.copy())
            finally:
                self._is_over.set()
        for build in builds:
            build.result()

    def _build(self, shard: int) -> None:
        part = self._archive.with_suffix(f".part-{shard}.sqlite")
        try:
            if self._make(part, shard):
                with self._taking_in, closing(Whole(self._archive)) as archive:
                    archive.take_in(part)
                self._done[Topic.JOURNAL, shard] /= _READING_SHARE
        except (OSError, sqlite3.Error) as error:
            _log.warning("a shard cannot be archived in bulk", shard=shard, cause=str(error))
        finally:
            delete_archive(part)

    def _make(self, part: Path, shard: int) -> bool:
        pipe = subprocess.PIPE
        with subprocess.Popen(command_for(__name__), bufsize=0, stdin=pipe, stdout=pipe) as worker:
            if worker.stdin is None or worker.stdout is None:
                raise OSError("the worker has no pipes")
            worker.stdin.write(errand(self._settings, part, shard))
            for position in worker.stdout:
                if self._is_over.is_set():
                    return False
                self._done[Topic.JOURNAL, shard] = int(position) * _READING_SHARE
            return worker.wait() == 0


def delete_parts(archive: Path) -> None:
    """Those of a build that was killed."""
    delete_archive(archive.with_suffix(".part-"))


def _fill(part: Part, cluster: Cluster, shard: int) -> None:
    journal, replica = (Topic.JOURNAL, shard), Replica(cluster.ledger_id, part)
    with Reader(cluster, {journal: 0}) as reader, part.transaction():
        for batch in reader.read_to({journal: cluster.end_offset(*journal)}, limit=_BATCH):
            if records := batch.get(journal):
                save(part, replica, journal, records)
            print(reader.positions[journal], flush=True)


def _main() -> None:
    settings, (path, shard) = take_errand()
    os.nice(_NICENESS)
    try:
        with closing(Part(path)) as part:
            _fill(part, Cluster(settings, read_only=True), shard)
    except Exception as error:
        _log.warning("a shard cannot be archived in bulk", shard=shard, cause=str(error))
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    _main()
