"""State as keyed rows, so that any key-value store can cache it and no decision scans history."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, Final, Generic, Protocol, TypeVar

import msgspec

# Raise this when existing entries would give other rows. Every cache then rebuilds.
STATE_VERSION: Final = 27

R = TypeVar("R")

encode_row: Final = msgspec.msgpack.Encoder().encode


_decoder: Final[Callable[[Any], msgspec.msgpack.Decoder[Any]]] = cache(msgspec.msgpack.Decoder)


class Row(msgspec.Struct, omit_defaults=True, gc=False):
    """Mutable state. Only `evolve` changes it, through `Table.edit`."""


class Stamp(msgspec.Struct, gc=False):
    """What an event takes from its entry."""

    seq: int
    at_ms: int
    actor: str
    attachment: str | None = None


# A table, an account, a key, and its row or None to delete it.
Change = tuple[str, str, str, object | None]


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


def prefix_of(group: str | None) -> str:
    """What the keys of one group, such as an agent's, begin with. None stands for every group."""
    return "" if group is None else f"{group}/"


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
        self._in_memory: dict[str, R] = {}  # The resident rows, and the unsaved ones.
        self.unsaved: dict[str, R | None] = {}
        self._last_miss: str | None = None  # A key that is found free is often asked for again.

    def get(self, key: str) -> R | None:
        row = self._in_memory.get(key)
        if row is not None or key == self._last_miss or key in self.unsaved:
            return row
        if (stored := self._rows.read(self.name, self._account, key)) is None:
            self._last_miss = key
            return None
        row = self._decode(stored)
        if self._is_resident(row):
            self._in_memory[key] = row
        return row

    def __getitem__(self, key: str) -> R:
        row = self._in_memory.get(key)
        if row is None and (row := self.get(key)) is None:
            raise KeyError(f"account {self._account} has no {key!r} in {self.name}")
        return row

    def edit(self, key: str, default: Callable[[], R] | None = None) -> R:
        """The row, to be changed in place."""
        row = self._in_memory.get(key)
        if row is None:
            row = self._in_memory[key] = (
                self[key] if default is None else self.get(key) or default()
            )
        self.unsaved[key] = row
        return row

    def put(self, key: str, row: R) -> None:
        self._in_memory[key] = self.unsaved[key] = row

    def delete(self, key: str) -> None:
        self._in_memory.pop(key, None)
        self.unsaved[key] = None

    def items(self) -> Iterator[tuple[str, R]]:
        """Every row, by key. Only for tables that do not grow with history."""
        for key in sorted({*self._rows.keys(self.name, self._account), *self.unsaved}):
            if (row := self.get(key)) is not None:
                yield key, row

    def values(self) -> Iterator[R]:
        return (row for _, row in self.items())

    def in_memory(self) -> list[R]:
        """The resident rows that have been read, and the unsaved ones. It reads nothing."""
        return list(self._in_memory.values())

    def take_changes(self, into: list[Change]) -> None:
        """The caller must save these before the table is read again."""
        name, account, is_resident = self.name, self._account, self._is_resident
        into += [(name, account, key, row) for key, row in self.unsaved.items()]
        if is_resident is never:
            self._in_memory.clear()
        elif is_resident is not always:
            for key, row in self.unsaved.items():
                if row is not None and not is_resident(row):
                    del self._in_memory[key]
        self.unsaved.clear()
        self._last_miss = None


class SparseTable(Table[R]):
    """Mostly asked for keys that it lacks, so it is read whole, once."""

    _is_read = False

    def get(self, key: str) -> R | None:
        if not self._is_read:
            for each in self._rows.keys(self.name, self._account):
                super().get(each)
            self._is_read = True
        return self._in_memory.get(key)
