"""The watch role.

An agent's events lie on every partition of a public topic, so the work has two stages. The first
sorts them by subject, into the topic of sightings. The second counts those, and acts.

Each step is in Kafka before the next begins: sightings and acts, then state, then offsets. So
after a crash some work is done again and none is lost, and a `Minute` knows what it has counted.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Final

import msgspec
import structlog
from confluent_kafka import KafkaException, Message

from paylatch_schemas.avro import AvroError
from paylatch_streams.kafka.cluster import Cluster, Partition, Unavailable
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.kafka.topics import WATCH_TOPICS, Topic
from paylatch_streams.settings import claim_folder
from paylatch_streams.watch.board import Pinner, Report
from paylatch_streams.watch.changelogs import restore
from paylatch_streams.watch.inlet import Inlet
from paylatch_streams.watch.judge import Judge
from paylatch_streams.watch.outlet import Outlet
from paylatch_streams.watch.sightings import Sighting, denial_in, send_in, spend_in

_PUBLIC: Final = {Topic.DECISIONS: denial_in, Topic.ATTEMPTS: send_in, Topic.SETTLEMENTS: spend_in}
_TOPICS: Final = (*_PUBLIC, Topic.WATCH_SIGHTINGS)
_SIGHTING: Final = msgspec.json.Decoder(Sighting)
_BATCH: Final = 5000
_WAIT_S: Final = 0.2  # The client wakes this often anyway, however long it is told to wait.
# A write costs the broker far more than a record. The busier the last batch, the longer the next
# one gathers; a quiet watch acts at once.
_GATHER_PER_RECORD_S: Final = 0.002
_LONGEST_GATHER_S: Final = 0.25
_SAVE_EVERY_S: Final = 5.0
_RETRY_S: Final = 1.5

_log: Final = structlog.get_logger()


def run_watch(cluster: Cluster, stop: threading.Event) -> None:
    cluster.create_missing(WATCH_TOPICS)
    with (
        claim_folder(cluster.settings.data, "watch") as folder,
        Pinner(cluster.settings.redis_url, cluster.ledger_id) as pinner,
    ):
        while not stop.is_set():
            try:
                with suppress(Stopped), Outlet(cluster) as outlet:
                    _Watch(cluster, str(folder), outlet, pinner).run(stop)
            except (KafkaException, Unavailable) as error:
                _log.warning("Kafka failed; resuming from what was saved", cause=str(error))
                stop.wait(_RETRY_S)


class _Watch:
    """Any error ends its life, since its judges may then know of acts that were not carried out."""

    def __init__(self, cluster: Cluster, seat: str, outlet: Outlet, pinner: Pinner) -> None:
        self._cluster, self._outlet, self._pinner = cluster, outlet, pinner
        self._inlet = Inlet(cluster, seat, _TOPICS, hand_over=self._save)
        self._judges: dict[int, Judge] = {}  # By their partitions of the sightings.
        self._saved_at = time.monotonic()

    def run(self, stop: threading.Event) -> None:
        with self._inlet as inlet:
            while not stop.is_set():
                batch = inlet.read(_BATCH, _WAIT_S)
                self._follow_the_group(stop)
                self._handle(batch)
                has_news = any(judge.unreported for judge in self._judges.values())
                if inlet.positions:  # Outside its group it watches nothing, and must not say so.
                    self._pinner.pin_if_due(self._reports, has_news, _now_ms())
                if (count := sum(map(len, batch.values()))) < _BATCH // 2:
                    stop.wait(min(count * _GATHER_PER_RECORD_S, _LONGEST_GATHER_S))
            self._save()

    def _follow_the_group(self, stop: threading.Event) -> None:
        self._judges = self._judges_held()
        if self._inlet.offered:
            new = [n for topic, n in self._inlet.offered if topic is Topic.WATCH_SIGHTINGS]
            self._judges |= restore(self._cluster, new, _now_ms(), stop)
            self._inlet.accept_offered()

    def _judges_held(self) -> dict[int, Judge]:
        held = self._inlet.positions
        return {n: each for n, each in self._judges.items() if (Topic.WATCH_SIGHTINGS, n) in held}

    def _handle(self, batch: Mapping[Partition, list[Message]]) -> None:
        sightings: list[Sighting] = []
        has_acted = False
        for (topic, number), records in batch.items():
            if topic is Topic.WATCH_SIGHTINGS:
                for record in records:
                    for act in self._judges[number].take(_sightings_in(record), _now_ms()):
                        self._outlet.carry_out(act)
                        has_acted = True
            else:
                sightings += _sort(topic, number, records)
        if sightings or has_acted:
            self._outlet.pass_on(sightings)
            self._outlet.flush()
        if has_acted or time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self._save()
        else:
            self._inlet.commit(_PUBLIC)

    def _save(self) -> None:
        for number, judge in self._judges_held().items():
            self._outlet.save(judge, number)
        self._outlet.flush()
        self._inlet.commit(_TOPICS)
        self._saved_at = time.monotonic()

    def _reports(self, of_all: bool) -> Iterator[Report]:
        for judge in self._judges.values():
            yield from judge.reports(_now_ms(), of_all=of_all)


def _sort(topic: Topic, number: int, records: Iterable[Message]) -> Iterator[Sighting]:
    sighting_in = _PUBLIC[topic]
    for record in records:
        try:
            if (sighting := sighting_in(record.value() or b"", number)) is not None:
                yield sighting
        except AvroError as error:
            _log_skipped(record, error)


def _sightings_in(record: Message) -> list[Sighting]:
    sightings = []
    for line in (record.value() or b"").splitlines():
        try:
            sightings.append(_SIGHTING.decode(line))
        except (msgspec.DecodeError, UnicodeError) as error:
            _log_skipped(record, error)
    return sightings


def _log_skipped(record: Message, error: Exception) -> None:
    at = f"{record.topic()}/{record.partition()}@{record.offset()}"
    _log.error("skipped a record", at=at, cause=str(error))


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
