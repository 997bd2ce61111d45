"""What both readers of a public topic share."""

import time
from collections.abc import Mapping
from typing import Any, Final, TypeVar, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from paylatch._results import parse
from paylatch_common.errors import PaylatchError
from paylatch_schemas import avro
from paylatch_schemas.avro.details import details_in

T = TypeVar("T")
_Headers = list[tuple[str, bytes | None]]

TIMEOUT_S: Final = 15.0

_LEADERLESS: Final = (KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.LEADER_NOT_AVAILABLE)


def committed_consumer(config: Mapping[str, Any]) -> Consumer:
    """It is assigned its partitions, so it joins no group and stores no offset in Kafka."""
    return Consumer(
        {
            "group.id": "paylatch-client",
            "fetch.wait.max.ms": 100,
            **config,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
        }
    )


def partitions_of(consumer: Consumer, topic: str) -> list[int]:
    found = consumer.list_topics(topic, timeout=TIMEOUT_S).topics[topic]
    if found.error is not None:
        raise PaylatchError(f"Cannot read {topic}: {found.error.str()}. Check topic_prefix.")
    return list(found.partitions)


def end_of(consumer: Consumer, topic: str, number: int) -> int:
    """Waits out the moment in which a new or moved partition has no leader."""
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        try:
            return consumer.get_watermark_offsets(TopicPartition(topic, number), TIMEOUT_S)[1]
        except KafkaException as error:
            if error.args[0].code() not in _LEADERLESS or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def decode(record: Message, subject: str, kind: type[T]) -> T:
    try:
        fields = avro.decode(subject, record.value() or b"")
        return parse(details_in(cast("_Headers", record.headers() or [])) | fields, kind)
    except ValueError as error:
        place = f"{record.topic()}, partition {record.partition()}, offset {record.offset()}"
        raise PaylatchError(
            f"Cannot read {place}: {error}. If the server is newer, upgrade paylatch."
        ) from None
