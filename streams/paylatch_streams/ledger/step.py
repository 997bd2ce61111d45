"""One step of a shard: decide, commit, only then reply, and now and then save.

It does no I/O of its own, so the ledger and the simulator run the very same step.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple, Protocol

from paylatch_schemas.commands import AttestJournal, Ping, Request, RequestWork
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.core.engine.shard import Sealed, Shard
from paylatch_streams.core.tables import Change
from paylatch_streams.kafka.topics import AGENTS_LANES, Lane, Topic

_MOST_UNSAVED: Final = 8000  # Entries. The shard stands still while their rows are saved.
_IDLE: Final = frozenset({Ping, RequestWork, AttestJournal})


class Cadence(NamedTuple):
    save_every_ms: int = 5000
    commit_idle_after_ms: int = 900_000  # So that a restart has few idle requests to read again.


class Host(Protocol):
    """The I/O around a step. If a method raises, drop the step and its shard, and restore."""

    def may_send(self, now_ms: int) -> bool: ...

    def note_crash(self, lane: Lane, request: Request, error: Exception) -> None: ...

    def append(self, entries: list[Sealed]) -> None:
        """Adds them to the open transaction, each with how far the lanes have been read."""

    def queue_reply(self, lane: Lane, request: Request, reply: Reply) -> None:
        """Must copy or encode the reply at once, since it shares state with the shard."""

    def needs_commit(self) -> bool:
        """Whether the host has something of its own to write. Asked once in each step."""

    def commit(self, entries: list[Sealed]) -> None:
        """Raises if another ledger has taken the shard, even when there are no entries."""

    def send_replies(self) -> None: ...

    def save(self, changes: list[Change]) -> None:
        """Caches the rows, as of the last entry that was committed."""


class Step:
    def __init__(self, shard: Shard, host: Host, now_ms: int, cadence: Cadence) -> None:
        self._shard, self._host, self._cadence = shard, host, cadence
        self._uncommitted: list[Sealed] = []
        self._must_commit = False
        self._committed_at_ms, self._unsaved, self._save_due_ms = now_ms, 0, 0

    def run(self, batch: Iterable[tuple[Lane, Request]], now_ms: int) -> None:
        """The host counts a request as read when `batch` yields it, and no sooner."""
        shard, host = self._shard, self._host

        # 1. Decide. Every entry carries the lanes' positions as of its own cause.
        self._append_entries()
        for lane, request in batch:
            self._handle(lane, request, now_ms)
            self._append_entries()
        shard.fire_timers(now_ms)
        for request, reply in shard.hand_out_work(now_ms, may_send=host.may_send(now_ms)):
            host.queue_reply(Topic.FROM_SETTLER, request, reply)
        self._append_entries()

        # 2. Commit.
        if host.needs_commit() or self._uncommitted or self._must_commit:
            self._commit(now_ms)

        # 3. Reply. A permit that is lost here is never issued again: it becomes `unknown`.
        host.send_replies()

        # 4. Save the cache, now and then: a payment's rows change several times in a moment.
        if self._unsaved and (now_ms >= self._save_due_ms or self._unsaved >= _MOST_UNSAVED):
            self.save()
            self._save_due_ms = now_ms + self._cadence.save_every_ms

    def save(self) -> None:
        """Call it only between steps, when all that the rows show is committed."""
        if self._unsaved:
            self._host.save(self._shard.replica.take_changes())
            self._unsaved = 0

    def _handle(self, lane: Lane, request: Request, now_ms: int) -> None:
        try:
            reply = self._shard.handle(request, now_ms, is_proposal=lane in AGENTS_LANES)
        except Exception as error:
            self._host.note_crash(lane, request, error)
            raise  # The state may be half changed.
        if type(request.command) not in _IDLE:
            self._must_commit = True  # A replaced ledger must not even refuse from stale state.
        elif now_ms - self._committed_at_ms > self._cadence.commit_idle_after_ms:
            self._must_commit = True
        if reply is not None:
            self._host.queue_reply(lane, request, reply)

    def _append_entries(self) -> None:
        if entries := self._shard.take_entries():
            self._uncommitted += entries
            self._host.append(entries)

    def _commit(self, now_ms: int) -> None:
        self._host.commit(self._uncommitted)
        self._unsaved += len(self._uncommitted)
        self._uncommitted, self._must_commit, self._committed_at_ms = [], False, now_ms
