"""One account as it was at one entry, for a reader that takes minutes.

An open transaction would keep the archivist from clearing its log after an erasure, and so would
hold up the gateway. Entries never change, so only what does is copied, in one short transaction.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from paylatch_schemas.entry import Entry, unseal
from paylatch_schemas.times import MAX_MS
from paylatch_streams.archive.database import Archive
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.archive.rows import PAYMENTS
from paylatch_streams.core.payments.state import Payment, Status

_AT_ONCE: Final = 500
_PAYMENT: Final = msgspec.msgpack.Decoder(Payment)

_FREEZE: Final = """
CREATE TEMP TABLE frozen (seq INTEGER PRIMARY KEY, intent_id TEXT, status TEXT, unpaid BLOB)
"""
_COPY: Final = """
INSERT INTO frozen SELECT seq, intent_id, status, CASE WHEN status IN ('failed', 'cancelled') THEN (
    SELECT value FROM payment_rows WHERE shelf = ? AND key = intent_id
) END FROM payments WHERE account = ? AND at_ms >= ? AND at_ms < ?
"""
_LAST_BEFORE: Final = """
SELECT seq FROM payments INDEXED BY payments_by_time WHERE account = ? AND at_ms < ?
ORDER BY at_ms DESC LIMIT 1
"""
# An entry holds at most one line of a statement, so its first `booked_on` is the bank's date.
_HAS_NEWS: Final = """
SELECT 1 FROM entries INDEXED BY entries_by_payment
WHERE account = :account AND payment_seq = :payment_seq AND (seq > :seq OR (
    instr(line, :field) AND substr(line, instr(line, :field) + length(:field), 10) >= :day
))
"""
_WITH_EVENT: Final = """
SELECT seq, line FROM entries INDEXED BY entries_by_payment
WHERE account = ? AND payment_seq = 0 AND seq > ? AND seq <= ? AND instr(line, ?)
ORDER BY seq LIMIT ?
"""


class Standing(NamedTuple):
    intent_id: str
    status: Status
    is_disputed: bool
    seq: int


class FrozenAccount(Archive):
    """The payments that are `wanted`, as of entry `seq`."""

    def __init__(self, path: Path, account: str, wanted: PaymentFilter) -> None:
        super().__init__(path)
        self._account = account
        conditions, arguments = wanted.conditions()
        span = wanted.since_ms or 0, MAX_MS if wanted.until_ms is None else wanted.until_ms
        with self.transaction():
            self.seq = self.trees.size(account)
            self._db.execute(_FREEZE)
            shelf = self._rows.shelf(PAYMENTS, account)
            self._db.execute(_COPY + conditions, (shelf, account, *span, *arguments))

    def entry(self, seq: int) -> Entry:
        [line] = self.lines(self._account, seq - 1, seq, 1)
        return unseal(line)

    def entries_of(self, intent_id: str) -> list[Entry]:
        entries = map(unseal, self.lines_of_payment(self._account, intent_id))
        return [entry for entry in entries if entry.seq <= self.seq]

    def entries_with(self, event_type: str) -> Iterator[Entry]:
        """Of those that are about no payment. It may give others too."""
        marker, after = f'"type":"{event_type}"'.encode(), 0
        while rows := self._db.execute(
            _WITH_EVENT, (self._account, after, self.seq, marker, _AT_ONCE)
        ).fetchall():
            yield from (unseal(line) for _, line in rows)
            after = rows[-1][0]

    def standings(self) -> Iterator[Standing]:
        """Oldest first."""
        query, after = "SELECT * FROM frozen WHERE seq > ? ORDER BY seq LIMIT ?", 0
        while rows := self._db.execute(query, (after, _AT_ONCE)).fetchall():
            for seq, intent_id, status, unpaid in rows:
                is_disputed = unpaid is not None and _PAYMENT.decode(unpaid).is_disputed
                yield Standing(intent_id, Status(status), is_disputed, seq)
            after = rows[-1][0]

    def standings_with_news(self, since_ms: int, day: str) -> Iterator[Standing]:
        """Passes over payments that have no entry since then, and no bank's date from `day` on."""
        found = self._db.execute(_LAST_BEFORE, (self._account, since_ms)).fetchone()
        values = {
            "account": self._account,
            "seq": found[0] if found else 0,
            "field": b'"booked_on":"',
            "day": day.encode(),
        }
        for each in self.standings():
            if self._db.execute(_HAS_NEWS, values | {"payment_seq": each.seq}).fetchall():
                yield each
