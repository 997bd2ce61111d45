"""All that the watch writes to Kafka."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final

import msgspec
import structlog
from confluent_kafka import KafkaError, KafkaException, Message, murmur2

from paylatch_common.closeable import Closeable
from paylatch_schemas import avro
from paylatch_schemas.commands import AutoPauseAgent, Caller, Request
from paylatch_schemas.identifiers import shard_of_account
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster, Unavailable
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.watch.changelogs import take_unsaved
from paylatch_streams.watch.judge import Judge, Pause
from paylatch_streams.watch.rules import Alert
from paylatch_streams.watch.sightings import Sighting

_SIGHTINGS_IN_A_RECORD: Final = 500
_JSON: Final = msgspec.json.Encoder()

_log: Final = structlog.get_logger()


class Outlet(Closeable):
    """Nothing is sure to be written until `flush` returns. Any error ends its life."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._failures: list[KafkaError] = []
        failures = self._failures  # Not `self`, which the producer would keep alive.

        def on_failure(error: KafkaError, _: Message) -> None:
            failures.append(error)

        self._producer = cluster.producer(
            {
                "partitioner": "murmur2_random",
                "allow.auto.create.topics": False,
                "compression.type": "none",  # So that no reader of alerts needs a codec.
                "linger.ms": 100,  # A flush sends at once, so this only batches.
                # Were one record given up and the next written, its sightings would look repeated.
                "message.timeout.ms": 0,
                "delivery.report.only.error": True,
                "on_delivery": on_failure,
            }
        )

    def close(self) -> None:
        self._producer.purge()
        self._producer.poll(0)

    def pass_on(self, sightings: Iterable[Sighting]) -> None:
        """To the judge of each one's subject, as lines of JSON."""
        by_partition: defaultdict[int, list[Sighting]] = defaultdict(list)
        for each in sightings:
            by_partition[murmur2(each.subject.key.encode(), self._cluster.shards)].append(each)
        for number, all_of_it in by_partition.items():
            for start in range(0, len(all_of_it), _SIGHTINGS_IN_A_RECORD):
                lines = _JSON.encode_lines(all_of_it[start : start + _SIGHTINGS_IN_A_RECORD])
                self._write(Topic.WATCH_SIGHTINGS, None, lines, number)

    def carry_out(self, act: Alert | Pause) -> None:
        if isinstance(act, Pause):
            # No reply is asked for: the lane keeps the request until a ledger has decided it.
            account, command = act.agent.account, AutoPauseAgent(act.agent.name, act.denial_seq)
            request = Request(f"pause-{act.denial_seq}", Caller("watch"), command, account)
            shard = shard_of_account(account or "", self._cluster.shards)
            self._write(Topic.FROM_WATCH, None, _JSON.encode(request), shard)
        else:
            fields = msgspec.structs.asdict(act)
            _log.warning("alert", **fields)
            key = f"{act.account or ''}/{act.agent or act.rail}".encode()
            self._write(Topic.ALERTS, key, avro.encode("alert", fields))

    def save(self, judge: Judge, number: int) -> None:
        for topic, key, value in take_unsaved(judge):
            self._write(topic, key, value, number)

    def flush(self) -> None:
        if self._producer.flush(TIMEOUT_S):
            raise Unavailable("Kafka does not take the watch's records")
        if self._failures:
            raise KafkaException(self._failures[0])

    def _write(self, topic: Topic, key: bytes | None, value: bytes, partition: int = -1) -> None:
        try:
            self._producer.produce(self._cluster.name(topic), value, key, partition)
        except BufferError:
            self.flush()
            self._producer.produce(self._cluster.name(topic), value, key, partition)
