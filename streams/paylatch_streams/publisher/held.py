"""The events that the topics hold, and that the publisher has yet to pass in the journal.

After a lost store that is every event there ever was, so they wait on disk. They are known by ID,
and not by `seq`: a journal that was rolled back uses its numbers again, for other events.
"""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Final

Place = tuple[int, int]  # A partition and an offset.

_TABLE: Final = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA locking_mode = EXCLUSIVE;
    CREATE TABLE held (id TEXT PRIMARY KEY, partition INTEGER, place INTEGER) WITHOUT ROWID;
"""


class Held:
    def __init__(self, path: Path) -> None:
        self.unpassed = 0
        self._path = path
        path.unlink(missing_ok=True)  # What a crash left.
        self._db = sqlite3.connect(path)
        self._db.executescript(_TABLE)

    def close(self) -> None:
        self._db.close()
        self._path.unlink(missing_ok=True)

    def add(self, events: Iterable[tuple[str, int, int]]) -> None:
        """Each is an ID, a partition and an offset."""
        insert = "INSERT OR IGNORE INTO held VALUES (?, ?, ?)"
        self.unpassed += self._db.executemany(insert, sorted(events)).rowcount

    def take(self, event_id: str) -> Place | None:
        """Ask once for each event. The file goes with the last."""
        if not self.unpassed:
            return None
        query = "SELECT partition, place FROM held WHERE id = ?"
        place: Place | None = self._db.execute(query, (event_id,)).fetchone()
        if place is not None:
            self.unpassed -= 1
            if not self.unpassed:
                self.close()
        return place
