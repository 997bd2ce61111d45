"""Finds payees without reading each one's row."""

import sqlite3
from collections.abc import Iterable
from typing import Final

from paylatch_streams.archive.words import words_finding
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.core.tables import Change

SCHEMA: Final = """
CREATE TABLE payees (
    account TEXT, payee TEXT, words TEXT, has_changes INT, PRIMARY KEY (account, payee)
) WITHOUT ROWID;
"""


class PayeeIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def save(self, changes: Iterable[Change]) -> None:
        self._db.executemany(
            "REPLACE INTO payees VALUES (?, ?, ?, ?)",
            [
                (account, row.id, f" {' '.join(words_finding(row.name))} ", bool(row.changes))
                for _, account, _, row in changes
                if isinstance(row, Payee)
            ],
        )

    def named(self, account: str, word: str) -> list[str]:
        """The IDs of those whose present name is found by the word."""
        query = "SELECT payee FROM payees WHERE account = ? AND instr(words, ?)"
        return [payee for (payee,) in self._db.execute(query, (account, f" {word} "))]

    def with_changes(self, account: str) -> list[str]:
        """The IDs of those with a changed destination that no payment has followed yet."""
        query = "SELECT payee FROM payees WHERE account = ? AND has_changes"
        return [payee for (payee,) in self._db.execute(query, (account,))]
