"""A part is one shard's archive in a scratch file, which a single transaction then copies over.

Nobody reads a part, and an unfinished one is thrown away. So it needs no log, no wait for the disk
and no index that only readers use. It holds no free text.
"""

from pathlib import Path
from typing import Final

from paylatch_streams.archive.database import Archive, delete_archive, prepare_archive
from paylatch_streams.archive.search import ACCOUNT_SHIFT

# `words` only lists what the real index is to be told.
_STRIPPED: Final = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF;
PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -64000;
DROP TABLE words; CREATE TABLE words (words TEXT, rowid INT, tokens TEXT);
"""
_INDEXES: Final = "SELECT name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
_TABLES: Final = "SELECT name FROM part.sqlite_master WHERE type = 'table' AND name != 'origin'"
_LAST_NUMBERS: Final = """
SELECT (SELECT ifnull(max(number), 0) FROM main.shelves),
       (SELECT ifnull(max(number), 0) FROM main.account_numbers)
"""
# Other tables are copied as they are. A part's numbers go on from those of the archive.
_COPIES: Final = {
    "shelves": "INSERT INTO shelves SELECT number + :shelves, name, account FROM part.shelves",
    "rows": "INSERT INTO rows SELECT shelf + :shelves, key, value FROM part.rows",
    "payment_rows": (
        "INSERT INTO payment_rows SELECT shelf + :shelves, key, seq, value FROM part.payment_rows"
    ),
    "account_numbers": (
        "INSERT INTO account_numbers SELECT number + :accounts, account FROM part.account_numbers"
    ),
    "words": (
        f"INSERT INTO words (words, rowid, tokens) SELECT words, rowid + (:accounts << "
        f"{ACCOUNT_SHIFT}), tokens FROM part.words ORDER BY rowid, _rowid_"
    ),
    "attachments": "REPLACE INTO attachments SELECT * FROM part.attachments",  # Only erasures.
}


class Part(Archive):
    """Fill it in one transaction, so that a page is written only when memory is full."""

    def __init__(self, path: Path) -> None:
        delete_archive(path)
        prepare_archive(path, "a part")
        super().__init__(path)
        self._db.executescript(_STRIPPED)
        for index in self._column(_INDEXES):
            self._db.execute(f"DROP INDEX {index}")


class Whole(Archive):
    def take_in(self, part: Path) -> None:
        """The archive must hold nothing yet of the part's shard."""
        self._db.execute("ATTACH ? AS part", (str(part),))
        try:
            with self.transaction():
                shelves, accounts = self._db.execute(_LAST_NUMBERS).fetchone()
                for table in self._column(_TABLES):
                    copy = _COPIES.get(table, f"INSERT INTO {table} SELECT * FROM part.{table}")
                    self._db.execute(copy, {"shelves": shelves, "accounts": accounts})
        finally:
            self._db.execute("DETACH part")
        self.clear_log()
