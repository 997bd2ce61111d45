"""Keeps docs/reference/asyncapi.yaml in step with the topics and the schemas."""

import json
from pathlib import Path

import jsonschema
import yaml

from paylatch_schemas import avro
from paylatch_streams.intake.records import AddressedIntent
from paylatch_streams.kafka.topics import CONFIGS, Topic
from paylatch_streams.publisher.feeds import FEEDS
from paylatch_streams.publisher.mirrors.forms import as_json
from tests.core.harness import Ledger
from tests.publisher.test_feeds import events

DOCS = Path(__file__).resolve().parents[2] / "docs" / "reference"
DESCRIPTION = yaml.safe_load((DOCS / "asyncapi.yaml").read_text())
SUBJECTS = {feed.topic: feed.subject for feed in FEEDS} | {
    Topic.INTENTS: "intent",
    Topic.RESULTS: "result",
    Topic.ALERTS: "alert",
    Topic.SETTLEMENTS_CONFLUENT: "settlement",
}


def test_every_public_topic_is_described_with_its_latest_schema_and_retention():
    assert DESCRIPTION["channels"].keys() == {*SUBJECTS, Topic.SETTLEMENTS_JSON}
    assert set(SUBJECTS.values()) == {release.subject for release in avro.releases()}
    for topic, subject in SUBJECTS.items():
        channel = DESCRIPTION["channels"][topic]
        assert channel["address"] == f"paylatch.{topic}"
        kept_ms = channel["bindings"]["kafka"]["topicConfiguration"]["retention.ms"]
        assert str(kept_ms) == CONFIGS[topic]["retention.ms"]
        file = DOCS / channel["messages"][subject]["payload"]["schema"]["$ref"]
        assert json.loads(file.read_bytes()) == avro.latest(subject).schema


def test_paylatch_receives_intents_and_sends_the_rest():
    actions = {op["channel"]["$ref"]: op["action"] for op in DESCRIPTION["operations"].values()}
    sends = {f"#/channels/{topic}": "send" for topic in DESCRIPTION["channels"]}
    assert actions == sends | {"#/channels/intents": "receive"}


def test_the_json_mirror_is_described_as_it_is_written():
    payload = DESCRIPTION["channels"]["settlements.json"]["messages"]["settlement"]["payload"]
    assert payload["required"] == list(payload["properties"])
    ledger = Ledger.ready()
    ledger.pay("a")
    [event] = (each for each in events(ledger) if each.feed.topic is Topic.SETTLEMENTS)
    written = json.loads(as_json(event.encode()))
    assert list(written) == payload["required"]
    jsonschema.validate(written, payload)


def test_both_forms_of_an_intent_have_the_fields_that_the_intake_takes():
    taken = AddressedIntent.model_fields
    in_json = DESCRIPTION["channels"]["intents"]["messages"]["intent_json"]["payload"]
    in_avro = avro.latest("intent").schema["fields"]
    assert set(in_json["properties"]) == {field["name"] for field in in_avro} == set(taken)
    required = {name for name, field in taken.items() if field.is_required()}
    assert set(in_json["required"]) == required
    assert {field["name"] for field in in_avro if "default" not in field} == required
