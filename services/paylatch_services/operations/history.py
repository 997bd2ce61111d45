"""This gateway's view of the journal, and the promises that it keeps about freshness.

A read never shows less than the gateway has already answered, and nothing is called missing
before the archive has caught up with the journal.
"""

import asyncio
import sqlite3
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple, TypeVar

import msgspec
import structlog
from confluent_kafka import KafkaException

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.checkpoints import Notarised
from paylatch_schemas.identifiers import account_tag, shard_of_account
from paylatch_services.operations.background import in_background
from paylatch_services.operations.memory import Memory
from paylatch_streams import metrics, stalls
from paylatch_streams.archive.archivist import Archivist, Fault, Progress
from paylatch_streams.archive.database import Archive, delete_other_versions
from paylatch_streams.archive.errors import is_damage
from paylatch_streams.archive.process import keep_archive
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Cluster, Partition, Unavailable
from paylatch_streams.kafka.topics import Topic

T = TypeVar("T")

TIMEOUT_S: Final = 3.0
_PROMPT_S: Final = 0.25
_NOTARY_TIMEOUT_S: Final = 5.0

_log: Final = structlog.get_logger()


class Arrival(NamedTuple):
    """When a request came, and how much of its account the gateway then knew."""

    at: float
    known_seq: int


class History:
    def __init__(self, cluster: Cluster, path: Path, memory: Memory) -> None:
        self._cluster, self._path, self.memory = cluster, path, memory
        self._is_closing = False
        self.is_read = asyncio.Event()  # It hurries the archivist.
        self._watchers: defaultdict[Hashable, set[asyncio.Event]] = defaultdict(set)
        self.open()

    def open(self) -> None:
        """The archive counts as empty until the archivist has checked it and reported on it."""
        self.archive = Archive(self._path, on_damage=partial(self._give_up, "damaged"))
        self._inode = self._path.stat().st_ino
        self._share_built: float | None = None
        self.fault = asyncio.Future[Fault]()  # Set once the archive has to be built anew.
        self._account_of_tag: dict[str, str] = {}
        self._archived: dict[str, int] = {}
        self._answered: dict[str, int] = {}
        self._positions: dict[Partition, int] = {}
        self._caught_up_once: set[int] = set()
        self._broken_shards: set[int] = set()

    def _give_up(self, fault: Fault) -> None:
        if not self.fault.done():
            self.fault.set_result(fault)

    def _is_replaced(self) -> bool:
        """A builder that found the archive damaged may have begun another since it was opened."""
        return not self._path.exists() or self._path.stat().st_ino != self._inode

    def is_current(self, shard: int) -> bool:
        """False while the archive is being built, or cannot be trusted."""
        is_sound = shard not in self._broken_shards and not self.fault.done()
        return is_sound and shard in self._caught_up_once

    def account(self, account_id: str) -> Account:
        """The account as archived. It reads lazily, so keep it only within one transaction."""
        return Account(self._cluster.ledger_id, account_id, self.archive)

    def account_with_tag(self, tag: str) -> str | None:
        return self._account_of_tag.get(tag)

    def shard_of(self, account_id: str) -> int:
        return shard_of_account(account_id, self._cluster.shards)

    def note_answered(self, account_id: str, seq: int) -> None:
        if seq > self._answered.get(account_id, 0):
            self._answered[account_id] = seq

    def known_seq(self, account_id: str) -> int:
        return max(self._answered.get(account_id, 0), self._archived.get(account_id, 0))

    async def settle(self, account_id: str) -> None:
        """Waits until the archive shows all that has been answered about the account."""
        shard = self.shard_of(account_id)
        if not self.is_current(shard):
            await self.catch_up(shard)
        floor = self._answered.get(account_id, 0)
        if not await self.until(account_id, lambda: self._archived.get(account_id, 0) >= floor):
            raise Unavailable("its view of the journal is behind")

    def arrival(self, account_id: str | None) -> Arrival:
        return Arrival(time.monotonic(), self.known_seq(account_id or ""))

    async def seq_at(self, account_id: str, arrival: Arrival) -> int | None:
        """The account's `seq` when a request came, or None if it is too late to tell.

        Never a later one: a pause that overtakes a slow resume must count as unseen by it.
        """
        end, learned_at = await self.catch_up(self.shard_of(account_id))
        if learned_at - arrival.at > _PROMPT_S:
            return None
        return max(arrival.known_seq, self.archive.seq_before(account_id, end))

    async def catch_up(self, shard: int, topic: Topic = Topic.JOURNAL) -> tuple[int, float]:
        """Waits for all that is committed by now. Gives the end offset, and when it was known."""
        try:
            async with asyncio.timeout(TIMEOUT_S):
                shared = asyncio.wrap_future(self._cluster.ask_end_offset(topic, shard))
                end, learned_at = await asyncio.shield(shared), time.monotonic()
                await self.until(None, lambda: self.position((topic, shard)) >= end, None)
        except (TimeoutError, KafkaException):
            if (share := self._share_built) is not None and share < 1:
                raise Unavailable(
                    f"it is building its archive, and {int(share * 100)}% is done"
                ) from None
            raise Unavailable("it cannot catch up with the journal") from None
        if shard in self._broken_shards:
            raise Unavailable("this part of the journal cannot be read; see the gateway's log")
        if self.fault.done() or self.position((topic, shard)) < end:
            raise Unavailable("it is building its archive anew")
        if topic is Topic.JOURNAL:
            self._caught_up_once.add(shard)
        return end, learned_at

    async def read(self, account_id: str, look: Callable[[Account], T]) -> T:
        """Runs `look` on one moment of the account; again after catching up, if it refuses."""
        await self.settle(account_id)
        try:
            return self.peek(account_id, look)
        except Refusal:
            await self.catch_up(self.shard_of(account_id))
            return self.peek(account_id, look)

    def peek(self, account_id: str, look: Callable[[Account], T]) -> T:
        try:
            with self.archive.transaction():
                account = self.account(account_id)
                self.note_answered(account_id, account.head.seq)
                return look(account)
        except msgspec.DecodeError:
            self._give_up("damaged")
            raise Unavailable("its archive is damaged, and is being built anew") from None

    async def attachment(self, account_id: str, digest: str | None) -> Attachment | None:
        if digest is None:
            return None
        if not self.archive.has_attachment(account_id, digest):
            await self.catch_up(self.shard_of(account_id), Topic.ATTACHMENTS)
        return self.archive.attachment(account_id, digest)

    async def checkpoint(self, account_id: str, seq: int) -> Notarised | None:
        """One that covers entry `seq`, if the notary signs it soon."""

        def covering() -> Notarised | None:
            return self.archive.trees.checkpoint(account_id, seq)

        await self.until(None, lambda: covering() is not None, _NOTARY_TIMEOUT_S)
        return covering()

    async def until(
        self, subject: Hashable, is_so: Callable[[], bool], timeout_s: float | None = TIMEOUT_S
    ) -> bool:
        """Waits for a condition on an account, an (account, intent ID), or None for anything."""
        self.is_read.set()
        if is_so():
            return True
        if isinstance(subject, tuple):  # An equal ID in another account only has it look again.
            _, subject = subject
        changed = asyncio.Event()
        self._watchers[subject].add(changed)
        try:
            async with asyncio.timeout(timeout_s):
                while not is_so():
                    changed.clear()
                    await changed.wait()
        except TimeoutError:
            return False
        finally:
            self._watchers[subject].discard(changed)
            if not self._watchers[subject]:
                del self._watchers[subject]
        return True

    async def long_poll(
        self, subject: Hashable, is_so: Callable[[], bool], timeout_s: float
    ) -> None:
        """Like `until`, for a wait that a client chose, and that may therefore end early."""
        await self.until(subject, lambda: self._is_closing or is_so(), timeout_s)

    def end_long_polls(self) -> None:
        self._is_closing = True
        for watchers in self._watchers.values():
            for changed in watchers:
                changed.set()

    def position(self, partition: Partition) -> int:
        return self._positions.get(partition, 0)

    def advance(self, progress: Progress) -> None:
        if progress.fault is not None:
            self._give_up(progress.fault)
        for stall in progress.stalls:
            stalls.waiting(stall.what, stall.cause, stall.seconds)
        if progress.share is not None:
            self._share_built = progress.share
        if not progress.positions:
            return
        if not self._positions and self._is_replaced():
            self._give_up("damaged")
        self._positions, self._broken_shards = dict(progress.positions), progress.broken_shards
        self.memory.advance(progress.marks)
        for shard in self._broken_shards:
            metrics.SHARD_BROKEN.labels("gateway", shard).set(1)
        for account_id in progress.heads.keys() - self._archived.keys():
            self._account_of_tag[account_tag(account_id)] = account_id
        self._archived |= progress.heads
        if self._watchers:
            self.is_read.set()
        for subject in self._watchers.keys() & {None, *progress.heads, *progress.intent_ids}:
            for changed in self._watchers[subject]:
                changed.set()


