"""Asks the ledger from asyncio: a request on a lane, and the reply that follows its commit."""

import asyncio
import secrets
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from itertools import count
from typing import Final, Self

import msgspec
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.commands import Caller, Command, Request
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.kafka.cluster import (
    LONG_FETCH,
    Cluster,
    Unavailable,
    answer_of,
    offset_of,
    poll_batch,
)
from paylatch_streams.kafka.topics import LANES, Lane, Topic

__all__ = ["LedgerClient", "Unavailable"]

# Under this key a shard calls every client that may be asleep. The value is the shard's number.
CALL_KEY: Final = b"/call"

_LONGEST_SILENCE_S: Final = 4.0
_LOOK_EVERY_S: Final = 10.0
# Each write to a lane waits for the broker's disk. So when many requests are under way, the next
# lingers for others to share its write. An owner's never does.
_FEW_REQUESTS: Final = 4
_LINGER_MS: Final = 4
_REPLY: Final = msgspec.msgpack.Decoder(Reply)
_ENCODE: Final = msgspec.json.Encoder().encode


def reply_partition(reply_to: str, shards: int) -> int:
    return sum(reply_to.encode()) % shards


def reply_key(lane: Lane, reply_to: str) -> bytes:
    """No `reply_to` holds a slash, so no role can have the ledger answer another role's request."""
    writer = LANES[lane].writer
    return (reply_to if writer == "gateway" else f"{writer}/{reply_to}").encode()


def _give_up(answer: asyncio.Future[Reply]) -> None:
    if not answer.done():
        answer.set_exception(TimeoutError())


class LedgerClient:
    def __init__(self, cluster: Cluster, lane: Lane = Topic.CONTROLS) -> None:
        self._lane = lane
        self.shards = cluster.shards
        self.name = secrets.token_hex(6)
        self.calls = [asyncio.Event() for _ in range(self.shards)]  # Set when a shard calls.
        self._cluster = cluster
        self._topics = {each: cluster.name(each) for each in LANES}
        self._producers: dict[int, Producer] = {}  # By how long a request lingers there.
        self._producer(0)
        self._numbers = count(1)
        self._waiting: dict[str, asyncio.Future[Reply]] = {}
        self._closing = threading.Event()
        self._timed_out_at = 0.0

    async def __aenter__(self) -> Self:
        partition = reply_partition(self.name, self.shards)
        start = await asyncio.to_thread(self._cluster.end_offset, Topic.REPLIES, partition)
        replies = TopicPartition(self._cluster.name(Topic.REPLIES), partition, start)
        self._loop = asyncio.get_running_loop()
        self._listener = threading.Thread(target=self._listen, args=(replies,), daemon=True)
        self._listener.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        await asyncio.to_thread(self._listener.join)

    async def ask(
        self,
        shard: int,
        caller: Caller,
        command: Command,
        *,
        lane: Lane | None = None,
        account: str | None = None,
        seen_seq: int | None = None,
        attachment: Attachment | None = None,
        timeout_s: float = 5.0,
    ) -> Reply:
        """Raises Unavailable without an answer, in which case the command may still be applied.

        `lane` is another lane of the same writer.
        """
        topic = self._topics[lane or self._lane]
        request_id = str(next(self._numbers))
        request = Request(request_id, caller, command, account, self.name, seen_seq, attachment)
        answer: asyncio.Future[Reply] = self._loop.create_future()
        self._waiting[request_id] = answer
        timer = self._loop.call_later(timeout_s, _give_up, answer)
        is_busy = len(self._waiting) > self.shards + _FEW_REQUESTS
        linger_ms = _LINGER_MS if is_busy and (lane or self._lane) is not Topic.CONTROLS else 0
        try:
            self._producer(linger_ms).produce(topic, _ENCODE(request), None, shard)
            return await answer
        except TimeoutError:
            self._timed_out_at = time.monotonic()
            raise Unavailable("the ledger did not answer in time") from None
        except BufferError:
            raise Unavailable("too many requests are waiting for Kafka") from None
        except KafkaException as error:
            self._producers.pop(linger_ms, None)  # After a fatal error it refuses everything.
            raise Unavailable(f"Kafka refused the request: {error}") from None
        finally:
            timer.cancel()
            del self._waiting[request_id]

    def _producer(self, linger_ms: int) -> Producer:
        if (producer := self._producers.get(linger_ms)) is None:
            # The short life keeps requests whose callers gave up from piling up during an outage.
            config = {"message.timeout.ms": 5000, "delivery.report.only.error": True}
            producer = self._cluster.producer({**config, "linger.ms": linger_ms})
            self._producers[linger_ms] = producer
        return producer

    def _listen(self, replies: TopicPartition) -> None:
        """After a broker's restart a consumer can fall silent for good, so it is then replaced."""
        while not self._closing.is_set():
            config = {"enable.partition.eof": False, **LONG_FETCH}
            with closing(self._cluster.consumer(config)) as consumer:
                consumer.assign([replies])
                self._listen_until_silent(consumer, replies)

    def _listen_until_silent(self, consumer: Consumer, replies: TopicPartition) -> None:
        address = reply_key(self._lane, self.name)
        heard_at = looked_at = time.monotonic()
        end: Future[int] | None = None  # Asked for since the last record came.
        while not self._closing.is_set() and self._timed_out_at - heard_at < _LONGEST_SILENCE_S:
            if records := [m for m in poll_batch(consumer, 500, 0.5) if m.error() is None]:
                heard_at = looked_at = time.monotonic()
                replies.offset, end = offset_of(records[-1]) + 1, None
                if ours := [each.value() or b"" for each in records if each.key() == address]:
                    self._loop.call_soon_threadsafe(self._deliver, ours)
                if calls := {each.value() for each in records if each.key() == CALL_KEY}:
                    self._loop.call_soon_threadsafe(self._hear_calls, calls)
            # A settler that is asleep asks nothing, so no timeout would show that it is deaf.
            elif self._lane is Topic.FROM_SETTLER and time.monotonic() - looked_at > _LOOK_EVERY_S:
                if (end_offset := answer_of(end)) not in (None, replies.offset):
                    replies.offset = min(replies.offset, end_offset or 0)  # It may have gone back.
                    return
                end = self._cluster.ask_end_offset(Topic.REPLIES, replies.partition)
                looked_at = time.monotonic()
            for linger_ms, producer in self._producers.copy().items():
                try:
                    producer.poll(0)
                except KafkaException:
                    self._producers.pop(linger_ms, None)

    def _hear_calls(self, shards: set[bytes | None]) -> None:
        for shard, call in enumerate(self.calls):
            if b"%d" % shard in shards:
                call.set()

    def _deliver(self, encoded_replies: list[bytes]) -> None:
        for encoded in encoded_replies:
            try:
                reply = _REPLY.decode(encoded)
            except msgspec.DecodeError:
                continue  # Its caller times out, exactly as if the reply had been lost.
            answer = self._waiting.get(reply.request_id)
            if answer is not None and not answer.done():
                answer.set_result(reply)
