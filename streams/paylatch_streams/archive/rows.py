"""An account's rows in SQLite, in as few and as narrow writes as its readers allow."""

import sqlite3
from collections.abc import Iterable
from typing import Final

from paylatch_streams.core.account import HEAD
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.tables import Change, encode_row

# A shelf is one table of one account. Most rows are small, so they lie in their own index. A
# payment is large and has a random key, so payments lie in the order in which they came.
SCHEMA: Final = """
CREATE TABLE shelves (number INTEGER PRIMARY KEY, name TEXT, account TEXT, UNIQUE (name, account));
CREATE TABLE rows (shelf INT, key TEXT, value BLOB, PRIMARY KEY (shelf, key)) WITHOUT ROWID;
CREATE TABLE payment_rows (shelf INT, key TEXT, seq INT, value BLOB, UNIQUE (shelf, key));
"""

PAYMENTS: Final = "payments"


class RowStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._shelves: dict[tuple[str, str], int] = {}

    def read(self, table: str, account: str, key: str) -> bytes | None:
        query = (
            "SELECT value FROM payment_rows WHERE shelf = ? AND key = ?"
            if table == PAYMENTS
            else "SELECT value FROM rows WHERE shelf = ? AND key = ?"
        )
        found = self._db.execute(query, (self.shelf(table, account), key)).fetchone()
        return found[0] if found else None

    def seq_of_payment(self, account: str, intent_id: str) -> int | None:
        query = "SELECT seq FROM payment_rows WHERE shelf = ? AND key = ?"
        found = self._db.execute(query, (self.shelf(PAYMENTS, account), intent_id)).fetchone()
        return found[0] if found else None

    def keys(
        self, table: str, account: str, after: str, before: str, limit: int, *, backwards: bool
    ) -> list[str]:
        query = (
            f"SELECT key FROM {'payment_rows' if table == PAYMENTS else 'rows'} "
            f"WHERE shelf = ? AND key > ? AND key < ? ORDER BY key {'DESC' * backwards} LIMIT ?"
        )
        found = self._db.execute(query, (self.shelf(table, account), after, before, limit))
        return [key for (key,) in found]

    def accounts(self) -> list[str]:
        query = "SELECT account FROM shelves WHERE name = ?"
        return [account for (account,) in self._db.execute(query, (HEAD,))]

    def shelf(self, table: str, account: str) -> int:
        """0 if nothing was ever saved there."""
        if number := self._shelves.get((table, account), 0):
            return number
        query = "SELECT number FROM shelves WHERE name = ? AND account = ?"
        if found := self._db.execute(query, (table, account)).fetchone():
            number = self._shelves[table, account] = found[0]
        return number

    def _made_shelf(self, table: str, account: str) -> int:
        self._db.execute("INSERT OR IGNORE INTO shelves VALUES (NULL, ?, ?)", (table, account))
        return self.shelf(table, account)

    def save(self, changes: Iterable[Change]) -> None:
        rows, payments, deleted = [], [], []
        for table, account, key, row in changes:
            shelf = self._shelves.get((table, account)) or self._made_shelf(table, account)
            if row is None:
                deleted.append((shelf, key))
            elif isinstance(row, Payment):
                payments.append((shelf, key, row.seq, encode_row(row)))
            else:
                rows.append((shelf, key, encode_row(row)))
        self._db.executemany("REPLACE INTO rows VALUES (?, ?, ?)", rows)
        self._db.executemany("DELETE FROM rows WHERE shelf = ? AND key = ?", deleted)
        self._db.executemany(
            "INSERT INTO payment_rows VALUES (?, ?, ?, ?) "
            "ON CONFLICT (shelf, key) DO UPDATE SET value = excluded.value",
            payments,
        )
