"""One partition of a mirror: what it holds already, and a way to add the rest."""

import threading
from contextlib import suppress
from typing import Final

import structlog
from confluent_kafka import Message

from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.kafka.cluster import Cluster, Partition, offset_of
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.mirrors.forms import Recode
from paylatch_streams.publisher.mirrors.looking import last_record, records_from
from paylatch_streams.publisher.outputs import Mark, event_id_of
from paylatch_streams.publisher.writer import Writer

# `TOPIC_ID@OFFSET`: the mirror holds `settlements` up to there, and nothing from further on.
_COPIED_TO: Final = "copied-to"

_log: Final = structlog.get_logger()


class Copy(Writer):
    def __init__(self, cluster: Cluster, mirror: Topic, number: int) -> None:
        self._source: Partition = (Topic.SETTLEMENTS, number)
        self._target: Partition = (mirror, number)
        self._held: set[str | None] = set()  # Events in the mirror that are yet to be passed.
        name = f"publisher-{mirror}-{number}"
        super().__init__(cluster, name, [self._target], [Topic.SETTLEMENTS, mirror])

    def resume(self, stop: threading.Event) -> Follower:
        """Reads `settlements` on from the last record that was copied.

        A `settlements` that was rebuilt has other offsets, and may interleave the shards in another
        way. It is then read from its start, and the events that the mirror holds are passed over.
        """
        last = last_record(self._cluster, self._target, stop)
        if last is not None and (mark := copied_to(self._cluster, last)) is not None:
            with suppress(Outdated):
                with Follower(self._cluster, {self._source: mark}) as source:
                    source.confirm()
                self._held = {mark.event_id}
                return Follower(self._cluster, {self._source: mark}, unhurried=True)
        if last is not None:
            held = records_from(self._cluster, {self._target: 0}, stop)
            self._held = set(map(event_id_of, held))
        return Follower(self._cluster, {self._source: None}, unhurried=True)

    def add(self, record: Message, recode: Recode) -> None:
        if (event_id := event_id_of(record)) is None:
            _log.warning("passing over a record that no publisher wrote", offset=offset_of(record))
        elif event_id in self._held:
            self._held.remove(event_id)
        else:
            value, headers = recode(record.value() or b""), dict(record.headers() or ())
            if not self._held:
                headers[_COPIED_TO] = f"{self._topic_ids[0]}@{offset_of(record)}"
            mirror, number = self._target
            name = self._cluster.name(mirror)
            self._transaction().produce(name, value, record.key(), number, headers=headers)


def copied_to(cluster: Cluster, copy: Message) -> Mark | None:
    """Where the record's original is, if it says so and `settlements` is still that topic."""
    said, event_id = dict(copy.headers() or ()).get(_COPIED_TO), event_id_of(copy)
    if not isinstance(said, bytes) or event_id is None:
        return None
    topic_id, _, offset = said.decode().partition("@")
    return Mark(int(offset), event_id) if topic_id == cluster.topic_id(Topic.SETTLEMENTS) else None
