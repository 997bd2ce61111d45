"""A shard's state in RocksDB: a cache of the journal that knows which entry it has reached."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final, Self

import msgspec
import structlog
from confluent_kafka import Message
from rocksdict import (
    BlockBasedOptions,
    Cache,
    DBCompressionType,
    Options,
    Rdict,
    WriteBatch,
    WriteOptions,
)

from paylatch_schemas.entry import Entry
from paylatch_streams.core.account import HEAD
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import STATE_VERSION, Change, encode_row
from paylatch_streams.kafka.cluster import offset_of
from paylatch_streams.kafka.reader import entries_in

_BOOKMARK: Final = b"bookmark"
_MEGABYTE: Final = 1 << 20

_log: Final = structlog.get_logger()


class StoreDamaged(Exception):
    """RocksDB failed. The store deletes itself on the way out, and is then rebuilt."""


class Bookmark(msgspec.Struct):
    """The last entry that the store holds, with its record's offset and headers."""

    offset: int
    hash: str
    headers: dict[str, bytes]
    version: int = -1

    @classmethod
    def at(cls, entry: Entry, record: Message) -> "Bookmark":
        headers = {k: v for k, v in dict(record.headers() or ()).items() if isinstance(v, bytes)}
        return cls(offset_of(record), entry.hash, headers)

    def matches(self, record: Message) -> bool:
        return b'"hash":"%s"' % self.hash.encode() in (record.value() or b"")


def _open(path: Path) -> Rdict:
    blocks = BlockBasedOptions()
    blocks.set_bloom_filter(10, False)  # Most lookups ask whether an intent ID is new, and it is.
    blocks.set_block_cache(Cache(8 * _MEGABYTE))
    options = Options(raw_mode=True)
    options.set_stats_dump_period_sec(0)  # Or its own log grows for as long as it is open.
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(8 * _MEGABYTE)
    options.set_memtable_prefix_bloom_ratio(0.1)
    options.set_memtable_whole_key_filtering(True)
    options.set_compression_type(DBCompressionType.lz4())
    # Levels in proportion to the small buffer. With the defaults, every few flushes rewrite the
    # whole store until it passes 256 MB.
    options.set_level_zero_file_num_compaction_trigger(8)
    options.set_max_bytes_for_level_base(24 * _MEGABYTE)
    options.set_max_bytes_for_level_multiplier(4)
    options.set_target_file_size_base(8 * _MEGABYTE)
    options.set_target_file_size_multiplier(2)
    options.set_keep_log_file_num(2)
    # Unless the column family is named, an existing store opens without its Bloom filter.
    return Rdict(str(path), options, column_families={"default": options})


def _key(table: str, account: str, key: str) -> bytes:
    return f"{table}\0{account}\0{key}".encode()


class Store:
    def __init__(self, path: Path) -> None:
        """Starts empty unless this version of the rows was saved there."""
        self._path = path
        self.bookmark: Bookmark | None = None
        # The journal is this store's log: after a crash it is read again from an older bookmark.
        self._unlogged = WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
        try:
            self._db = _open(path)
            if saved := self._db.get(_BOOKMARK):
                self.bookmark = msgspec.msgpack.decode(saved, type=Bookmark)
        except Exception as error:  # The library raises no narrower type.
            _log.warning("the local store cannot be opened; rebuilding it", cause=str(error))
        if self.bookmark is None or self.bookmark.version != STATE_VERSION:
            self.wipe()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._close()
        if isinstance(error, StoreDamaged):
            shutil.rmtree(self._path, ignore_errors=True)

    def _close(self) -> None:
        with suppress(Exception):  # What it fails to write is in the journal.
            self._db.close()

    def wipe(self) -> None:
        self._close()
        shutil.rmtree(self._path, ignore_errors=True)
        self._db = _open(self._path)
        self.bookmark = None

    def read(self, table: str, account: str, key: str) -> bytes | None:
        try:
            row: bytes | None = self._db.get(_key(table, account, key))
        except Exception as error:
            raise StoreDamaged(str(error)) from error
        return row

    def keys(self, table: str, account: str) -> Iterable[str]:
        return list(self._after(_key(table, account, "")))

    def accounts(self) -> Iterable[str]:
        return [rest.removesuffix("\0") for rest in self._after(f"{HEAD}\0".encode())]

    def _after(self, prefix: bytes) -> Iterator[str]:
        cursor = self._db.iter()
        try:
            cursor.seek(prefix)
            while cursor.valid() and (key := cursor.key()).startswith(prefix):
                yield key[len(prefix) :].decode()
                cursor.next()
            cursor.status()  # A damaged block would otherwise pass for the end.
        except Exception as error:
            raise StoreDamaged(str(error)) from error
        finally:
            del cursor  # Kept by a traceback, it would hold the store open.

    def save(self, changes: Iterable[Change], bookmark: Bookmark) -> None:
        """Atomic, so that the rows and the bookmark always agree."""
        batch = WriteBatch(raw_mode=True)
        for table, account, key, row in changes:
            if row is None:
                batch.delete(_key(table, account, key))
            else:
                batch.put(_key(table, account, key), encode_row(row))
        bookmark.version = STATE_VERSION
        batch.put(_BOOKMARK, encode_row(bookmark))
        try:
            self._db.write(batch, self._unlogged)
        except Exception as error:
            raise StoreDamaged(str(error)) from error
        self.bookmark = bookmark

    def follow(self, replica: Replica, records: Iterable[Message]) -> list[Change]:
        """Applies and saves the entries among these journal records."""
        last = None
        for last in entries_in(records):
            replica.apply(last[0])
        if last is None:
            return []
        changes = replica.take_changes()
        self.save(changes, Bookmark.at(*last))
        return changes
