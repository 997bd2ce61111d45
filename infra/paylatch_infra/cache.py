"""The download cache, which all of a user's stacks share."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from paylatch_infra.errors import StackError
from paylatch_infra.progress import say


def cache_root() -> Path:
    chosen = os.environ.get("PAYLATCH_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else user_cache_path("paylatch")


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache's folder `name`, calling `fill` on it unless it is already whole."""
    folder = cache_root() / name
    # A marker, not a rename: installed conda packages hold their own absolute path.
    complete = folder / ".complete"
    if complete.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _wait_for_turn(folder):
            if not complete.exists():
                if folder.exists():
                    shutil.rmtree(folder)
                folder.mkdir()
                fill(folder)
                complete.touch()
    except OSError as error:
        raise StackError(
            f"Cannot fill the cache at {folder}: {error}. PAYLATCH_CACHE names another place."
        ) from error
    return folder


def _wait_for_turn(folder: Path) -> AbstractContextManager[object]:
    lock = FileLock(f"{folder}.lock")
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is fetching {folder.name} ...")
        return lock.acquire()
