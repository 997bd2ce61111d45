"""Runs one shard's steps, as their host: Kafka, the store, the clock and the witnesses."""

import threading
from collections.abc import Iterable, Iterator
from typing import Final

import msgspec
import structlog
from confluent_kafka import KafkaException, Message, Producer

from paylatch_schemas.commands import AttestJournal, JournalMark, Ping, Request, RequestWork
from paylatch_schemas.identifiers import shard_of_tag
from paylatch_streams import stalls
from paylatch_streams.core.engine.replies import Refused, Reply
from paylatch_streams.core.engine.shard import Sealed, Shard, tag_of_request
from paylatch_streams.core.tables import Change
from paylatch_streams.following.store import Bookmark, Store, StoreDamaged
from paylatch_streams.kafka.client import CALL_KEY, reply_key, reply_partition
from paylatch_streams.kafka.cluster import Cluster, offset_of
from paylatch_streams.kafka.topics import LANES, Lane, Topic
from paylatch_streams.ledger.clock import TOLERANCE_MS, Clock
from paylatch_streams.ledger.compaction import CompactionTimer
from paylatch_streams.ledger.lanes import Lanes
from paylatch_streams.ledger.meter import Meter
from paylatch_streams.ledger.positions import Positions
from paylatch_streams.ledger.step import Cadence, Step
from paylatch_streams.ledger.witnesses import Witnesses
from paylatch_streams.ledger.writer import Writer

MAX_REQUEST_BYTES: Final = 256 * 1024
_MAX_CONTROL_BYTES: Final = 800 * 1024  # The largest policy. Its entry must fit in a megabyte.

_IDLE_WAIT_MS: Final = 500
_REQUEST: Final = msgspec.json.Decoder(Request)
_ENCODE: Final = msgspec.msgpack.Encoder().encode

_log: Final = structlog.get_logger()

_Reply = tuple[int, bytes, bytes]  # After its partition and its key.
# Why handling a record crashed, by lane and offset. It outlives the runner that crashed.
Crashes = dict[tuple[Lane, int], str]


