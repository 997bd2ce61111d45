"""Where a role's stores are. Each is named after its version, so an upgrade can be prepared."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from filelock import BaseFileLock, FileLock, Timeout

from paylatch_streams import stalls
from paylatch_streams.core.tables import STATE_VERSION
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.reader import Stopped

_SUFFIX: Final = f"-v{STATE_VERSION}"


def store_path(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard}{_SUFFIX}"


def lock_of(path: Path) -> BaseFileLock:
    """Hold it while the store is open: a second process would take the store for a damaged one."""
    return FileLock(path.with_name(f"{path.name}.lock"))


@contextmanager
def open_store(path: Path, stop: threading.Event) -> Iterator[Store]:
    """Waits for a process that is building the store. Raises Stopped."""
    lock, what = lock_of(path), f"opening {path.name}"
    try:
        while not _takes(lock):
            stalls.waiting(what, "another process has the store, such as `paylatch caches build`")
            if stop.wait(0.1):
                raise Stopped
    finally:
        stalls.done(what)
    try:
        with Store(path) as store:
            yield store
    finally:
        lock.release()


def _takes(lock: BaseFileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


def delete_other_versions(folder: Path) -> None:
    """Except a store that is being built at this moment."""
    for path in folder.glob("shard-*"):
        if path.is_dir() and not path.name.endswith(_SUFFIX):
            with suppress(Timeout), lock_of(path).acquire(blocking=False):
                shutil.rmtree(path, ignore_errors=True)
