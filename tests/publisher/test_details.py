"""The header `details`, and the released readers that must not notice it."""

import json
from pathlib import Path

import pytest

from paylatch.kafka import SettlementReader
from paylatch_schemas.entry import unseal
from paylatch_schemas.times import format_time, to_ms
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.publisher.feed import apply_and_derive
from paylatch_streams.publisher.feeds import FEEDS
from paylatch_streams.publisher.outputs import Outputs
from tests.publisher.consumer import committed
from tests.publisher.released import run_released
from tests.publisher.stories import LABELS, week_of_purchases
from tests.publisher.test_feeds import events

RELEASED = Path(__file__).parents[1] / "fixtures" / "journal-format-1.jsonl"
METADATA = {"metadata": dict(LABELS)}
# Reads each value with the released `decode`, and as the released manual says with fastavro alone.
READ_EVERYTHING = """
import io, fastavro
from paylatch.kafka import SettlementReader
from paylatch_schemas import avro

schemas = {release.fingerprint: release.schema for release in avro.releases()}
ids = []
for subject, text in given["values"]:
    value = bytes.fromhex(text)
    event = fastavro.schemaless_reader(io.BytesIO(value[10:]), schemas[value[2:10]])
    assert event == avro.decode(subject, value)
    ids.append(event["event_id"])
with SettlementReader(given["kafka"], state=":memory:", topic_prefix=given["prefix"]) as reader:
    answer = {"ids": ids, "paid": [[each.intent_id, str(each.amount)] for each in reader.read()]}
"""


@pytest.fixture(scope="module")
def week():
    return list(events(week_of_purchases()))


@pytest.fixture(scope="module")
def cluster(new_cluster, week):
    cluster = new_cluster()
    with Outputs(cluster, 0, [feed.topic for feed in FEEDS]) as outputs:
        outputs.publish(week)
        outputs.commit()
    return cluster


def told(week, subject, intent_id, field):
    return [
        (event.fields[field], json.loads(event.headers().get("details", "null")))
        for event in week
        if (event.feed.subject, event.fields.get("intent_id")) == (subject, intent_id)
    ]


def test_a_hold_is_told_with_what_was_held_and_settles_at_its_final_price(week):
    held = METADATA | {"hold_minor": 120_00}
    captured = held | {"captured_minor": 87_50}

    assert told(week, "decision", "ride", "amount_minor") == [(120_00, held)] * 2
    assert told(week, "approval", "ride", "step") == [("requested", held), ("approved", held)]
    assert told(week, "attempt", "ride", "step") == [
        (step, captured) for step in ("captured", "permitted", "answered", "settled")
    ]
    assert told(week, "callback", "ride", "amount_minor") == [(87_50, captured)]
    [(postings, details)] = told(week, "settlement", "ride", "postings")
    assert (sorted(each["amount_minor"] for each in postings), details) == ([-8750, 8750], METADATA)


def test_a_hold_that_expires_moves_no_money(week):
    held = {"hold_minor": 60_00}
    assert told(week, "decision", "hotel", "reason") == [(None, held), ("expired", held)]
    assert told(week, "settlement", "hotel", "kind") == []


def test_due_date_delegation_and_metadata_are_told_and_a_plain_payment_has_no_header(week):
    due = {"execute_at": "2026-03-11T09:00:00Z"}
    assert told(week, "decision", "invoice", "status") == [("authorized", due)]
    assert told(week, "decision", "dinner", "reason") == [("delegation", {"delegation": "trip"})]
    assert told(week, "run", "tea", "step") == [("paid", METADATA)]
    assert [each.headers() for each in week if each.key == "acme/plain"] == [{}] * 5


def test_a_released_journal_gives_no_header_so_what_was_published_from_it_still_agrees():
    entries = [unseal(line) for line in RELEASED.read_bytes().splitlines()]
    replica = Replica(entries[0].ledger_id, MemoryRows())

    derived = [event for entry in entries for event in apply_and_derive(replica, entry, FEEDS)]

    assert len(derived) > 20
    assert [event.id for event in derived if event.headers()] == []


def test_the_released_client_and_plain_fastavro_read_every_topic(week, cluster, kafka):
    records = {feed.subject: committed(kafka, cluster.name(feed.topic)) for feed in FEEDS}
    for subject, held in records.items():
        assert any("details" in dict(record.headers()) for record in held), subject
    values = [(subject, each.value().hex()) for subject in records for each in records[subject]]

    prefix = cluster.settings.topic_prefix
    read = run_released(READ_EVERYTHING, values=values, kafka=kafka, prefix=prefix)

    assert sorted(read["ids"]) == sorted(event.id for event in week)
    assert dict(read["paid"]) == {
        "plain": "5.00",
        "invoice": "30.00",
        "ride": "87.50",
        "lunch": "15.00",
        "tea": "6.00",
    }


def test_todays_reader_has_the_details(cluster, kafka):
    prefix = cluster.settings.topic_prefix
    with SettlementReader(kafka, state=":memory:", topic_prefix=prefix) as reader:
        read = {each.intent_id: each for each in reader.read()}

    plain = read["plain"]
    assert (plain.metadata, plain.execute_at, plain.delegation) == ({}, None, None)
    assert (read["ride"].metadata, read["lunch"].delegation) == (dict(LABELS), "trip")
    assert format_time(to_ms(read["invoice"].execute_at)) == "2026-03-11T09:00:00Z"
