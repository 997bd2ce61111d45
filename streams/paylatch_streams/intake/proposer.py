"""Puts a batch of proposals to the ledger, in order, and waits for however long it takes.

The gateway's client gives a request up after a while, and a later one could then overtake it.
This one drops nothing, and retries a request under its first ID, so a late reply still counts.
"""

import secrets
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from typing import Final, NamedTuple

import msgspec
import structlog

from paylatch_schemas.commands import Caller, Request
from paylatch_schemas.identifiers import shard_of_account
from paylatch_streams import stalls
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.following.pace import Pace
from paylatch_streams.intake.records import AddressedIntent, Rejected
from paylatch_streams.kafka.client import reply_key, reply_partition
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Reader, Stopped
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.ledger.runner import MAX_REQUEST_BYTES

_BATCH: Final = 10_000
_LULL_S: Final = 60.0  # After so long without an intent, it stops reading replies.
_FIRST_TIMEOUT_S: Final = 4.0
_LONGEST_TIMEOUT_S: Final = 60.0
_REQUEST: Final = msgspec.json.Decoder(Request)
_REPLY: Final = msgspec.msgpack.Decoder(Reply)

_log: Final = structlog.get_logger()


class Proposal(NamedTuple):
    id: str
    shard: int
    encoded: bytes


class Proposer:
    def __init__(self, cluster: Cluster, stop: threading.Event) -> None:
        self._cluster = cluster
        self._stop = stop
        self._name = secrets.token_hex(6)
        self._numbers = count(1)
        self._producer = cluster.producer(
            {"message.timeout.ms": 0, "enable.gapless.guarantee": True, "linger.ms": 1}
        )
        self._replies: Reader | None = None
        self._lull = Pace(_LULL_S)

    def close(self) -> None:
        self._producer.purge()
        self._stop_reading()

    def rest(self) -> None:
        """Call it when idle. Other roles' replies share the partition, and would pile up."""
        if self._replies is not None:
            self._replies.read(0, _BATCH)
            if self._lull.take():
                self._stop_reading()

    def _stop_reading(self) -> None:
        if self._replies is not None:
            self._replies.__exit__()
        self._replies = None

    def prepare(self, intent: AddressedIntent, caller: Caller) -> Proposal:
        """Rejects what the ledger could not read, since it would never answer that."""
        request = Request(
            str(next(self._numbers)),
            caller,
            intent.to_command(intent.agent, wall_ms()),
            intent.account,
            reply_to=self._name,
            attachment=intent.to_attachment(),
        )
        encoded = msgspec.json.encode(request)
        if len(encoded) > MAX_REQUEST_BYTES:
            raise Rejected("too_large")
        try:
            _REQUEST.decode(encoded)
        except msgspec.ValidationError:
            raise Rejected("invalid_input") from None
        return Proposal(request.id, shard_of_account(intent.account, self._cluster.shards), encoded)

    def propose(self, proposals: Sequence[Proposal]) -> dict[str, Reply]:
        """Each proposal's reply, by its ID."""
        if self._replies is None:
            inbox = (Topic.REPLIES, reply_partition(self._name, self._cluster.shards))
            self._replies = Reader(self._cluster, {inbox: self._cluster.end_offset(*inbox)})
        waiting = {proposal.id: proposal for proposal in proposals}
        replies: dict[str, Reply] = {}
        self._send(proposals)
        sent_at, timeout_s = time.monotonic(), _FIRST_TIMEOUT_S
        while waiting:
            if self._stop.is_set():
                raise Stopped
            for reply in self._ours(self._replies):
                if waiting.pop(reply.request_id, None) is not None:
                    replies[reply.request_id] = reply
            if waiting:
                stalls.waiting("proposing", "the ledger does not answer")
            all_on_the_lane = self._producer.flush(0) == 0
            if waiting and all_on_the_lane and time.monotonic() - sent_at > timeout_s:
                _log.warning("the ledger has not answered; asking again", intents=len(waiting))
                self._send(waiting.values())
                sent_at, timeout_s = time.monotonic(), min(2 * timeout_s, _LONGEST_TIMEOUT_S)
        stalls.done("proposing")
        self._lull.restart()
        return replies

    def _ours(self, replies: Reader) -> list[Reply]:
        ours, key = [], reply_key(Topic.FROM_INTAKE, self._name)
        for records in replies.read(0.1, _BATCH).values():
            for record in records:
                if record.key() == key:
                    with suppress(msgspec.DecodeError):  # As good as lost, so asked for again.
                        ours.append(_REPLY.decode(record.value() or b""))
        return ours

    def _send(self, proposals: Iterable[Proposal]) -> None:
        lane = self._cluster.name(Topic.FROM_INTAKE)
        for proposal in proposals:
            self._producer.produce(lane, proposal.encoded, partition=proposal.shard)
