"""The mirrors, written by a publisher process on a real broker, and read by Confluent's client."""

import json
import threading
from contextlib import suppress
from datetime import datetime

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from paylatch_schemas import avro
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import MIRRORS, Topic
from paylatch_streams.publisher.mirrors import health
from paylatch_streams.publisher.mirrors.copy import Copy
from paylatch_streams.publisher.mirrors.forms import as_json
from paylatch_streams.publisher.outputs import Outputs
from paylatch_streams.settings import Settings
from tests.publisher.consumer import committed, decode
from tests.publisher.registry import FIRST_ID, PASSWORD, USER, running_registry
from tests.publisher.test_feeds import events
from tests.publisher.test_publisher import SHARDS, Scene
from tests.waiting import eventually

JSON, CONFLUENT = MIRRORS.values()


class MirroredScene(Scene):
    def __init__(self, registry, *more):
        super().__init__(*more)
        self.registry = registry
        self.cluster.create_missing(MIRRORS.values())

    def restart(self, mirrors="json,confluent"):
        self.kill()
        self.start(MIRRORS=mirrors, SCHEMA_REGISTRY=self.registry.url)

    def settlements(self):
        return [each for each in events(self.ledger) if each.feed.topic is Topic.SETTLEMENTS]

    def records(self, topic):
        return committed(self.kafka, self.cluster.name(topic))

    def delete(self, topic):
        name, before = self.cluster.name(topic), self.cluster.topic_id(topic)
        self.cluster.admin.delete_topics([name])[name].result()

        def is_gone():  # A publisher may have made it again already.
            with suppress(KafkaException):
                return not self.cluster.exists(topic) or self.cluster.topic_id(topic) != before

        eventually(is_gone)

    def reader_of(self, topic):
        if topic is not CONFLUENT:
            return from_json if topic is JSON else decode
        login = {"basic.auth.user.info": f"{USER}:{PASSWORD}"}
        client = SchemaRegistryClient({"url": f"http://{self.registry.address}", **login})
        context = SerializationContext(self.cluster.name(topic), MessageField.VALUE)
        deserializer = AvroDeserializer(client)
        return lambda value: deserializer(value, context)

    def assert_whole(self, *topics):
        """Each settlement once, with its key and its details."""
        expected = [
            (each.id, each.key.encode(), decode(each.encode()), each.headers().get("details"))
            for each in self.settlements()
        ]
        for topic in topics:
            eventually(lambda topic=topic: len(self.records(topic)) >= len(expected))
            read = self.reader_of(topic)
            found = [
                (fields["event_id"], each.key(), fields, dict(each.headers()).get("details"))
                for each in self.records(topic)
                if (fields := read(each.value()))
            ]
            assert sorted(found, key=lambda each: each[0]) == sorted(expected), topic

    def problems(self, **settings):
        named = Settings(kafka=self.kafka, topic_prefix=self.prefix, **settings)
        return [each.what for each in health.mirror_problems(Cluster(named, read_only=True))]


def from_json(value):
    fields = json.loads(value)
    return fields | {n: datetime.fromisoformat(fields[n]) for n in ("recorded_at", "sent_at")}


@pytest.fixture
def scene(kafka, tmp_path, monkeypatch):
    with running_registry() as registry:
        made = MirroredScene(registry, kafka, tmp_path / "state", monkeypatch)
        yield made
        made.kill()


def test_json_has_the_same_fields_with_times_and_dates_as_text():
    fields = {"event_id": "e", "account": "acme", "seq": 7, "kind": "fee", "currency": "EUR"}
    fields |= {"amount_minor": 2**62, "reference": 'Nº "1"\n', "postings": []}
    value = avro.encode("settlement", fields | {"recorded_at": 1001, "booked_on": 1})

    assert b"\n" not in as_json(value)
    assert json.loads(as_json(value)) == dict.fromkeys(decode(value)) | fields | {
        "recorded_at": "1970-01-01T00:00:01.001Z",
        "booked_on": "1970-01-02",
    }


