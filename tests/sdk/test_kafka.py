"""The signing producer and the settlements reader, on a real broker."""

import secrets
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from paylatch import OutcomeUnknown, PaylatchError
from paylatch.kafka import IntentProducer, SettlementReader
from paylatch_schemas import avro
from paylatch_schemas.avro.details import details_in
from tests.publisher.consumer import committed
from tests.publisher.released import run_released
from tests.sdk.support import add_signing_key, invoice, paid, topic_prefix
from tests.system.api import POLICY, Account, ok
from tests.waiting import eventually


def expiring(*args, **more):
    return invoice(*args, expires_at=datetime.now(UTC) + timedelta(minutes=5), **more)


def producer_for(stack, account, tmp_path, **options):
    key_id = add_signing_key(account, tmp_path / "key")
    key = load_pem_private_key((tmp_path / "key").read_bytes(), None)
    options = {"key_id": key_id, "topic_prefix": topic_prefix(stack), **options}
    return IntentProducer(stack.kafka, account=account.id, agent="ops", private_key=key, **options)


def create_topics(kafka, *names):
    admin = AdminClient({"bootstrap.servers": kafka})
    for created in admin.create_topics([NewTopic(name, 1) for name in names]).values():
        created.result()
    for name in names:
        eventually(lambda name=name: admin.list_topics(name, 10).topics[name].partitions)


@pytest.mark.parametrize("encoding", ["json", "avro"])
def test_an_intent_goes_in_and_its_settlement_comes_out(encoding, stack, tmp_path):
    account = Account(stack)
    intent = expiring("a", confidence=90, evidence={"tool_calls": [{"name": "read_invoice"}]})

    with producer_for(stack, account, tmp_path, encoding=encoding) as producer:
        first = producer.send(intent, expiring("b", "900"), expiring("c", "1.005"))
        again = producer.send(intent, expiring("a", "46"))
        with pytest.raises(ValueError, match="needs an expires_at"):
            producer.send(expiring("never-sent"), invoice("d"))
    with SettlementReader(
        stack.kafka, state=tmp_path / "state", topic_prefix=topic_prefix(stack)
    ) as reader:
        [settled] = eventually(lambda: [s for s in reader.read() if s.account == account.id])

    assert [(each.outcome, each.status, each.field) for each in first] == [
        ("accepted", "authorized", None),
        ("accepted", "denied", None),
        ("rejected", None, "amount"),
    ]
    assert [each.outcome for each in again] == ["replayed", "conflict"]
    assert (settled.intent_id, settled.kind, settled.amount) == ("a", "payment", Decimal("45.00"))
    assert paid(stack, account) == [("a", 45_00)]


def test_a_hold_and_a_due_date_go_in_by_avro_and_only_the_final_price_is_paid(stack, tmp_path):
    account, now = Account(stack), datetime.now(UTC).replace(microsecond=0)
    friday, end, labels = now + timedelta(days=3), now + timedelta(days=4), {"team": "Küche"}
    ride = invoice("ride", "50", capture="manual", expires_at=end, metadata=labels)

    with producer_for(stack, account, tmp_path, encoding="avro") as producer:
        results = producer.send(ride, invoice("rent", "30", execute_at=friday, expires_at=end))
        ok(account.agent.post("/v1/payments/ride/capture", {"amount": "42.10"}))
        account.agent.reaches("ride", "settled")
        results += producer.send(ride)
    with SettlementReader(
        stack.kafka, state=":memory:", topic_prefix=topic_prefix(stack)
    ) as reader:
        [settled] = eventually(lambda: [s for s in reader.read() if s.account == account.id])

    assert [(each.outcome, each.waits_for, each.waits_until) for each in results] == [
        ("accepted", "capture", end),
        ("accepted", "due_date", friday),
        ("replayed", None, None),
    ]
    assert (settled.amount, settled.metadata) == (Decimal("42.10"), labels)
    assert paid(stack, account) == [("ride", 42_10)]


def test_the_released_producer_is_understood_and_reads_a_result_that_waits(stack, tmp_path):
    account = Account(stack)
    key_id = add_signing_key(account, tmp_path / "key")
    signer = {"account": account.id, "agent": "ops", "key_id": key_id}
    options = {**signer, "topic_prefix": topic_prefix(stack)}
    script = """
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from paylatch import Intent
from paylatch.kafka import IntentProducer

key, end = load_pem_private_key(given["pem"].encode(), None), datetime.now(UTC) + timedelta(days=2)
intent = Intent("old", amount=Decimal(120), currency="EUR", payee="nord", expires_at=end)
with IntentProducer(given["kafka"], private_key=key, encoding="avro", **given["options"]) as sender:
    answer = [[each.outcome, each.status] for each in sender.send(intent)]
"""
    given = {"kafka": stack.kafka, "pem": (tmp_path / "key").read_text(), "options": options}

    assert run_released(script, **given) == [["accepted", "awaiting_approval"]]
    opens = datetime.now(UTC) + timedelta(hours=6)
    hours = {"from": f"{opens:%H:%M}", "to": f"{opens + timedelta(hours=1):%H:%M}"}
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "hours": hours}))
    account.approve("old")

    assert run_released(script, **given) == [["replayed", "authorized"]]
    results = committed(stack.kafka, f"{topic_prefix(stack)}.results")
    _, last = (each for each in results if each.key() == f"{account.id}/old".encode())
    assert details_in(last.headers())["waits_for"] == "hours"


def test_with_nobody_answering_the_outcome_is_not_known(stack, tmp_path):
    prefix = f"test-{secrets.token_hex(4)}"
    with producer_for(stack, Account(stack), tmp_path, topic_prefix=prefix) as producer:
        with pytest.raises(PaylatchError, match="Check topic_prefix"):
            producer.send(expiring("a"))
        create_topics(stack.kafka, f"{prefix}.intents", f"{prefix}.results")
        with pytest.raises(OutcomeUnknown, match="send the same intents again"):
            producer.send(expiring("a"), timeout_s=0.2)


def test_the_reader_skips_repeats_and_loses_nothing_across_restarts(kafka, tmp_path):
    prefix, rebuilt = (f"test-{secrets.token_hex(4)}" for _ in range(2))
    create_topics(kafka, f"{prefix}.settlements", f"{rebuilt}.settlements")
    producer = Producer({"bootstrap.servers": kafka, "transactional.id": prefix})
    producer.init_transactions(30)

    def publish(prefix, event_ids, end=producer.commit_transaction):
        producer.begin_transaction()
        for event_id in event_ids:
            event = {"event_id": event_id, "account": "acme", "seq": 1, "recorded_at": 0}
            event |= {"kind": "fee", "amount_minor": 1, "currency": "EUR", "postings": []}
            producer.produce(f"{prefix}.settlements", avro.encode("settlement", event))
        producer.flush(30)
        end(30)

    def read_until(last, prefix):
        """A new reader, which dies with `last` in hand."""
        seen = ""
        with SettlementReader(kafka, state=tmp_path / "state", topic_prefix=prefix) as reader:
            for settlement in reader.read(follow=True):
                seen += settlement.event_id
                if settlement.event_id == last:
                    return seen
        raise AssertionError("a following reader ended")

    publish(prefix, "x", end=producer.abort_transaction)
    publish(prefix, "abacbde")
    publish(rebuilt, "fedcbag")

    assert read_until("c", prefix) == "abc"
    assert read_until("e", prefix) == "cde"
    assert read_until("g", rebuilt) == "feg"
