"""The archive: all of the journal's history in SQLite, indexed for reading."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import msgspec

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.entry import Entry
from paylatch_schemas.events import PaymentProposed
from paylatch_schemas.record import sha256_hex
from paylatch_streams.archive import grants, payees, payments, rows, search, spending, trees
from paylatch_streams.archive.changes import store
from paylatch_streams.archive.errors import ReadingConnection
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.archive.revisions import Revisions
from paylatch_streams.core.tables import STATE_VERSION, Change
from paylatch_streams.following.follower import RecordMark
from paylatch_streams.kafka.cluster import Partition
from paylatch_streams.kafka.topics import Topic

# An entry names its payment by the seq of its proposal, which is not random as an ID is, or by 0.
_SCHEMA: Final = f"""
CREATE TABLE origin (origin TEXT NOT NULL);
CREATE TABLE offsets (topic TEXT, shard INT, next INT, last_value BLOB, PRIMARY KEY (topic, shard));
CREATE TABLE entries (
    account TEXT, seq INT, payment_seq INT, position INT, line BLOB, UNIQUE (account, seq)
);
CREATE INDEX entries_by_payment ON entries (account, payment_seq, seq);
CREATE TABLE attachments (key TEXT PRIMARY KEY, body BLOB);
{rows.SCHEMA}{payees.SCHEMA}{search.SCHEMA}
{payments.SCHEMA}{trees.SCHEMA}{grants.SCHEMA}{spending.SCHEMA}{store.SCHEMA}"""


_LAST_KEY: Final = "\U0010ffff"

# Two versions can share a folder, so that an upgrade builds beside the gateway that still runs.
# Every version deletes files that begin like this as it makes its own, and their text with them.
_STEM: Final = f"archive.sqlite-{sha256_hex(f'{STATE_VERSION} {_SCHEMA}'.encode())[:12]}"


def archive_in(folder: Path) -> Path:
    return folder / f"{_STEM}.sqlite"


def delete_other_versions(folder: Path) -> None:
    """No erasure would reach their text any more."""
    for file in folder.glob("archive[-.]*"):
        if not file.name.startswith(_STEM):
            file.unlink(missing_ok=True)


def prepare_archive(path: Path, journal: str) -> None:
    """Keeps an archive only if this version made it from this very journal."""
    origin = f"{journal}\n{STATE_VERSION}\n{_SCHEMA}"
    db = sqlite3.connect(path)
    try:
        if db.execute("SELECT origin FROM origin").fetchone() == (origin,):
            return
    except sqlite3.DatabaseError:
        pass  # New, or damaged.
    finally:
        db.close()
    delete_archive(path)
    db = sqlite3.connect(path)
    db.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")
    with db:
        db.execute("INSERT INTO origin VALUES (?)", (origin,))
    db.close()


def delete_archive(path: Path) -> None:
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()


class Archive:
    """One connection, for one thread."""

    def __init__(self, path: Path, on_damage: Callable[[], object] | None = None) -> None:
        """With `on_damage`, a read that fails raises Unavailable."""
        self.path = path
        if on_damage is None:
            self._db = sqlite3.connect(path, isolation_level=None)
        else:
            self._db = sqlite3.connect(path, isolation_level=None, factory=ReadingConnection)
            self._db.on_damage = on_damage
        self._db.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA secure_delete = ON;"
            "PRAGMA wal_autocheckpoint = 16000"
        )
        self._has_erased = False
        self._rows = rows.RowStore(self._db)
        self._revisions = Revisions(self._rows)
        self.payee_index = payees.PayeeIndex(self._db)
        self.payment_index = payments.PaymentIndex(self._db, self._rows)
        self.trees, self.grants = trees.Trees(self._db), grants.Grants(self._db)
        self.spending, self.changes = spending.Spending(self._db), store.Changes(self._db)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Reads inside it see one moment of the journal. Never await inside it."""
        self._db.execute("BEGIN")
        with self._db:
            yield
        if self._has_erased:
            self.clear_log()

    def clear_log(self) -> None:
        """The write-ahead log keeps erased text. If a reader is in the way, it is tried again."""
        (is_busy, *_) = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        self._has_erased = bool(is_busy)

    def _column(self, query: str, *arguments: object) -> list[str]:
        return [value for (value,) in self._db.execute(query, arguments)]

    def read(self, table: str, account: str, key: str) -> bytes | None:
        return self._rows.read(table, account, key)

    def keys(
        self, table: str, account: str, after: str = "", limit: int = -1, prefix: str = ""
    ) -> list[str]:
        start, end = max(after, prefix), prefix + _LAST_KEY
        return self._rows.keys(table, account, start, end, limit, backwards=False)

    def keys_backwards(
        self, table: str, account: str, before: str, limit: int, prefix: str
    ) -> list[str]:
        end = min(before or prefix + _LAST_KEY, prefix + _LAST_KEY)
        return self._rows.keys(table, account, prefix, end, limit, backwards=True)

    def accounts(self) -> list[str]:
        return self._rows.accounts()

    def heads(self) -> dict[str, int]:
        """Each account's last seq."""
        return {account: self.trees.size(account) for account in self.accounts()}

    def offsets(self) -> dict[Partition, int]:
        rows = self._db.execute("SELECT topic, shard, next FROM offsets")
        return {(Topic(topic), shard): offset for topic, shard, offset in rows}

    def last_records(self) -> dict[Partition, RecordMark]:
        """The last record that each shard's journal gave."""
        query = "SELECT shard, next - 1, last_value FROM offsets WHERE topic = ?"
        rows = self._db.execute(query, (Topic.JOURNAL,))
        return {
            (Topic.JOURNAL, shard): RecordMark(offset, sha256_hex(value or b""))
            for shard, offset, value in rows
        }

    def last_lines(self) -> dict[int, bytes]:
        """By shard."""
        query = "SELECT shard, last_value FROM offsets WHERE topic = ? AND last_value IS NOT NULL"
        return dict(self._db.execute(query, (Topic.JOURNAL,)))

    def seq_before(self, account: str, position: int) -> int:
        query = (
            "SELECT seq FROM entries WHERE account = ? AND position < ? ORDER BY seq DESC LIMIT 1"
        )
        found: tuple[int] | None = self._db.execute(query, (account, position)).fetchone()
        return found[0] if found else 0

    def lines(self, account: str, after_seq: int, last_seq: int, limit: int) -> list[bytes]:
        query = (
            "SELECT line FROM entries WHERE account = ? AND seq > ? AND seq <= ? "
            "ORDER BY seq LIMIT ?"
        )
        return [line for (line,) in self._db.execute(query, (account, after_seq, last_seq, limit))]

    def lines_of_payment(self, account: str, intent_id: str) -> list[bytes]:
        query = (
            "SELECT line FROM entries INDEXED BY entries_by_payment "
            "WHERE account = ? AND payment_seq = ? ORDER BY seq"
        )
        payment_seq = self._rows.seq_of_payment(account, intent_id)
        return [line for (line,) in self._db.execute(query, (account, payment_seq))]

    def has_attachment(self, account: str, digest: str) -> bool:
        """Whether it has arrived, even if it was erased since."""
        return bool(
            self._column("SELECT key FROM attachments WHERE key = ?", f"{account}/{digest}")
        )

    def attachment(self, account: str, digest: str) -> Attachment | None:
        """The text, unless it is erased or is not what the entry's digest promises."""
        query = "SELECT body FROM attachments WHERE key = ? AND body IS NOT NULL"
        for body in self._column(query, f"{account}/{digest}"):
            try:
                attachment = msgspec.json.decode(body, type=Attachment)
            except (msgspec.DecodeError, UnicodeError):
                return None
            return attachment if attachment.digest == digest else None
        return None

    def payments(
        self, account: str, wanted: PaymentFilter, before_seq: int | None, limit: int
    ) -> list[str]:
        return self.payment_index.newest(account, wanted, before_seq, limit)

    def cases(self, account: str, after: tuple[int, int], limit: int) -> list[str]:
        return self.payment_index.cases(account, after, limit)

    def save_offset(self, partition: Partition, offset: int, last_value: bytes | None) -> None:
        self._db.execute(
            "REPLACE INTO offsets VALUES (?, ?, ?, ?)", (*partition, offset, last_value)
        )

    def save_attachments(self, attachments: Iterable[tuple[str, bytes | None]]) -> None:
        """A body of None erases for good, even if the text arrives later from the topic."""
        for key, body in attachments:
            action = "REPLACE" if body is None else "INSERT OR IGNORE"
            self._db.execute(f"{action} INTO attachments VALUES (?, ?)", (key, body))
            self._has_erased |= body is None

    def erase_all_text(self) -> None:
        self._db.execute("DELETE FROM attachments")
        self._has_erased = True

    def unerased(self, account: str, limit: int) -> list[str]:
        """The digests of the account's attachments that still have their text, in order."""
        query = (
            "SELECT key FROM attachments WHERE key > ? AND key < ? AND body IS NOT NULL "
            "ORDER BY key LIMIT ?"
        )
        keys = self._column(query, f"{account}/", f"{account}/~", limit)
        return [key.rpartition("/")[2] for key in keys]

    def save_entries(self, entries: list[tuple[Entry, int, bytes]], changes: list[Change]) -> None:
        """Each entry comes with its offset and its line. `changes` are what applying them gave."""
        proposed = {
            (entry.account, event.intent_id)
            for entry, _, _ in entries
            for event in entry.events
            if type(event) is PaymentProposed
        }
        revisions = self._revisions.of(changes, proposed)
        self._rows.save(changes)
        seqs = {(account, each.intent_id): each.seq for account, each, _, _ in revisions}

        def payment_seq(account: str, intent_id: str | None) -> int | None:
            if intent_id is None:
                return 0
            return seqs.get((account, intent_id)) or self._rows.seq_of_payment(account, intent_id)

        self._db.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?)",
            [
                (entry.account, entry.seq, payment_seq(entry.account, entry.intent_id), at, line)
                for entry, at, line in entries
            ],
        )
        for entry, _, _ in entries:
            self.trees.grow(entry)
            self.grants.note(entry)
            if erased := entry.erases:
                self.save_attachments((key, None) for key in erased)
        self.spending.add(revisions)
        self.payee_index.save(changes)
        self.payment_index.save(revisions)
