"""Builds this version's archive ahead of an upgrade, while an older gateway runs in the folder."""

import threading
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from paylatch_schemas.entry import BrokenJournal
from paylatch_streams.archive.archivist import Archivist, Fault, Progress
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic


def build_archive(cluster: Cluster, folder: Path, on_progress: Callable[[float], object]) -> None:
    """Brings the archive up to the journal's present end, unless a gateway is keeping it.

    It copies no free text, since nothing would erase that here if the upgrade never came.
    `on_progress` is given the share that is done. Raises BrokenJournal.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    archivist = Archivist(cluster, folder, (Topic.JOURNAL, Topic.CHECKPOINTS))
    with FileLock(folder / "builder.lock"):  # So only a gateway can be holding the next one.
        try:
            held = archivist.lock.acquire(timeout=0)
        except Timeout:
            return
        with held:
            archivist.prepare()
            if fault := _catch_up(archivist, on_progress):
                archivist.prepare(fault)
                if fault := _catch_up(archivist, on_progress):
                    raise OSError(f"the new archive is {fault} too")
            if not archivist.path.exists():
                raise OSError("a gateway of another version started, and deleted the new archive")


def _catch_up(archivist: Archivist, on_progress: Callable[[float], object]) -> Fault | None:
    done = threading.Event()

    def report(progress: Progress) -> None:
        if progress.broken_shards:
            raise BrokenJournal(f"shard {min(progress.broken_shards)} of the journal is broken")
        on_progress(progress.share or 0.0)
        if progress.positions and progress.share == 1:
            done.set()

    return archivist.keep_up(report, done)
