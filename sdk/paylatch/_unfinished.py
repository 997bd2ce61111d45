"""Notes, on disk, of the requests whose response has not yet reached the program that made them.

A gateway knows what a seller answered, but not whether its own answer arrived. So only these notes
can tell a retry from a second purchase, and they must outlive the process.

A note is a folder, named by a digest of the request, that holds one empty file, named by the intent
ID. Renaming a folder and removing a file are atomic, so threads and processes need no lock.
"""

import os
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from paylatch_common.errors import PaylatchError

_PREFIX: Final = "fetch-"
_SWEPT_AFTER_S: Final = 31 * 86_400
_SWEPT_EVERY_S: Final = 86_400
_TRIES: Final = 50


class Note(NamedTuple):
    path: Path

    @property
    def intent_id(self) -> str:
        return self.path.name

    def age_s(self) -> float:
        try:
            return time.time() - self.path.stat().st_mtime
        except FileNotFoundError:  # Another caller has just finished it.
            return 0

    def renew(self) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.path)

    def finish(self) -> bool:
        """Whether it is gone. A later note for the request has another ID, and is left alone."""
        with suppress(OSError):
            self.path.unlink()
            self.path.parent.rmdir()
        return not os.path.exists(self.path)


class Unfinished:
    def __init__(self, state: str | os.PathLike[str] | None = None) -> None:
        self._folder = Path(state or _default_state()).expanduser().absolute() / "unfinished"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._sweep()
        except OSError as error:
            raise self._unusable(error) from None

    def note(self, digest: str) -> tuple[Note, bool]:
        """The request's note, and whether this call made it."""
        if time.time() - self._swept_at > _SWEPT_EVERY_S:  # A program may run for months.
            self._sweep()
        fresh = Note(self._folder / digest / f"{_PREFIX}{secrets.token_hex(12)}")
        note = self.restore(fresh)
        return note, note == fresh

    def restore(self, note: Note) -> Note:
        """Writes the note, unless its request has one. Returns the one that now stands."""
        folder, tries = note.path.parent, 0
        while True:
            with suppress(OSError):
                for path in folder.glob(f"{_PREFIX}*"):
                    return Note(path)
            try:
                self._write(note)
            except OSError as error:  # Most likely another caller was quicker.
                if (tries := tries + 1) == _TRIES:
                    raise self._unusable(error) from None
            else:
                return note

    def _write(self, note: Note) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="id-draft-", dir=self._folder))
        try:
            (draft / note.intent_id).touch()
            with suppress(OSError):  # Only an empty one goes, which Windows would not replace.
                note.path.parent.rmdir()
            draft.rename(note.path.parent)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            raise

    def _sweep(self) -> None:
        self._swept_at = time.time()
        for folder in self._folder.glob("id-*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _SWEPT_AFTER_S:
                    for note in map(Note, folder.iterdir()):
                        if note.age_s() > _SWEPT_AFTER_S:
                            note.path.unlink()
                    folder.rmdir()

    def _unusable(self, error: OSError) -> PaylatchError:
        return PaylatchError(
            f"Paylatch cannot note unfinished purchases in {self._folder} ({error.strerror}), so "
            "a retry could buy twice. Set PAYLATCH_STATE to a folder that it may write to."
        )


def _default_state() -> str:
    shared = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.environ.get("PAYLATCH_STATE") or f"{shared}/paylatch"
