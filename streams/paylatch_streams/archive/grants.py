"""Where in the journal policies were set, approvers enrolled or revoked, and the operator acted."""

import sqlite3
from typing import Final

from paylatch_schemas.entry import Entry, unseal
from paylatch_schemas.events import ApproverEnrolled, ApproverRevoked, PolicyPayeeSet, PolicySet
from paylatch_schemas.operator_acts import Act, operator_act
from paylatch_schemas.policy import Policy
from paylatch_schemas.policy_versions import rebuild

SCHEMA: Final = """
CREATE TABLE grants (
    account TEXT, subject TEXT, seq INT, PRIMARY KEY (account, subject, seq)
) WITHOUT ROWID;
"""


class Grants:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def lines_of_policy(self, account: str, agent: str, version: int) -> list[bytes]:
        """An entry that set the policy whole, and each step of one payee up to this version.

        A save that changes nothing keeps its version, so only a version's first entry made it.
        """
        steps: list[bytes] = []
        for number in range(version, 0, -1):
            whole = self._first(account, f"policy/{agent}/{number}")
            step = self._first(account, f"policy_payee/{agent}/{number}")
            if whole and (steps or not step or whole < step):
                return [whole[1], *reversed(steps)]
            if not step:
                break
            steps.append(step[1])
        return []

    def policy(self, account: str, agent: str, version: int) -> Policy:
        """A version with its payees, which the account's rows keep only for the present one."""
        entries = map(unseal, self.lines_of_policy(account, agent, version))
        return rebuild(entries, agent, version).policy

    def lines_of_approver(self, account: str, approver: str) -> list[bytes]:
        return self._lines(account, f"approver/{approver}")

    def latest_by_operator(self, account: str, act: Act, limit: int) -> tuple[int, list[bytes]]:
        """How many there are, and the latest ones."""
        where = "WHERE account = ? AND subject = ?"
        subject = (account, f"operator/{act}")
        (count,) = self._db.execute(f"SELECT count(*) FROM grants {where}", subject).fetchone()
        query = (
            f"SELECT line FROM grants CROSS JOIN entries USING (account, seq) {where} "
            "ORDER BY seq DESC LIMIT ?"
        )
        return count, [line for (line,) in self._db.execute(query, (*subject, limit))]

    def _first(self, account: str, subject: str) -> tuple[int, bytes] | None:
        query = (
            "SELECT seq, line FROM grants CROSS JOIN entries USING (account, seq) "
            "WHERE account = ? AND subject = ? ORDER BY seq LIMIT 1"
        )
        found: tuple[int, bytes] | None = self._db.execute(query, (account, subject)).fetchone()
        return found

    def _lines(self, account: str, subject: str) -> list[bytes]:
        query = (
            "SELECT line FROM grants CROSS JOIN entries USING (account, seq) "
            "WHERE account = ? AND subject = ? ORDER BY seq"
        )
        return [line for (line,) in self._db.execute(query, (account, subject))]

    def note(self, entry: Entry) -> None:
        if act := operator_act(entry):
            self._save(entry, f"operator/{act}")
        for event in entry.events:
            if isinstance(event, PolicySet):
                self._save(entry, f"policy/{event.agent}/{event.version}")
            elif isinstance(event, PolicyPayeeSet):
                self._save(entry, f"policy_payee/{event.agent}/{event.version}")
            elif isinstance(event, (ApproverEnrolled, ApproverRevoked)):
                self._save(entry, f"approver/{event.approver}")

    def _save(self, entry: Entry, subject: str) -> None:
        self._db.execute(
            "REPLACE INTO grants VALUES (?, ?, ?)", (entry.account, subject, entry.seq)
        )
