"""Where in the journal each policy was set, and each approver enrolled or revoked."""

import sqlite3
from typing import Final

from paylatch_schemas.entry import Entry
from paylatch_schemas.events import ApproverEnrolled, ApproverRevoked, PolicySet

SCHEMA: Final = """
CREATE TABLE grants (
    account TEXT, subject TEXT, seq INT, PRIMARY KEY (account, subject, seq)
) WITHOUT ROWID;
"""


class Grants:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def lines_of_policy(self, account: str, agent: str, version: int) -> list[bytes]:
        """The entry that first set it. Saving an equal policy repeats its version."""
        return self._lines(account, f"policy/{agent}/{version}")[:1]

    def lines_of_approver(self, account: str, approver: str) -> list[bytes]:
        return self._lines(account, f"approver/{approver}")

    def _lines(self, account: str, subject: str) -> list[bytes]:
        query = (
            "SELECT line FROM grants CROSS JOIN entries USING (account, seq) "
            "WHERE account = ? AND subject = ? ORDER BY seq"
        )
        return [line for (line,) in self._db.execute(query, (account, subject))]

    def note(self, entry: Entry) -> None:
        for event in entry.events:
            if isinstance(event, PolicySet):
                self._save(entry, f"policy/{event.agent}/{event.version}")
            elif isinstance(event, (ApproverEnrolled, ApproverRevoked)):
                self._save(entry, f"approver/{event.approver}")

    def _save(self, entry: Entry, subject: str) -> None:
        self._db.execute(
            "REPLACE INTO grants VALUES (?, ?, ?)", (entry.account, subject, entry.seq)
        )
