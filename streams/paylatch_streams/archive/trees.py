"""Each account's Merkle tree in the archive, and the notary's checkpoints of it."""

import sqlite3
from collections.abc import Iterable
from functools import cache
from typing import Final

import msgspec
import structlog

from paylatch_schemas import merkle
from paylatch_schemas.checkpoints import (
    BadNote,
    Checkpoint,
    Notarised,
    VerifierKey,
    open_note,
    origin_begun_by,
)
from paylatch_schemas.entry import Entry

SCHEMA: Final = """
CREATE TABLE subtrees (
    account TEXT, height INT, start INT, root BLOB, PRIMARY KEY (account, height, start)
) WITHOUT ROWID;
CREATE TABLE tree_origins (account TEXT PRIMARY KEY, origin TEXT) WITHOUT ROWID;
CREATE TABLE checkpoints (origin TEXT, size INT, root BLOB, record BLOB);
CREATE INDEX checkpoints_by_origin ON checkpoints (origin);
"""

# Lower subtrees are worked out from their entries when asked for, so most entries write nothing.
LOWEST_STORED: Final = 6
# More than one, because the newest may be ahead of the archive, or false.
_CHECKPOINTS_KEPT: Final = 32

_log: Final = structlog.get_logger()


class _Leaf(msgspec.Struct):
    hash: str


_LEAF: Final = msgspec.json.Decoder(_Leaf)
_NOTARISED: Final = msgspec.json.Decoder(Notarised)


class Trees:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._grown: dict[str, list[str]] = {}  # By account: hashes since its last stored subtree.

    def size(self, account: str) -> int:
        query = "SELECT max(seq) FROM entries WHERE account = ?"
        return self._db.execute(query, (account,)).fetchone()[0] or 0

    def leaves(self, account: str, start: int, count: int) -> list[bytes]:
        query = "SELECT line FROM entries WHERE account = ? AND seq > ? AND seq <= ? ORDER BY seq"
        lines = self._db.execute(query, (account, start, start + count))
        return [bytes.fromhex(_LEAF.decode(line).hash) for (line,) in lines]

    def subtrees(self, account: str) -> merkle.Subtrees:
        """Only for subtrees within `size`. It remembers them, so keep it for one request."""

        @cache
        def subtree(start: int, height: int) -> bytes:
            if height < LOWEST_STORED:
                return self._computed(account, start, height)
            return self._stored(account, start, height)

        return subtree

    def _computed(self, account: str, start: int, height: int) -> bytes:
        return merkle.subtrees_of(self.leaves(account, start, 1 << height))(0, height)

    def _stored(self, account: str, start: int, height: int) -> bytes:
        query = "SELECT root FROM subtrees WHERE account = ? AND height = ? AND start = ?"
        root: bytes = self._db.execute(query, (account, height, start)).fetchone()[0]
        return root

    def checkpoint(self, account: str, at_least: int = 1) -> Notarised | None:
        """The largest of the account's present origin that this tree bears out."""
        query = (
            "SELECT size, root, record FROM checkpoints JOIN tree_origins USING (origin) "
            "WHERE account = ? AND size BETWEEN ? AND ? ORDER BY size DESC, checkpoints.rowid DESC"
        )
        candidates = self._db.execute(query, (account, at_least, self.size(account))).fetchall()
        for size, root, record in candidates:
            notarised = _NOTARISED.decode(record)
            if root == merkle.root_of(self.subtrees(account), size) and _is_signed(notarised):
                return notarised
        return None

    def grow(self, entry: Entry) -> None:
        """Takes in an entry that has just been saved."""
        if origin := origin_begun_by(entry):
            self._db.execute("REPLACE INTO tree_origins VALUES (?, ?)", (entry.account, origin))
        account, size, height = entry.account, entry.seq, LOWEST_STORED
        self._grown.setdefault(account, []).append(entry.hash)
        while size % (1 << height) == 0:
            start = size - (1 << height)
            if height == LOWEST_STORED:
                grown = [*map(bytes.fromhex, self._grown.pop(account))]
                earlier = self.leaves(account, start, (1 << height) - len(grown))
                root = merkle.subtrees_of(earlier + grown)(0, height)
            else:
                root = merkle.node_hash(self._stored(account, start, height - 1), root)
            self._db.execute(
                "INSERT INTO subtrees VALUES (?, ?, ?, ?)", (account, height, start, root)
            )
            height += 1

    def save_checkpoints(self, records: Iterable[bytes]) -> None:
        origins = set()
        for record in records:
            try:
                claimed = Checkpoint.claimed_by(_NOTARISED.decode(record).checkpoint)
                self._db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", (*claimed, record))
            except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as cause:
                _log.error("the checkpoints topic holds something else", cause=str(cause))
            else:
                origins.add(claimed.origin)
        self._db.executemany(
            "DELETE FROM checkpoints WHERE rowid IN (SELECT rowid FROM checkpoints "
            "WHERE origin = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            [(origin, _CHECKPOINTS_KEPT) for origin in origins],
        )


def _is_signed(notarised: Notarised) -> bool:
    try:
        for key in notarised.keys:
            open_note(notarised.checkpoint, [VerifierKey.parse(key)])
    except BadNote:
        return False
    return bool(notarised.keys)
