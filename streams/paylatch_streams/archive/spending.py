"""What each agent has paid on each day, so that a chart need not read its payments."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import Final

from paylatch_streams.archive.revisions import Revision
from paylatch_streams.core.payments.state import Payment, Status

SCHEMA: Final = """
CREATE TABLE spending (
    account TEXT, agent TEXT, currency TEXT, day TEXT, minor INT,
    PRIMARY KEY (account, agent, currency, day)
) WITHOUT ROWID;
"""

_PAID: Final = frozenset({Status.SETTLED, Status.RETURNED})


class Spending:
    """A settled payment counts once, on the last day that it was booked against a cap.

    As with a cap, money that comes back is not taken off, but a payment that never moved any is.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def by_day(self, account: str, agent: str, currency: str, first_day: str) -> dict[str, int]:
        query = (
            "SELECT day, minor FROM spending "
            "WHERE account = ? AND agent = ? AND currency = ? AND day >= ? AND minor != 0"
        )
        rows = self._db.execute(query, (account, agent, currency, first_day))
        return {day: int(minor) for day, minor in rows}

    def add(self, revisions: Iterable[Revision]) -> None:
        totals = Counter[tuple[str, str, str, str]]()

        def count(account: str, payment: Payment, sign: int) -> None:
            terms = payment.terms
            if payment.status in _PAID and not terms.reverses:
                day = max(payment.booked_days)
                totals[account, terms.agent, terms.currency, day] += sign * terms.amount_minor

        for account, payment, _, before in revisions:
            count(account, payment, +1)
            if before is not None:
                count(account, before, -1)
        # As text, a total beyond SQLite's integers is rounded, and does not stop the archive.
        self._db.executemany(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (account, agent, currency, day) "
            "DO UPDATE SET minor = minor + excluded.minor",
            [(*key, str(minor)) for key, minor in totals.items() if minor],
        )
