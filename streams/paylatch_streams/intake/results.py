"""What a record is answered with: only codes, IDs and times, never anyone's own words."""

from collections.abc import Iterable
from typing import Final, cast, get_args

from confluent_kafka import KafkaError, KafkaException, Message

from paylatch_schemas import avro
from paylatch_schemas.avro.details import headers_with
from paylatch_schemas.times import format_time
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.intake.records import AddressedIntent, Cause, Rejected, key_for_answer
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.publisher.feed import as_code

Result = dict[str, str | None]

_DELIVERY_MS: Final = 10_000
_IN_HEADER: Final = ("waits_for", "waits_until")


def rejection(rejected: Rejected) -> Result:
    return {"outcome": "rejected", "cause": rejected.cause, "field": rejected.field}


def result_of(intent: AddressedIntent, reply: Reply) -> Result:
    about: Result = {"account": intent.account, "intent_id": intent.intent_id}
    if (refused := reply.refused) is not None:
        if refused.code == "intent_conflict":
            return {**about, "outcome": "conflict", "cause": refused.code}
        if refused.code in get_args(Cause):
            return rejection(Rejected(cast(Cause, refused.code), refused.field))
        if refused.kind == "invalid":
            return rejection(Rejected("invalid_input", refused.field))
        return rejection(Rejected("unauthenticated"))
    if reply.snapshot is None:
        raise LookupError("the ledger's reply holds no payment")
    payment, now_ms = reply.snapshot.payment, wall_ms()
    until_ms = reply.snapshot.waits_until_ms(now_ms)
    return {
        **about,
        "outcome": "accepted" if reply.appended else "replayed",
        "status": payment.status.value,
        "reason": as_code(payment.reason),
        "waits_for": reply.snapshot.waits_for(now_ms),
        "waits_until": None if until_ms is None else format_time(until_ms),
    }


class Results:
    def __init__(self, cluster: Cluster) -> None:
        self._topic = cluster.name(Topic.RESULTS)
        self._producer = cluster.producer(
            {"partitioner": "murmur2_random", "message.timeout.ms": _DELIVERY_MS, "linger.ms": 5}
        )

    def publish(self, answers: Iterable[tuple[Message, Result]]) -> None:
        """Returns once Kafka holds every answer, or raises KafkaException."""
        reports: list[KafkaError | None] = []
        for record, result in answers:
            fields = {"partition": record.partition(), "offset": record.offset(), **result}
            details = {name: fields.pop(name, None) for name in _IN_HEADER}
            self._producer.produce(
                self._topic,
                avro.encode("result", fields),
                key_for_answer(record),
                headers={**headers_with(details)},
                on_delivery=lambda error, _: reports.append(error),
            )
        self._producer.flush()
        for error in reports:
            if error is not None:
                raise KafkaException(error)