class Runner:
    def __init__(
        self,
        cluster: Cluster,
        number: int,
        shard: Shard,
        store: Store,
        writer: Writer,
        positions: Positions,
        clock: Clock,
        crashes: Crashes,
    ) -> None:
        self._cluster = cluster
        self._number = number
        self._shard = shard
        self._store = store
        self._writer = writer
        self._positions = positions
        self._clock = clock
        self._crashes = crashes
        self._replier: Producer = cluster.producer(
            {"message.timeout.ms": 5000, "linger.ms": 1, "delivery.report.only.error": True}
        )
        self._replies: list[_Reply] = []
        self._meter = Meter(number, shard.replica, is_on=cluster.settings.metrics_port is not None)
        self._bookmark: Bookmark | None = None  # At the last entry that this runner committed.
        self._is_asking = False  # Whether this step's commit asks the witnesses to attest.
        self._was_behind = False
        self._witnesses = Witnesses(cluster, number)
        self._doubt: str | None = None  # Why the journal is not yet known to be whole.
        self._losses: list[tuple[str, JournalMark | None]] = []  # With who remembered each.
        self._compaction = CompactionTimer(cluster, number)

    def run(self, revoked: threading.Event) -> None:
        for mark in self._witnesses.marks:
            if self._shard.hold_if_lost(mark, self._clock.now_ms()):
                self._losses.append(("this ledger", mark))
        step = Step(self._shard, self, self._clock.now_ms(), Cadence())
        with (
            Lanes(self._cluster, self._number, self._positions.offsets) as lanes,
            self._meter.showing(),
        ):
            self._lanes = lanes
            while not revoked.is_set() and not self._writer.is_suspect:
                self._check_witnesses()
                lanes.takes_proposals = self._doubt is None
                lanes.wait(self._wait_s())
                step.run(self._requests_in(lanes.batch()), self._clock.now_ms())
                self._call_settlers()
                self._meter.count_a_little(self._shard.latest_ms)
        step.save()
        self._replier.flush(1)

    def _check_witnesses(self) -> None:
        self._doubt = self._witnesses.obstacle()
        self._shard.may_have_lost_tail = self._doubt is not None
        if self._doubt is None:
            self._witnesses.note_whole(self._shard.replica)

    def _wait_s(self) -> float:
        now_ms = max(self._clock.now_ms(), self._shard.latest_ms)
        times_ms = (self._shard.next_wake_ms(), self._shard.next_call_ms(), now_ms + _IDLE_WAIT_MS)
        return max(0, min(each for each in times_ms if each is not None) - now_ms) / 1000

    def _call_settlers(self) -> None:
        """A call says nothing of the shard's state, so it need not wait for a commit."""
        due_ms, now_ms = self._shard.next_call_ms(), self._shard.latest_ms
        if due_ms is not None and due_ms <= now_ms:
            self._shard.settlers.note_call(now_ms)
            self._call()

    def _call(self) -> None:
        self._send([(each, CALL_KEY, b"%d" % self._number) for each in range(self._cluster.shards)])

    def _requests_in(self, batch: Iterable[tuple[Lane, Message]]) -> Iterator[tuple[Lane, Request]]:
        for lane, record in batch:
            self._positions.offsets[lane] = offset_of(record) + 1
            if (request := self._admit(lane, record)) is not None:
                yield lane, request

    def _admit(self, lane: Lane, record: Message) -> Request | None:
        """None for a record that the shard must not see. It is set aside."""
        try:
            request = self._read(lane, record)
        except (ValueError, RecursionError) as error:
            _log.error(
                "record set aside", lane=lane.value, offset=record.offset(), cause=str(error)
            )
            self._writer.set_aside(lane, record, str(error))
            return None
        if request.caller.kind not in LANES[lane].callers:
            cause = f"The {LANES[lane].writer} may not speak as {request.caller.kind} on {lane}."
            if not isinstance(request.command, RequestWork):  # It would have changed nothing.
                _log.error("a role overstepped", offset=record.offset(), cause=cause)
            refused = Refused("forbidden", "forbidden", cause)
        elif self._crashes and (cause := self._crashes.get((lane, offset_of(record)), "")):
            # Without an answer its sender would retry, and crash the shard again.
            detail = "The ledger failed on this request. Nothing changed; tell the operator."
            refused = Refused("invalid", "set_aside", detail)
        else:
            return request
        self._writer.set_aside(lane, record, cause)
        self.queue_reply(lane, request, Reply(request.id, refused=refused))
        return None

    def _read(self, lane: Lane, record: Message) -> Request:
        value = record.value() or b""
        most = _MAX_CONTROL_BYTES if lane is Topic.CONTROLS else MAX_REQUEST_BYTES
        if len(value) > most:
            raise ValueError(f"the record is over {most} bytes")
        request = _REQUEST.decode(value)
        tag = tag_of_request(request)
        if tag is not None and shard_of_tag(tag, self._cluster.shards) != self._number:
            raise ValueError("its account lives on another shard")
        return request

    # What the step asks of its `Host`.

    def may_send(self, now_ms: int) -> bool:
        is_behind = self._shard.latest_ms - now_ms > TOLERANCE_MS
        if is_behind and not self._was_behind:
            _log.critical("the clock is behind the journal; no send is permitted until it is not")
        self._was_behind = is_behind
        is_clock_wrong = is_behind or self._clock.has_jumped
        obstacle = "the wall clock is wrong" if is_clock_wrong else self._doubt
        if obstacle is None:
            stalls.done(f"sending on shard {self._number}")
        else:
            stalls.waiting(f"sending on shard {self._number}", obstacle)
        return obstacle is None

    def note_crash(self, lane: Lane, request: Request, error: Exception) -> None:
        """The next runner sets the record aside, unless the fault was the store's."""
        if not isinstance(error, StoreDamaged):
            offset = self._positions.offsets[lane] - 1
            self._crashes[lane, offset] = f"handling it failed: {error!r}"
            intent_id = getattr(request.command, "intent_id", None)
            _log.error("a request crashed the shard", account=request.account, intent_id=intent_id)

    def append(self, entries: list[Sealed]) -> None:
        headers = self._positions.headers()
        for sealed in entries:
            self._writer.append(sealed, headers)

    def queue_reply(self, lane: Lane, request: Request, reply: Reply) -> None:
        if isinstance(request.command, Ping) and reply.refused is None:
            reply.stalls, reply.obstacle = tuple(map(str, stalls.current())), self._doubt
        elif isinstance(request.command, AttestJournal) and reply.refused is None:
            self._witnesses.hear(LANES[lane].writer, request.command)
            if reply.appended:
                self._losses.append((f"a {LANES[lane].writer}", request.command.mark))
        if (address := request.reply_to) is not None:
            partition = reply_partition(address, self._cluster.shards)
            self._replies.append((partition, reply_key(lane, address), _ENCODE(reply)))

    def needs_commit(self) -> bool:
        self._lanes.note_decided()
        if self._compaction.is_write_due():
            self._writer.touch_attachments()
        self._is_asking = self._witnesses.should_ask()
        return self._writer.in_transaction or self._is_asking

    def commit(self, entries: list[Sealed]) -> None:
        self._call_settlers()
        bookmark = self._writer.commit(self._positions.headers(), with_marker=self._is_asking)
        self._bookmark = bookmark or self._bookmark
        if self._is_asking:
            self._call()  # An idle gateway looks for the marker only now and then.
        if entries:
            self._witnesses.note_committed(entries[-1].entry)
        self._meter.committed(entries)
        # Logged only after the commit: a replaced ledger also lacks entries that others remember.
        cause = "the journal has lost its tail; its accounts are held. See docs/reference/backup.md"
        for witness, mark in self._losses:
            _log.critical(cause, remembered_by=witness, lost=msgspec.to_builtins(mark))
        self._losses.clear()

    def send_replies(self) -> None:
        replies, self._replies = self._replies, []
        self._send(replies)

    def _send(self, replies: list[_Reply]) -> None:
        topic = self._cluster.name(Topic.REPLIES)
        for partition, address, reply in replies:
            try:
                self._replier.produce(topic, reply, address, partition)
            except (BufferError, KafkaException) as error:
                _log.warning("a reply was dropped", cause=str(error))
        self._replier.poll(0)

    def save(self, changes: list[Change]) -> None:
        if self._bookmark is None:
            raise RuntimeError("rows have changed, but no entry has been committed")
        self._store.save(changes, self._bookmark)
