"""The real shard and its real step, in a stand-in for the ledger process and for Kafka.

It can die at each point where the step does I/O. The order of those points is the step's own.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Final, NamedTuple

from paylatch_schemas.commands import Request
from paylatch_schemas.entry import Entry, unseal
from paylatch_schemas.settling import Job
from paylatch_services.proving.simulator.model import Model
from paylatch_services.proving.simulator.stage import MINUTE, SECOND, Stage
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.core.engine.shard import Sealed, Shard
from paylatch_streams.core.tables import Change, MemoryRows
from paylatch_streams.kafka.topics import Lane, Topic
from paylatch_streams.ledger.step import Cadence, Step

LEDGER_ID: Final = "simulated"
CONTROLS: Final = Topic.CONTROLS
PROPOSALS: Final = Topic.PROPOSALS

_CRASH_ODDS: Final = 0.002  # At each point of each commit, and before each save.
_MOST_STEPS_AT_ONE_TIME: Final = 50
_CADENCE: Final = Cadence(SECOND, MINUTE)  # Brisker than a real ledger's, so more crashes meet it.


class Heard(NamedTuple):
    """A reply as its caller gets it. Unlike a `Reply`, it shares nothing with the shard."""

    seq: int
    appended: bool
    refusal: str | None
    status: str | None
    jobs: tuple[Job, ...]

    @classmethod
    def of(cls, reply: Reply) -> "Heard":
        refusal = reply.refused.code if reply.refused else None
        status = reply.snapshot.payment.status.value if reply.snapshot else None
        return cls(reply.seq, reply.appended, refusal, status, reply.jobs)


Listener = Callable[[Heard], None]
_Offsets = dict[Lane, int]


class _Crash(Exception):
    """Ends the simulated process in the middle of a step."""


class ComparableRows(MemoryRows):
    def same_as(self, other: "ComparableRows") -> bool:
        return self._accounts == other._accounts


def replay(lines: Iterable[bytes], rows: ComparableRows) -> ComparableRows:
    replica = Replica(LEDGER_ID, rows)
    for line in lines:
        replica.apply(unseal(line))
    rows.save(replica.take_changes())
    return rows


class Ledger:
    """The step's `Host`."""

    def __init__(self, stage: Stage, model: Model) -> None:
        self.journal: list[bytes] = []
        self.rows = ComparableRows()
        self.on_commit: list[Callable[[], None]] = []
        self.on_entry: list[Callable[[Entry], None]] = []
        self.stage = stage
        self._model = model
        self._lanes: dict[Lane, list[Request]] = {CONTROLS: [], PROPOSALS: []}
        self._listeners: dict[str, Listener] = {}
        self._committed_offsets: _Offsets = dict.fromkeys(self._lanes, 0)
        self._entries_saved = 0
        self._wakes_ms: set[int] = set()
        self._last_step_ms = self._steps_at_this_time = 0
        self._start()

    def _start(self) -> None:
        """Sets up all that a crash loses."""
        self._shard = Shard(Replica(LEDGER_ID, self.rows))
        self._step = Step(self._shard, self, self.stage.now_ms, _CADENCE)
        self._offsets = dict(self._committed_offsets)
        self._transaction: list[tuple[Sealed, _Offsets]] = []
        self._replies: list[tuple[Request, Heard]] = []
        self._is_up = True

    def ask(self, lane: Lane, request: Request, listener: Listener | None = None) -> None:
        """The listener may hear the answer once, many times or never."""
        if listener is not None:
            self._listeners[request.id] = listener
        self.stage.post(self._arrive, lane, request)

    def view(self, account_id: str) -> Account | None:
        """The committed state, as a gateway would read it. None while the ledger is down."""
        return self._shard.replica.account(account_id) if self._is_up else None

    def stop(self) -> None:
        """Saves what is unsaved, as a ledger does when it gives up its shard."""
        self._step.save()

    def _arrive(self, lane: Lane, request: Request) -> None:
        self._lanes[lane].append(request)
        self._wake_at(self.stage.now_ms + 5)  # Whatever else arrives by then joins the batch.

    def _wake_at(self, time_ms: int) -> None:
        if not self._wakes_ms or time_ms < min(self._wakes_ms):
            self._wakes_ms.add(time_ms)
            self.stage.after(time_ms - self.stage.now_ms, self._wake)

    def _wake(self) -> None:
        now_ms = self.stage.now_ms
        self._wakes_ms.discard(now_ms)
        if not self._is_up:
            return
        self._check_not_spinning(now_ms)
        try:
            self._step.run(self._unread(), now_ms)
        except _Crash:
            self._go_down()
            return
        self._model.check_nothing_is_stuck(now_ms)
        if (wake_ms := self._shard.next_wake_ms()) is not None:
            self._wake_at(max(wake_ms, now_ms))

    def _unread(self) -> Iterator[tuple[Lane, Request]]:
        for lane, requests in self._lanes.items():
            for request in requests[self._offsets[lane] :]:
                self._offsets[lane] += 1
                yield lane, request

    def may_send(self, now_ms: int) -> bool:
        return True

    def note_crash(self, lane: Lane, request: Request, error: Exception) -> None:
        """The error ends the run, which reports it with its seed."""

    def append(self, entries: list[Sealed]) -> None:
        self._transaction += ((sealed, dict(self._offsets)) for sealed in entries)

    def queue_reply(self, lane: Lane, request: Request, reply: Reply) -> None:
        self._replies.append((request, Heard.of(reply)))

    def needs_commit(self) -> bool:
        return False

    def commit(self, entries: list[Sealed]) -> None:
        self._may_crash("before_commit")
        if len(entries) > 1 and self.stage.strikes("ledger.crash_mid_commit", _CRASH_ODDS):
            # The next ledger commits as much of an open transaction as had reached Kafka.
            self._write(self._transaction[: self.stage.between(1, len(entries) - 1)])
            raise _Crash
        self._write(self._transaction)
        self._transaction, self._committed_offsets = [], dict(self._offsets)
        self._may_crash("before_replying")

    def send_replies(self) -> None:
        for request, heard in self._replies:
            self._model.see_reply(
                request, heard.seq, heard.appended, heard.refusal, heard.jobs, self.stage.now_ms
            )
            if listener := self._listeners.get(request.id):
                self.stage.post(listener, heard)
        self._replies.clear()

    def save(self, changes: list[Change]) -> None:
        self._may_crash("before_saving")
        self.rows.save(changes)
        self._entries_saved = len(self.journal)

    def _write(self, entries: list[tuple[Sealed, _Offsets]]) -> None:
        for sealed, offsets in entries:
            self.journal.append(sealed.line)
            self._committed_offsets = offsets
            self._model.see_entry(sealed.entry, sealed.line, self.stage.now_ms)
            for read in self.on_entry:
                read(sealed.entry)
        if entries:
            for notify in self.on_commit:
                notify()

    def _may_crash(self, point: str) -> None:
        if self.stage.strikes(f"ledger.crash_{point}", _CRASH_ODDS):
            raise _Crash

    def _go_down(self) -> None:
        self._is_up = False
        is_outage = self.stage.strikes("ledger.outage", 0.1)
        down_ms = (MINUTE, 3 * MINUTE) if is_outage else (100, 15 * SECOND)
        self.stage.after(self.stage.between(*down_ms), self._restart)

    def _restart(self) -> None:
        self._model.see_restart(self.stage.now_ms)
        if self.stage.strikes("ledger.rows_lost", 0.05):
            self.rows, self._entries_saved = ComparableRows(), 0
        replay(self.journal[self._entries_saved :], self.rows)
        self._entries_saved = len(self.journal)
        self._start()
        self._wake()

    def _check_not_spinning(self, now_ms: int) -> None:
        same_time = now_ms == self._last_step_ms
        self._steps_at_this_time = self._steps_at_this_time + 1 if same_time else 0
        self._last_step_ms = now_ms
        if self._steps_at_this_time > _MOST_STEPS_AT_ONE_TIME:
            raise RuntimeError("the shard keeps asking to be woken at once")
