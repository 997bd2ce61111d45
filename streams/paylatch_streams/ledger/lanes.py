"""A shard's inputs, in order of precedence, so that a runaway agent cannot delay its own pause."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from typing import Final, Self

from confluent_kafka import Message, TopicPartition

from paylatch_streams import metrics, stalls
from paylatch_streams.kafka.cluster import Cluster, answer_of, is_end, offset_of, poll_batch
from paylatch_streams.kafka.topics import AGENTS_LANES, Lane, Topic

BATCH: Final = 500

# The lanes of a tier share a consumer. A tier is read only while those before it are empty.
_TIERS: Final[tuple[tuple[Lane, ...], ...]] = (
    (Topic.CONTROLS,),
    (Topic.FROM_NOTARY, Topic.FROM_WATCH, Topic.FROM_SETTLER),
    AGENTS_LANES,
)
_LARGEST_BATCH: Final = 2000
_LONGEST_BATCH_S: Final = 0.2
# A commit costs as much as dozens of decisions. So a shard that spends over a third of its time
# on deciding lets each batch gather for longer than the last, and any other commits at once.
_GATHER_PER_WORK: Final = 3
_LONGEST_GATHER_S: Final = 0.1
_LOOK_EVERY_S: Final = 10.0  # A new consumer needs time to connect.


class _Tier:
    def __init__(self, lanes: tuple[Lane, ...]) -> None:
        self.lanes = lanes
        self.queue: deque[tuple[Lane, Message]] = deque()
        self.behind: dict[Lane, int] = {}  # The ends found at the start, until each is reached.


class Lanes:
    def __init__(self, cluster: Cluster, shard: int, offsets: Mapping[Lane, int]) -> None:
        self._changed = threading.Condition()
        self._reading = f"reading lanes/{shard}"
        self._tiers = [_Tier(lanes) for lanes in _TIERS]
        self._fetched_to = dict(offsets)
        ends = cluster.ends(((lane, shard) for lane in offsets), "read_uncommitted")
        for tier in self._tiers:
            tier.behind = {lane: ends[lane, shard] for lane in tier.lanes}
        self.takes_proposals = True
        self._started = self._gather_until = 0.0
        self._closing = False
        self._failure: Exception | None = None
        self._threads = [
            threading.Thread(target=self._fill, args=(cluster, tier, shard)) for tier in self._tiers
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def wait(self, timeout_s: float) -> None:
        """Returns as soon as there is a record to take or, under load, when more have gathered."""
        with self._changed:
            self._changed.notify_all()  # The last batch made room.
            self._changed.wait_for(self._has_enough, self._gather_until - time.monotonic())
            self._changed.wait_for(lambda: self._failure or self._next_tier(), timeout_s)
            if self._failure is not None:
                raise self._failure
            unread = [lane for tier in self._tiers[:-1] for lane in tier.behind]
            if unread and self._next_tier() is None:
                stalls.waiting(self._reading, f"Kafka delivers nothing of {unread[0]}")
            else:
                stalls.done(self._reading)

    def batch(self) -> Iterator[tuple[Lane, Message]]:
        """It ends early if handling is slow, since a pause is acknowledged only at the commit."""
        self._started = time.monotonic()
        for _ in range(_LARGEST_BATCH):
            tier = self._next_tier()
            if tier is None or time.monotonic() - self._started > _LONGEST_BATCH_S:
                return
            yield tier.queue.popleft()

    def note_decided(self) -> None:
        """Call it when a step's work is done, but for its commit."""
        work_s = time.monotonic() - self._started
        self._gather_until = self._started + min(_GATHER_PER_WORK * work_s, _LONGEST_GATHER_S)

    def _has_enough(self) -> bool:
        """An owner's command never waits for others."""
        return bool(self._tiers[0].queue) or sum(len(tier.queue) for tier in self._tiers) >= BATCH

    def _next_tier(self) -> _Tier | None:
        for tier in self._tiers if self.takes_proposals else self._tiers[:-1]:
            if tier.queue:
                return tier
            if tier.behind:  # A stop may be waiting there since before this ledger started.
                break
        return None

    def _position(self, tier: _Tier, lane: Lane) -> int:
        with self._changed:
            queued = (offset_of(record) for each, record in tier.queue.copy() if each is lane)
            return next(queued, self._fetched_to[lane])

    def _fill(self, cluster: Cluster, tier: _Tier, shard: int) -> None:
        try:
            with ExitStack() as shown:
                for lane in tier.lanes:
                    position = partial(self._position, tier, lane)
                    shown.callback(metrics.show_lag(lane, shard, cluster.ask_end_offset, position))
                while not self._closing:
                    self._read_until_silent(cluster, tier, shard)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _read_until_silent(self, cluster: Cluster, tier: _Tier, shard: int) -> None:
        """After a broker's restart a consumer can fall silent for good, so it is then replaced."""
        lane_of, at = {cluster.name(lane): lane for lane in tier.lanes}, self._fetched_to
        with closing(cluster.consumer()) as consumer:
            consumer.assign([TopicPartition(name, shard, at[e]) for name, e in lane_of.items()])
            ends: list[tuple[Lane, int, Future[int]]] = []  # With where each lane was read to.
            while not any(
                at[lane] == was and (answer_of(end) or 0) > was for lane, was, end in ends
            ):
                ends = [(e, at[e], cluster.ask_end_offset(e, shard)) for e in tier.lanes]
                look_at = time.monotonic() + _LOOK_EVERY_S
                while time.monotonic() < look_at:
                    if self._closing:
                        return
                    if messages := poll_batch(consumer, BATCH, 0.5):
                        self._enqueue(tier, messages, lane_of)

    def _enqueue(self, tier: _Tier, messages: list[Message], lane_of: Mapping[str, Lane]) -> None:
        with self._changed:
            for message in messages:
                if message.error() is None:
                    lane = lane_of[message.topic() or ""]
                    tier.queue.append((lane, message))
                    self._fetched_to[lane] = offset_of(message) + 1
                elif is_end(message):
                    lane = lane_of[message.topic() or ""]
                    tier.behind.pop(lane, None)
                    self._fetched_to[lane] = offset_of(message)
            # The client reports a lane's end only when it falls quiet, which a busy one never does.
            tier.behind = {e: end for e, end in tier.behind.items() if self._fetched_to[e] < end}
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closing or len(tier.queue) < _LARGEST_BATCH)
