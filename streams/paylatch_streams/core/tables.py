"""State as keyed rows, so that any key-value store can cache it and no decision scans history."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, Final, Generic, NamedTuple, Protocol, TypeVar

import msgspec

# Raise this when a row changes shape or meaning. Every cache then rebuilds from the journal.
STATE_VERSION: Final = 12

R = TypeVar("R")

encode_row: Final = msgspec.msgpack.Encoder().encode


_decoder: Final[Callable[[Any], msgspec.msgpack.Decoder[Any]]] = cache(msgspec.msgpack.Decoder)


class Row(msgspec.Struct, omit_defaults=True):
    """Mutable state. Only `evolve` changes it, through `Table.edit`."""


class Stamp(NamedTuple):
    """What an event takes from its entry."""

    seq: int
    at_ms: int
    attachment: str | None = None


class Change(NamedTuple):
    table: str
    account: str
    key: str
    row: object | None  # None deletes the key.


class Rows(Protocol):
    """Where rows rest once they are saved."""

    def read(self, table: str, account: str, key: str) -> bytes | None: ...

    def keys(self, table: str, account: str) -> Iterable[str]: ...

    def accounts(self) -> Iterable[str]: ...


class MemoryRows:
    """For replays and simulations, which need nothing to outlive them."""

    def __init__(self) -> None:
        self._accounts: dict[str, dict[str, dict[str, bytes]]] = {}

    def _table(self, table: str, account: str) -> dict[str, bytes]:
        return self._accounts.get(account, {}).get(table, {})

    def read(self, table: str, account: str, key: str) -> bytes | None:
        return self._table(table, account).get(key)

    def keys(self, table: str, account: str) -> Iterable[str]:
        return list(self._table(table, account))

    def accounts(self) -> Iterable[str]:
        return list(self._accounts)

    def save(self, changes: Iterable[Change]) -> None:
        for table, account, key, row in changes:
            rows = self._accounts.setdefault(account, {}).setdefault(table, {})
            if row is None:
                rows.pop(key, None)
            else:
                rows[key] = encode_row(row)


def ordered_key(group: str, number: int) -> str:
    """Keys that sort by number within their group."""
    return f"{group}/{number:016d}"


def always(_row: object) -> bool:
    return True


def never(_row: object) -> bool:
    return False


class Table(Generic[R]):
    """One account's rows of one type. Those that are `resident` stay in memory once read."""

    def __init__(
        self,
        rows: Rows,
        account: str,
        name: str,
        row_type: type[R],
        resident: Callable[[R], bool] = always,
    ) -> None:
        self._rows = rows
        self._account = account
        self.name = name
        self._decode: Callable[[bytes], R] = _decoder(row_type).decode
        self._is_resident = resident
        self._resident: dict[str, R] = {}
        self._unsaved: dict[str, R | None] = {}

    def get(self, key: str) -> R | None:
        if key in self._unsaved:
            return self._unsaved[key]
        row = self._resident.get(key)
        if row is None and (stored := self._rows.read(self.name, self._account, key)):
            row = self._decode(stored)
            if self._is_resident(row):
                self._resident[key] = row
        return row

    def __getitem__(self, key: str) -> R:
        row = self.get(key)
        if row is None:
            raise KeyError(f"account {self._account} has no {key!r} in {self.name}")
        return row

    def edit(self, key: str, default: Callable[[], R] | None = None) -> R:
        """The row, to be changed in place."""
        row = self[key] if default is None else self.get(key) or default()
        self._unsaved[key] = row
        return row

    def put(self, key: str, row: R) -> None:
        self._unsaved[key] = row

    def delete(self, key: str) -> None:
        self._unsaved[key] = None

    def items(self) -> Iterator[tuple[str, R]]:
        """Every row, by key. Only for tables that do not grow with history."""
        for key in sorted({*self._rows.keys(self.name, self._account), *self._unsaved}):
            if (row := self.get(key)) is not None:
                yield key, row

    def values(self) -> Iterator[R]:
        return (row for _, row in self.items())

    def take_changes(self, into: list[Change]) -> None:
        """The caller must save these before the table is read again."""
        for key, row in self._unsaved.items():
            into.append(Change(self.name, self._account, key, row))
            if row is not None and self._is_resident(row):
                self._resident[key] = row
            else:
                self._resident.pop(key, None)
        self._unsaved.clear()
