"""The test bank's books on disk."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Final

import msgspec

from paylatch_services.sandbox.books import Payment, Row

_ROW: Final[msgspec.json.Decoder[Row]] = msgspec.json.Decoder(Row)


class Store:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(directory / "books.sqlite")
        # A commit survives the death of the process without waiting for the disk.
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("CREATE TABLE IF NOT EXISTS books (id TEXT PRIMARY KEY, body BLOB)")

    def load(self) -> list[Row]:
        bodies = self._db.execute("SELECT body FROM books ORDER BY rowid")
        return [_ROW.decode(body) for (body,) in bodies]

    def save(self, rows: Iterable[Row]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO books VALUES (?, ?) "
                "ON CONFLICT (id) DO UPDATE SET body = excluded.body",
                [(_identify(row), msgspec.json.encode(row)) for row in rows],
            )

    def close(self) -> None:
        self._db.close()


def _identify(row: Row) -> str:
    return row.provider_ref if isinstance(row, Payment) else f"cancelled/{row.key}"