@asynccontextmanager
async def following(cluster: Cluster, folder: Path) -> AsyncIterator[History]:
    archivist = Archivist(cluster, folder)
    delete_other_versions(folder)
    archivist.prepare()
    history = History(cluster, archivist.path, Memory(cluster, folder))
    with ExitStack() as shown:
        for shard in range(cluster.shards):
            position = partial(history.position, (Topic.JOURNAL, shard))
            shown.callback(metrics.show_lag(Topic.JOURNAL, shard, cluster.ask_end_offset, position))
        try:
            async with in_background(_keep_sound(history, archivist, cluster)):
                yield history
        finally:
            history.archive.close()


async def _keep_sound(history: History, archivist: Archivist, cluster: Cluster) -> None:
    while True:
        keeping = keep_archive(
            cluster.settings, archivist.path.parent, history.advance, history.is_read
        )
        async with in_background(keeping):
            fault = await history.fault
        _log.error("building the archive anew", cause=f"it is {fault}")
        history.archive.close()
        history.memory.doubt()
        while history.fault.done():
            try:
                archivist.prepare(fault)
                history.open()
            except (OSError, sqlite3.Error) as error:
                stalls.waiting("archiving", f"no new archive can be made: {error}")
                fault = "damaged" if is_damage(error) else fault
                await asyncio.sleep(1)
