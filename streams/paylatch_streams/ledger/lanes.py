"""A shard's two inputs. Controls are read first, so a runaway agent cannot delay its own pause."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Final, Self

from confluent_kafka import Message, TopicPartition

from paylatch_streams import metrics
from paylatch_streams.kafka.cluster import Cluster, is_end, offset_of, poll_batch
from paylatch_streams.kafka.topics import LANES, Lane, Topic

BATCH: Final = 500
_LARGEST_BATCH: Final = 2000
_LONGEST_BATCH_S: Final = 0.2
# A commit costs the broker as much as a hundred records. The busier the last batch, the longer
# the next one gathers; a quiet shard commits at once.
_QUIET_BATCH: Final = 4
_GATHER_PER_RECORD_S: Final = 0.002
_LONGEST_GATHER_S: Final = 0.05


class Lanes:
    def __init__(self, cluster: Cluster, shard: int, offsets: Mapping[Lane, int]) -> None:
        self._changed = threading.Condition()
        self._queues: dict[Lane, deque[Message]] = {lane: deque() for lane in LANES}
        self._controls_caught_up = False
        self._fetched_to = dict(offsets)
        self._gather_until = 0.0
        self._closing = False
        self._failure: Exception | None = None
        self._threads = [
            threading.Thread(target=self._fill, args=(cluster, lane, shard, offsets[lane]))
            for lane in LANES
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
        if not self._is_full():
            time.sleep(max(0, self._gather_until - time.monotonic()))
        with self._changed:
            self._changed.notify_all()  # The last batch made room.
            self._changed.wait_for(lambda: self._failure or self._next_lane(), timeout_s)
            if self._failure is not None:
                raise self._failure

    def batch(self) -> Iterator[tuple[Lane, Message]]:
        """Controls, and proposals while no control waits.

        It ends early if handling is slow, since a pause is acknowledged only at the commit.
        """
        started = time.monotonic()
        for taken in range(_LARGEST_BATCH):
            if (lane := self._next_lane()) is None:
                gather_s = min(_LONGEST_GATHER_S, (taken - _QUIET_BATCH) * _GATHER_PER_RECORD_S)
                self._gather_until = started + gather_s
                return
            if time.monotonic() - started > _LONGEST_BATCH_S:
                return
            yield lane, self._queues[lane].popleft()

    def _is_full(self) -> bool:
        return sum(map(len, self._queues.values())) >= BATCH

    def _next_lane(self) -> Lane | None:
        if self._queues[Topic.CONTROLS]:
            return Topic.CONTROLS
        if self._controls_caught_up and self._queues[Topic.PROPOSALS]:
            return Topic.PROPOSALS
        return None

    def _position(self, lane: Lane) -> int:
        with self._changed:
            try:
                return offset_of(self._queues[lane][0])
            except IndexError:
                return self._fetched_to[lane]

    def _fill(self, cluster: Cluster, lane: Lane, shard: int, offset: int) -> None:
        queue = self._queues[lane]
        consumer = cluster.consumer()
        hide_lag = metrics.show_lag(
            lane, shard, cluster.ask_end_offset, partial(self._position, lane)
        )
        try:
            consumer.assign([TopicPartition(cluster.name(lane), shard, offset)])
            while not self._closing:
                if not (messages := poll_batch(consumer, BATCH, 0.2)):
                    continue
                with self._changed:
                    queue.extend(message for message in messages if message.error() is None)
                    if (last := messages[-1]).error() is None or is_end(last):
                        # The end lies past any commit marker, which no record shows.
                        self._fetched_to[lane] = offset_of(last) + (not is_end(last))
                    if lane is Topic.CONTROLS and not self._controls_caught_up:
                        self._controls_caught_up = any(map(is_end, messages))
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._closing or len(queue) < _LARGEST_BATCH)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()
        finally:
            hide_lag()
            consumer.close()