def test_a_late_start_a_kill_and_a_time_switched_off_neither_lose_nor_repeat(scene, monkeypatch):
    scene.ledger.pay("labelled", "2", metadata=(("team", "kitchen"),))
    scene.pay(10)
    scene.restart(mirrors="")
    scene.assert_whole(Topic.SETTLEMENTS)
    assert scene.records(JSON) == scene.records(CONFLUENT) == []

    scene.restart()
    scene.assert_whole(JSON, CONFLUENT)

    def written():
        return sum(scene.cluster.end_offset(JSON, number) for number in range(SHARDS))

    before = written()
    scene.pay(100)
    eventually(lambda: written() > before)
    scene.restart(mirrors="confluent")
    scene.pay(5)
    scene.assert_whole(CONFLUENT)
    monkeypatch.setattr(health, "_LATE_S", 0)
    [late] = scene.problems()
    assert "settlements.json lacks settlements" in late

    scene.restart()
    scene.assert_whole(JSON, CONFLUENT)
    assert scene.problems() == []
    in_order = {
        topic: [
            [dict(each.headers())["event-id"] for each in records if each.partition() == number]
            for number in range(SHARDS)
        ]
        for topic in (Topic.SETTLEMENTS, JSON, CONFLUENT)
        if (records := scene.records(topic))
    }
    assert in_order[JSON] == in_order[CONFLUENT] == in_order[Topic.SETTLEMENTS]


def test_a_torn_copy_and_a_source_rebuilt_in_another_order_neither_lose_nor_repeat(scene):
    """No publisher runs, so that the test can choose where each copier dies."""
    scene.pay(80)
    settlements = scene.settlements()

    def publish(batch):
        with Outputs(scene.cluster, 0, [Topic.SETTLEMENTS]) as outputs:
            outputs.publish(batch)
            outputs.commit()

    def copy(number, committing):
        """Commits that many of the records that it reads. The rest stay in an open transaction."""
        with (
            Copy(scene.cluster, JSON, number) as copier,
            copier.resume(stop := threading.Event()) as source,
        ):
            records = [record for batch in source.catch_up(stop) for record in batch]
            for record in records[:committing]:
                copier.add(record, as_json)
            copier.commit()
            for record in records[committing:]:
                copier.add(record, as_json)
            copier._producer.flush(10)

    publish(settlements)
    copy(0, committing=3)
    copy(0, committing=3)
    assert len(scene.records(JSON)) == 5  # The second began at the first one's last record.

    scene.delete(Topic.SETTLEMENTS)
    publish(reversed(settlements))
    copy(0, committing=4)
    for number in (0, 0, 1):
        copy(number, committing=len(settlements))
    scene.assert_whole(JSON)


def test_a_registry_that_is_down_or_has_forgotten_stops_only_its_own_mirror(scene):
    def problems(url=scene.registry.url):
        return " ".join(scene.problems(mirrors="confluent", schema_registry=url))

    scene.registry.is_down = True
    scene.pay(4)
    scene.restart()
    scene.assert_whole(Topic.SETTLEMENTS, JSON)
    eventually(lambda: scene.registry.refused)
    assert scene.records(CONFLUENT) == []
    assert "answers 500" in problems()

    scene.registry.is_down = False
    scene.assert_whole(CONFLUENT)
    assert scene.registry.subjects == {f"{scene.prefix}.settlements.confluent-value": {FIRST_ID}}
    assert problems() == ""
    assert f"ID {FIRST_ID}, which in the gateway's registry is not" in problems(url=None)

    # The registry is made anew, and another schema takes the ID.
    scene.kill()
    scene.registry.schemas, scene.registry.subjects = {FIRST_ID: avro.latest("run").schema}, {}
    scene.pay(4)
    scene.restart()
    scene.assert_whole(Topic.SETTLEMENTS, JSON)
    assert len(scene.records(CONFLUENT)) == 4
    assert f"ID {FIRST_ID}, which in the registry at http://{scene.registry.address}" in problems()

    scene.delete(CONFLUENT)
    eventually(lambda: scene.cluster.exists(CONFLUENT))
    scene.assert_whole(CONFLUENT)
    assert {int.from_bytes(each.value()[:5]) for each in scene.records(CONFLUENT)} == {FIRST_ID + 1}
