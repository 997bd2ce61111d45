"""Each subject's changes, in order, so that a page of them reads no other entry."""

import sqlite3
from collections.abc import Iterator
from typing import Final, NamedTuple

import msgspec

from paylatch_schemas.entry import Entry
from paylatch_streams.archive.changes.descriptions import Fields
from paylatch_streams.archive.changes.subjects import Part, parts_touched_by
from paylatch_streams.core.account import Account

# Raise the number if the entries that exist would be described otherwise. Archives then rebuild.
SCHEMA: Final = """
CREATE TABLE changes ( -- Descriptions of version 1.
    account TEXT, about TEXT, seq INT, at TEXT, actor TEXT, before BLOB, after BLOB,
    UNIQUE (account, about, seq)
);
"""

_END_OF_JOURNAL: Final = 2**62


class StoredChange(NamedTuple):
    seq: int
    at: str
    actor: str
    before: bytes  # These two are JSON.
    after: bytes


Seen = list[tuple[Part, Fields | None]]


def look_before(account: Account, entry: Entry) -> Seen:
    """All that the entry may change, as it is before the entry is applied."""
    return [(part, part.look(account)) for part in parts_touched_by(account, entry)]


class Changes:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def newest(self, account: str, about: str, before_seq: int | None) -> Iterator[StoredChange]:
        """Each is read only when it is asked for."""
        query = (
            "SELECT seq, at, actor, before, after FROM changes "
            "WHERE account = ? AND about = ? AND seq < ? ORDER BY seq DESC LIMIT 1"
        )
        seq = _END_OF_JOURNAL if before_seq is None else before_seq
        while found := self._db.execute(query, (account, about, seq)).fetchone():
            yield StoredChange(*found)
            seq = found[0]

    def note(self, account: Account, entry: Entry, seen: Seen) -> None:
        """Call it as soon as the entry is applied. A part that stayed as it was is left out."""
        changed: dict[str, tuple[Seen, Seen]] = {}
        for part, before in seen:
            after = part.look(account)
            if part.news is not None:
                after = (after or {}) | part.news(account)
            if after != before:
                befores, afters = changed.setdefault(part.about, ([], []))
                befores.append((part, before))
                afters.append((part, after))
        for about, sides in changed.items():
            described = (msgspec.json.encode(_joined(side)) for side in sides)
            self._db.execute(
                "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)",
                (entry.account, about, entry.seq, entry.at, entry.actor, *described),
            )


def _joined(seen: Seen) -> Fields | None:
    """None if the subject itself does not exist."""
    joined: Fields = {}
    lists: dict[str, dict[str, Fields]] = {}
    for part, fields in seen:
        if part.listed_in:
            members = lists.setdefault(part.listed_in, {})
            if fields is not None:
                members.setdefault(fields["id"], {}).update(fields)
        elif fields is None:
            return None
        else:
            joined |= fields
    return joined | {name: list(members.values()) for name, members in lists.items()}
