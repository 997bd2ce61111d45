"""The notary's own record of what it signed. Unlike its cache, no journal can replace it."""

import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import structlog

from paylatch_streams.notary.claims import Claim

_SCHEMA: Final = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS signed (
        origin TEXT, note TEXT, account TEXT NOT NULL, PRIMARY KEY (origin, note)
    ) WITHOUT ROWID;
"""
_INSERT: Final = "INSERT OR IGNORE INTO signed VALUES (?, ?, ?)"

_log: Final = structlog.get_logger()


class Register:
    """One for all shards, since a restore may move an account to another."""

    def __init__(self, folder: Path) -> None:
        self._evidence = folder / "evidence"
        self._lock = threading.Lock()
        path = folder / "signed.sqlite"
        try:
            self._open(path)
        except sqlite3.OperationalError:
            raise  # A full or read-only disk, where the file may be sound.
        except sqlite3.DatabaseError as error:
            self.close()
            kept = path.rename(folder / f"damaged-{time.time_ns()}.sqlite")
            _log.error(
                "the record of what was signed is damaged; relying on the topic",
                kept=str(kept),
                cause=str(error),
            )
            self._open(path)

    def _open(self, path: Path) -> None:
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.executescript(_SCHEMA)
        if self._db.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it fails SQLite's check")

    def close(self) -> None:
        self._db.close()

    def claims(self) -> list[Claim]:
        with self._lock:
            rows = self._db.execute("SELECT account, note FROM signed").fetchall()
        return [Claim.of(*row) for row in rows]

    def note_signed(self, claims: Sequence[Claim]) -> None:
        """Each extends all else of its origin, and so replaces it. On disk when this returns."""
        rows = [(claim.checkpoint.origin, claim.note, claim.account) for claim in claims]
        with self._lock, self._db:
            self._db.executemany("DELETE FROM signed WHERE origin = ?", (row[:1] for row in rows))
            self._db.executemany(_INSERT, rows)

    def keep_lost(self, claim: Claim) -> Path:
        with self._lock, self._db:
            self._db.execute(_INSERT, (claim.checkpoint.origin, claim.note, claim.account))
        self._evidence.mkdir(exist_ok=True)
        path = self._evidence / f"{claim.restore_id}.checkpoint"
        path.write_bytes(claim.note.encode())
        return path
