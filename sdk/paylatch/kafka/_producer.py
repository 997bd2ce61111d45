"""Signs intents, writes them to the intents topic, and reads what became of them."""

import base64
import json
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch._intent import Intent, intent_document
from paylatch.kafka._reading import TIMEOUT_S, committed_consumer, decode, end_of, partitions_of
from paylatch_common.closeable import Closeable
from paylatch_common.errors import PaylatchError
from paylatch_common.http import NoAnswer, OutcomeUnknown
from paylatch_common.kafka_access import check_access
from paylatch_schemas import avro

_Place = tuple[int | None, int | None]  # A partition and an offset.


class IntentResult(msgspec.Struct, frozen=True, kw_only=True):
    """The `outcome` `accepted` means decided, not paid: `status` may be `denied`."""

    outcome: str
    cause: str | None
    field: str | None
    intent_id: str | None
    status: str | None
    reason: str | None
    partition: int
    offset: int
    waits_for: str | None = None  # due_date, capture or hours.
    waits_until: datetime | None = None  # When it is sent, or when its hold expires.


class IntentProducer(Closeable):
    """Proposes as one agent, from one thread. `config` holds more librdkafka settings."""

    def __init__(
        self,
        bootstrap_servers: str,
        *,
        account: str,
        agent: str,
        key_id: str,
        private_key: Ed25519PrivateKey,
        encoding: Literal["json", "avro"] = "json",
        topic_prefix: str = "paylatch",
        config: Mapping[str, Any] | None = None,
    ) -> None:
        if encoding not in ("json", "avro"):
            raise ValueError(f"encoding is 'json' or 'avro', not {encoding!r}.")
        self._account, self._agent = account, agent
        self._key_id, self._private_key = key_id, private_key
        self._encoding = encoding
        self._intents, self._results = f"{topic_prefix}.intents", f"{topic_prefix}.results"
        shared = {**(config or {}), "bootstrap.servers": bootstrap_servers}
        self._unchecked: Mapping[str, Any] | None = shared
        self._consumer = committed_consumer(shared)
        self._producer = Producer(
            {**shared, "enable.idempotence": True, "allow.auto.create.topics": False}
        )

    def close(self) -> None:
        self._producer.purge()
        self._producer.poll(0)
        self._consumer.close()

    def send(self, *intents: Intent, timeout_s: float = 60) -> list[IntentResult]:
        """The intents' results, in their order. Each intent needs an `expires_at`."""
        values = [self._encode(intent) for intent in intents]
        keys = [f"{self._account}/{intent.intent_id}".encode() for intent in intents]
        self._skip_earlier_results()
        deadline = time.monotonic() + timeout_s
        try:
            return self._await_results(self._write(keys, values, timeout_s), keys, deadline)
        except (KafkaException, BufferError, PaylatchError) as error:
            raise OutcomeUnknown(
                f"{error} The outcome is not known: send the same intents again."
            ) from error
        finally:
            self._consumer.unassign()

    def _encode(self, intent: Intent) -> bytes:
        if intent.expires_at is None:
            raise ValueError(f"{intent.intent_id!r} needs an expires_at, as it may wait in Kafka.")
        document = {"account": self._account, "agent": self._agent, **intent_document(intent)}
        if self._encoding == "json":
            return json.dumps(document, ensure_ascii=False).encode()
        if calls := document.get("evidence", {}).get("tool_calls"):
            texts = [call if isinstance(call, str) else json.dumps(call) for call in calls]
            document["evidence"]["tool_calls"] = texts
        return avro.encode("intent", document)

    def _skip_earlier_results(self) -> None:
        try:
            if self._unchecked is not None:
                check_access(self._unchecked, TIMEOUT_S)
                self._unchecked = None
            starts = []
            for number in partitions_of(self._consumer, self._results):
                end = end_of(self._consumer, self._results, number)
                starts.append(TopicPartition(self._results, number, end))
        except KafkaException as error:
            raise NoAnswer(f"Kafka is unavailable ({error}). Nothing was sent.") from error
        self._consumer.assign(starts)

    def _write(self, keys: list[bytes], values: list[bytes], timeout_s: float) -> list[_Place]:
        reports: dict[int, _Place | KafkaError] = {}

        def note(index: int, error: KafkaError | None, record: Message) -> None:
            reports[index] = (record.partition(), record.offset()) if error is None else error

        for index, (key, value) in enumerate(zip(keys, values, strict=True)):
            signature = base64.b64encode(self._private_key.sign(value))
            self._producer.produce(
                self._intents,
                value,
                key=key,
                headers={"key-id": self._key_id, "signature": signature},
                on_delivery=partial(note, index),
            )
        self._producer.flush(timeout_s)
        places = []
        for index, key in enumerate(keys):
            if not isinstance(report := reports.get(index, "it timed out"), tuple):
                raise NoAnswer(f"Kafka did not confirm {key.decode()}: {report}.")
            places.append(report)
        return places

    def _await_results(
        self, places: Sequence[_Place], keys: Sequence[bytes], deadline: float
    ) -> list[IntentResult]:
        waiting, our_keys = set(places), set(keys)
        results: dict[_Place, IntentResult] = {}
        while waiting:
            if time.monotonic() > deadline:
                raise NoAnswer(f"{len(waiting)} of {len(places)} intents have no result yet.")
            record = self._consumer.poll(0.1)
            if record is None or record.error() is not None or record.key() not in our_keys:
                continue
            result = decode(record, "result", IntentResult)
            if (place := (result.partition, result.offset)) in waiting:
                waiting.remove(place)
                results[place] = result
        return [results[place] for place in places]
