"""Keeps a file's lines on disk, so that they can be sent payment by payment in constant memory."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from typing import Final, NamedTuple

import msgspec

from paylatch._statements.lines import Line
from paylatch._statements.model import bad_line

MOST_IN_A_REQUEST: Final = 100

_DECODER: Final = msgspec.json.Decoder(Line)


class Numbered(NamedTuple):
    line: Line
    occurrence: int


class Spool:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # A private file that is gone once it is closed.
        self._db.executescript(
            "CREATE TABLE lines (reference, day, lateness, body);"
            "CREATE TABLE payments (reference PRIMARY KEY, intent_id);"
            "CREATE INDEX by_intent ON payments (intent_id);"
        )

    def close(self) -> None:
        self._db.close()

    def add(self, line: Line) -> None:
        # Files may run backwards in time, and a payment must come before its return.
        lateness = 2 * line.is_return + (line.direction == "credit")
        row = (line.reference, line.booked_on, lateness, msgspec.json.encode(line))
        self._db.execute("INSERT INTO lines VALUES (?, ?, ?, ?)", row)

    def note_payment(self, line: Line, intent_id: str) -> None:
        self._db.execute("REPLACE INTO payments VALUES (?, ?)", (line.reference, intent_id))

    def lists(self, intent_id: str) -> bool:
        found = self._db.execute("SELECT 1 FROM payments WHERE intent_id = ?", (intent_id,))
        return found.fetchone() is not None

    def requests(self) -> Iterator[list[Numbered]]:
        """A payment's lines stay together: a preview forgets each request before the next."""
        request: list[Numbered] = []
        for lines in self._by_payment():
            moved = _numbered(_with_charges(lines))
            if len(request) + len(moved) > MOST_IN_A_REQUEST:
                yield request
                request = []
            request += moved
        if request:
            yield request

    def lone_charges(self) -> Iterator[Line]:
        """Fees for payments that are not in the file."""
        for lines in self._by_payment():
            yield from (each for each in lines if each.is_charge and _bearer(each, lines) is None)

    def _by_payment(self) -> Iterator[list[Line]]:
        rows = self._db.execute(
            "SELECT coalesce('payment ' || intent_id, 'reference ' || reference) AS name, body "
            "FROM lines LEFT JOIN payments USING (reference) "
            "ORDER BY name, day, lateness, lines.rowid"
        )
        for name, group in groupby(rows, lambda row: row[0]):
            lines: list[Line] = []
            for _, body in group:
                lines.append(_DECODER.decode(body))
                if len(lines) > MOST_IN_A_REQUEST:
                    cause = f"over {MOST_IN_A_REQUEST} lines name the {name}"
                    raise bad_line(lines[-1].line, cause)
            yield lines


def _bearer(charge: Line, lines: list[Line]) -> Line | None:
    return next((e for e in lines if not e.is_charge and e.currency == charge.currency), None)


def _with_charges(lines: list[Line]) -> Iterator[Line]:
    """A fee with a line of its own is no second payment. The payment's line may mention it too."""
    for line in lines:
        if not line.is_charge:
            borne = (e for e in lines if e.is_charge and _bearer(e, lines) is line)
            fee = sum(Decimal(each.amount or 0) for each in borne)
            yield msgspec.structs.replace(line, fee=f"{fee:f}") if fee > Decimal(line.fee) else line


def _numbered(lines: Iterator[Line]) -> list[Numbered]:
    seen = Counter[object]()
    numbered = []
    for line in lines:
        facts = (line.reference, line.direction, line.amount, line.currency, line.booked_on)
        seen[facts] += 1
        numbered.append(Numbered(line, seen[facts]))
    return numbered
