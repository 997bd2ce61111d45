"""What a finding needs to know of any payment, however old, in bounded memory."""

import sqlite3
from typing import Final

import msgspec

from paylatch_schemas.payments import Terms

MOST_IN_MEMORY: Final = 10_000


class Payment(msgspec.Struct, gc=False):
    intent_id: str
    proposed_minor: int
    currency: str
    is_hold: bool = False
    execute_at_ms: int | None = None
    delegation: str | None = None
    captured_minor: int | None = None
    sends: int = 0
    state: str = "open"

    @classmethod
    def of(cls, intent_id: str, terms: Terms) -> "Payment":
        later = (terms.is_hold, terms.execute_at_ms, terms.delegation)
        return cls(intent_id, terms.amount_minor, terms.currency, *later)

    @property
    def amount_minor(self) -> int:
        return self.captured_minor or self.proposed_minor


class Payments:
    """Most end soon after they begin, so they change in memory and go to disk once, in a batch."""

    def __init__(self) -> None:
        self._recent: dict[str, Payment] = {}
        # With no name, SQLite keeps a small cache and spills to a file that it deletes itself.
        self._older = sqlite3.connect("")
        self._older.execute(
            "CREATE TABLE payments (id TEXT PRIMARY KEY, proposed_minor, currency, is_hold,"
            " execute_at_ms, delegation, captured_minor, sends, state) WITHOUT ROWID"
        )

    def close(self) -> None:
        self._older.close()

    def add(self, payment: Payment) -> None:
        if len(self._recent) >= MOST_IN_MEMORY:
            rows = sorted(map(msgspec.structs.astuple, self._recent.values()))
            self._older.executemany(
                "REPLACE INTO payments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows
            )
            self._recent.clear()
        self._recent[payment.intent_id] = payment

    def get(self, intent_id: str) -> Payment | None:
        """A change to it is kept, if it is made before the next call."""
        if (payment := self._recent.get(intent_id)) is None:
            found = self._older.execute("SELECT * FROM payments WHERE id = ?", (intent_id,))
            if row := found.fetchone():
                self.add(payment := Payment(*row))
        return payment
