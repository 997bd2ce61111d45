"""Temporary storage, so that a replay's memory does not grow with history."""

import sqlite3
from collections.abc import Iterable, Iterator

from paylatch_streams.core.tables import Change, encode_row


def scratch_database() -> sqlite3.Connection:
    # With no name, SQLite keeps a small cache and spills to a file that it deletes itself.
    database = sqlite3.connect("")
    database.execute("PRAGMA journal_mode = OFF")
    return database


class ScratchRows:
    """The rows of one account."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("CREATE TABLE rows (name, key, row, PRIMARY KEY (name, key))")

    def read(self, table: str, account: str, key: str) -> bytes | None:
        query = "SELECT row FROM rows WHERE name = ? AND key = ?"
        found = self._database.execute(query, (table, key)).fetchone()
        return found[0] if found else None

    def keys(self, table: str, account: str) -> Iterator[str]:
        query = "SELECT key FROM rows WHERE name = ? ORDER BY key"
        return (key for (key,) in self._database.execute(query, (table,)))

    def accounts(self) -> Iterable[str]:
        return ()  # Asked only when a replica starts, and a replay starts from nothing.

    def save(self, changes: Iterable[Change]) -> None:
        for table, _, key, row in changes:
            if row is None:
                self._database.execute("DELETE FROM rows WHERE name = ? AND key = ?", (table, key))
            else:
                values = (table, key, encode_row(row))
                self._database.execute("REPLACE INTO rows VALUES (?, ?, ?)", values)
