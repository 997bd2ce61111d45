"""Lays rows out as tables: the payments by date, and their totals."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from itertools import groupby
from typing import Final, NamedTuple

import msgspec

from paylatch_common.books.cells import (
    MOST_METADATA_COLUMNS,
    OTHER_METADATA,
    may_head_a_column,
    metadata_by_column,
    metadata_column,
)
from paylatch_services.operations.exports.rows import FIGURES, Row


class Money(NamedTuple):
    minor: int
    currency: str


Cell = str | int | Money | date | datetime | None


class Table(NamedTuple):
    name: str
    headings: list[str]
    rows: Iterable[list[Cell]]


def _figure(name: str) -> Callable[[Row], Cell]:
    return lambda row: Money(row.figures.get(name, 0), row.currency)


def _amount(row: Row) -> Cell:
    return (
        Money(row.terms.amount_minor, row.currency) if row.currency == row.terms.currency else None
    )


_COLUMNS: Final[Mapping[str, Callable[[Row], Cell]]] = {
    "date": lambda row: date.fromisoformat(row.day),
    "intent_id": lambda row: row.intent_id,
    "kind": lambda row: row.kind,
    "status": lambda row: row.status,
    "agent": lambda row: row.terms.agent,
    "payee": lambda row: row.payee,
    "payee_name": lambda row: row.payee_name,
    "reference": lambda row: row.terms.reference,
    "currency": lambda row: row.currency,
    **{name: _figure(name) for name in FIGURES},
    "amount_asked": _amount,
    "reason": lambda row: row.reason,
    "description": lambda row: row.description,
    "proposed_at": lambda row: row.proposed_at,
    "settled_on": lambda row: date.fromisoformat(row.settled_on) if row.settled_on else None,
    "on_statement": lambda row: {True: "yes", False: "no", None: None}[row.on_statement],
    "funding": lambda row: row.funding,
    "provider_ref": lambda row: row.provider_ref,
    "refund_of": lambda row: row.terms.refund_of,
    "reverses": lambda row: row.terms.reverses,
    "delegation": lambda row: row.terms.delegation,
}
_ROW: Final = msgspec.msgpack.Decoder(Row)


def _group_of(row: Row, by: str) -> str:
    if by in ("agent", "payee"):
        return (row.terms.agent if by == "agent" else row.payee) or ""
    return next((value for key, value in row.metadata if metadata_column(key) == by), "")


class Tables:
    """Keeps the rows in a temporary database, which counts and sorts them on disk."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._db = sqlite3.connect("")
        self._db.create_function("group_of", 2, lambda row, by: _group_of(_ROW.decode(row), by))
        self._db.executescript(
            "CREATE TABLE rows (day TEXT, currency TEXT, row BLOB);"
            "CREATE TABLE keys (key TEXT PRIMARY KEY, uses INT) WITHOUT ROWID"
        )
        self.count = 0
        for row in rows:
            self.count += 1
            encoded = msgspec.msgpack.encode(row)
            self._db.execute("INSERT INTO rows VALUES (?, ?, ?)", (row.day, row.currency, encoded))
            self._db.executemany(
                "INSERT INTO keys VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET uses = uses + 1",
                [(key,) for key, _ in row.metadata],
            )

    def close(self) -> None:
        self._db.close()

    def payments(self) -> Table:
        keys, has_others = set[str](), False
        for (key,) in self._db.execute("SELECT key FROM keys ORDER BY uses DESC, key"):
            if len(keys) < MOST_METADATA_COLUMNS and may_head_a_column(key):
                keys.add(key)
            else:
                has_others = True
        added = [*map(metadata_column, sorted(keys)), *([OTHER_METADATA] if has_others else [])]

        def cells() -> Iterator[list[Cell]]:
            for (encoded,) in self._db.execute("SELECT row FROM rows ORDER BY day, rowid"):
                row = _ROW.decode(encoded)
                labels = metadata_by_column(row.metadata, keys)
                yield [*(cell(row) for cell in _COLUMNS.values()), *map(labels.get, added)]

        return Table("Payments", [*_COLUMNS, *added], cells())

    def totals(self, by: str, name: str = "Totals") -> Table:
        """A row for each group and currency. They are summed here, where nothing overflows."""
        query = "SELECT group_of(row, ?), currency, row FROM rows ORDER BY 1, 2"
        names = ["payee_name"] if by == "payee" else []

        def cells() -> Iterator[list[Cell]]:
            found = self._db.execute(query, (by,))
            for (group, currency), members in groupby(found, key=lambda each: each[:2]):
                sums, count, payee_name = Counter[str](), 0, None
                for row in (_ROW.decode(each[2]) for each in members):
                    sums.update(row.figures)
                    count, payee_name = count + 1, payee_name or row.payee_name
                figures = (Money(sums[figure], currency) for figure in FIGURES)
                yield [group or None, *(payee_name for _ in names), currency, count, *figures]

        return Table(name, [by, *names, "currency", "payments", *FIGURES], cells())
