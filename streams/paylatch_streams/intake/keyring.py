"""Every signing key that the journal has seen. Whether one is still live is for the ledger."""

import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Final

import msgspec
import structlog
from confluent_kafka import Message

from paylatch_common.closeable import Closeable
from paylatch_schemas.events import CredentialIssued, snake_case
from paylatch_schemas.identifiers import shard_of_account
from paylatch_streams.following.follower import Follower, Outdated, RecordMark
from paylatch_streams.following.pace import Pace
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Stopped, entries_in
from paylatch_streams.kafka.topics import Topic

KeyName = tuple[str, str]  # An account and one of its credentials.

_BATCH: Final = 10_000
_SAVE_EVERY_S: Final = 30.0
# Searching the bytes spares parsing the many entries that are about something else.
_ISSUED: Final = f'"{snake_case(CredentialIssued.__name__)}"'.encode()

_log: Final = structlog.get_logger()


class _Cache(msgspec.Struct):
    last: RecordMark | None = None
    keys: dict[KeyName, str] = {}


class _ShardKeys(Closeable):
    """Opening it reads the journal on from where its file left off."""

    def __init__(self, cluster: Cluster, shard: int, file: Path, stop: threading.Event) -> None:
        self._cluster, self._partition = cluster, (Topic.JOURNAL, shard)
        self._file, self._stop = file, stop
        self._saves = Pace(_SAVE_EVERY_S)
        saved = _Cache()
        with suppress(OSError, msgspec.DecodeError, UnicodeError):
            saved = msgspec.msgpack.decode(file.read_bytes(), type=_Cache)
        try:
            self._resume(saved)
        except Outdated as cause:
            _log.warning("the saved keys are outdated; reading them again", cause=str(cause))
            self._resume(_Cache())
        self._save()

    def _resume(self, cache: _Cache) -> None:
        self.keys = cache.keys
        self._unsaved: Message | None = None
        with ExitStack() as opened:
            last = {self._partition: cache.last}
            self._journal = opened.enter_context(Follower(self._cluster, last, unhurried=True))
            for records in self._journal.catch_up(self._stop, _BATCH):
                self._note_keys(records)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()
        self._save()

    def read_to_end(self) -> None:
        end = self._cluster.end_offset(*self._partition)
        while self._journal.positions[self._partition] < end:
            if self._stop.is_set():
                raise Stopped
            self._note_keys(self._journal.read(0.1, _BATCH))

    def follow(self) -> bool:
        """Whether the journal had grown."""
        self._note_keys(records := self._journal.read(0, _BATCH))
        if self._saves.take():
            self._save()
        return bool(records)

    def _note_keys(self, records: list[Message]) -> None:
        for entry, _ in entries_in([each for each in records if _ISSUED in (each.value() or b"")]):
            for event in entry.events:
                if isinstance(event, CredentialIssued) and event.public_key is not None:
                    self.keys.setdefault((entry.account, event.credential), event.public_key)
        if records:
            self._unsaved = records[-1]

    def _save(self) -> None:
        if self._unsaved is None:
            return
        cache, self._unsaved = _Cache(RecordMark.at(self._unsaved), self.keys), None
        try:
            draft = self._file.with_suffix(".new")
            draft.write_bytes(msgspec.msgpack.encode(cache))
            draft.replace(self._file)
        except OSError as error:
            _log.warning("the keys cannot be saved, so the next start is slower", cause=str(error))


class Keyring(Closeable):
    def __init__(self, cluster: Cluster, folder: Path, stop: threading.Event) -> None:
        with ExitStack() as opened:
            self._shards = [
                opened.enter_context(_ShardKeys(cluster, n, folder / f"keys-{n}.msgpack", stop))
                for n in range(cluster.shards)
            ]
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def public_key(self, name: KeyName) -> str | None:
        return self._shard_of(name[0]).keys.get(name)

    def look_for(self, names: Iterable[KeyName]) -> None:
        """Afterwards, a name that is still unknown was not in the journal when this was called."""
        for shard in {self._shard_of(name[0]) for name in names if self.public_key(name) is None}:
            shard.read_to_end()

    def follow(self) -> bool:
        """Whether the journal had grown."""
        return sum(shard.follow() for shard in self._shards) > 0

    def _shard_of(self, account: str) -> _ShardKeys:
        return self._shards[shard_of_account(account, len(self._shards))]
