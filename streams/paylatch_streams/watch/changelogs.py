"""A judge's state in Kafka: each minute and each memory is a key of a compacted topic.

Partition N of both topics belongs to the judge of partition N of the sightings.
"""

import threading
from collections.abc import Collection, Iterator
from typing import Final

import msgspec
import structlog

from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.watch.judge import Judge
from paylatch_streams.watch.rules import Memory
from paylatch_streams.watch.sightings import Subject
from paylatch_streams.watch.windows import STEP_S, Minute, minutes_in_window

_TOPICS: Final = (Topic.WATCH_MINUTES, Topic.WATCH_MEMORIES)
# A subject, and the first and last moment of a minute, in seconds.
_MINUTE_KEY: Final = msgspec.json.Decoder(tuple[str, tuple[float, float]])
_ENCODE: Final = msgspec.json.Encoder().encode

_log: Final = structlog.get_logger()


def take_unsaved(judge: Judge) -> Iterator[tuple[Topic, bytes, bytes]]:
    """The topic, key and value of each record to write."""
    memories, judge.unsaved_memories = judge.unsaved_memories, {}
    minutes, judge.unsaved_minutes = judge.unsaved_minutes, {}
    for subject, memory in memories.items():
        yield Topic.WATCH_MEMORIES, _ENCODE(subject.key), _ENCODE(memory)
    for (subject, start_s), minute in minutes.items():
        span = (float(start_s), start_s + STEP_S - 0.1)
        yield Topic.WATCH_MINUTES, _ENCODE((subject.key, span)), _ENCODE(minute)


def restore(
    cluster: Cluster, numbers: Collection[int], now_ms: int, stop: threading.Event
) -> dict[int, Judge]:
    """The judges of these partitions, as they were last saved. Raises Stopped."""
    ends = {(t, n): end for t in _TOPICS for n in numbers if (end := cluster.end_offset(t, n))}
    latest: dict[tuple[Topic, int], dict[bytes | None, bytes | None]] = {each: {} for each in ends}
    if ends:
        with Reader(cluster, dict.fromkeys(ends, 0)) as reader:
            for batch in reader.read_to(ends, stop):
                for partition, records in batch.items():
                    latest[partition].update((each.key(), each.value()) for each in records)
    judges, first_s = {number: Judge() for number in numbers}, minutes_in_window(now_ms).start
    for (topic, number), values in latest.items():
        for key, value in values.items():
            try:
                if key and value:
                    _load(judges[number], topic, key, value, first_s)
            except (msgspec.DecodeError, UnicodeError) as error:
                _log.error("skipped a record", topic=cluster.name(topic), cause=str(error))
    for judge in judges.values():
        judge.unreported.update(judge.dossiers)
    return judges


def _load(judge: Judge, topic: Topic, key: bytes, value: bytes, first_s: int) -> None:
    if topic is Topic.WATCH_MEMORIES:
        subject = Subject.from_key(msgspec.json.decode(key, type=str))
        judge.dossier(subject).memory = msgspec.json.decode(value, type=Memory)
        return
    subject_key, (start_s, _) = _MINUTE_KEY.decode(key)
    if start_s >= first_s:
        minutes = judge.dossier(Subject.from_key(subject_key)).minutes
        minutes[int(start_s)] = msgspec.json.decode(value, type=Minute)
