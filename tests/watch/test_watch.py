"""The publisher and the watch in a whole stack, on a real broker."""

import os
import signal
import time
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from redis import Redis

from paylatch_schemas import avro
from tests.cli import terminal
from tests.publisher.consumer import committed, decode
from tests.system.api import Account, ok
from tests.waiting import eventually

PREFIX = f"test-{os.urandom(4).hex()}"


@pytest.fixture(scope="module")
def stack(start_stack):
    with start_stack(extras=["publisher", "watch"], PAYLATCH_TOPIC_PREFIX=PREFIX) as running:
        yield running


def deny(account, *intent_ids):
    for intent_id in intent_ids:
        assert ok(account.agent.propose(intent_id, "999.00"))["status"] == "denied"


def seen(account):
    return ok(account.owner.get("/v1/alerts"))


def denials(account):
    return sum(agent["denials"] for agent in seen(account)["agents"])


def is_paused(account):
    return ok(account.owner.get("/v1/agents/ops"))["paused"]


def records_of(stack, topic, account):
    records = committed(stack.kafka, f"{PREFIX}.{topic}")
    return [each for each in records if each.key().startswith(f"{account.id}/".encode())]


def wait_until_committed(stack, topic):
    """Until the watch would not read the topic's records again."""
    records = committed(stack.kafka, f"{PREFIX}.{topic}")
    partitions = [TopicPartition(f"{PREFIX}.{topic}", n) for n in {r.partition() for r in records}]
    group = {"bootstrap.servers": stack.kafka, "group.id": f"{PREFIX}.watch"}

    def passed():
        offsets = {at.partition: at.offset for at in onlooker.committed(partitions, 10)}
        return all(offsets[each.partition()] > each.offset() for each in records)

    with closing(Consumer(group)) as onlooker:
        eventually(passed)


def test_a_settlement_reaches_finance_the_owner_and_the_operator(stack):
    account, neighbour = Account(stack), Account(stack)
    ok(account.agent.propose("inv-1", "45.00"))
    paid = account.agent.reaches("inv-1", "settled")

    [record] = eventually(lambda: records_of(stack, "settlements", account))
    schemas = [item["schema"] for item in account.agent.items("/v1/schemas")]
    settlement = decode(record.value(), schemas)
    assert record.key().decode() == f"{account.id}/inv-1"
    assert (settlement["amount_minor"], settlement["provider_ref"]) == (4500, paid["provider_ref"])

    figures = eventually(lambda: seen(account)["agents"])
    assert figures == [{"agent": "ops", "denials": 0, "spent": {"EUR": "45.00"}}]
    [rail] = eventually(lambda: ok(account.operator.get("/v1/alerts"))["rails"])
    assert (rail["rail"], rail["errors"]) == ("sandbox", 0)
    assert seen(account)["rails"] == seen(neighbour)["agents"] == []
    assert account.agent.get("/v1/alerts").status_code == 403
    assert "45.00 EUR" in terminal.ok("alerts", "--url", stack.url, "--token", account.owner.token)


def test_without_the_opt_in_denials_raise_an_alert_and_no_pause(stack):
    account = Account(stack)
    deny(account, *(f"inv-{number}" for number in range(10)))

    [alert] = eventually(lambda: seen(account)["items"])
    assert (alert["kind"], alert["agent"]) == ("agent_denials", "ops")
    [record] = records_of(stack, "alerts", account)
    assert decode(record.value())["event_id"] == alert["id"]
    assert not is_paused(account)

    with Redis.from_url(stack.redis) as cache:
        [ours] = cache.keys(f"*:watch:agents:{account.id}")
        cache.delete(*cache.keys(ours.partition(b":agents:")[0] + b":*"))
    assert eventually(lambda: seen(account)["items"]) == [alert]


def test_aborted_repeated_old_and_unreadable_records_count_for_nothing(stack):
    account = Account(stack, auto_pause={"count": 3, "per_s": 600})
    deny(account, "real")
    [real] = eventually(lambda: records_of(stack, "decisions", account))
    producer = Producer({"bootstrap.servers": stack.kafka, "transactional.id": account.id})
    producer.init_transactions(30)

    def write(values, end):
        producer.begin_transaction()
        for value in values:
            producer.produce(real.topic(), value, key=real.key(), partition=real.partition())
        producer.flush(30)
        end(30)

    def like_real(seq, **changes):
        return avro.encode("decision", decode(real.value()) | {"seq": seq, **changes})

    yesterday_ms = int(time.time() - 86_400) * 1000
    write([like_real(seq) for seq in (100, 101, 102)], producer.abort_transaction)
    old = [like_real(seq, recorded_at=yesterday_ms) for seq in (200, 201, 202)]
    last = like_real(300, auto_pause=None)
    write([real.value(), real.value(), b"junk", *old, last], producer.commit_transaction)

    assert eventually(lambda: (count := denials(account)) >= 2 and count) == 2
    assert not is_paused(account)
    wait_until_committed(stack, "decisions")


def test_windows_outlive_a_kill_and_payments_do_not_wait_for_the_watch(stack):
    account = Account(stack, auto_pause={"count": 3, "per_s": 600})
    deny(account, "a", "b")
    eventually(lambda: denials(account) == 2)
    wait_until_committed(stack, "decisions")  # So only the changelogs can bring them back.
    wait_until_committed(stack, "watch-sightings")
    os.kill(stack.pids["watch"], signal.SIGKILL)
    stack.stop_role("watch")

    ok(account.agent.propose("meanwhile", "5.00"))
    account.agent.reaches("meanwhile", "settled")
    deny(account, "c")
    assert not is_paused(account)

    stack.start_role("watch")
    eventually(lambda: is_paused(account))
    [alert] = eventually(lambda: seen(account)["items"])
    assert alert["kind"] == "auto_pause"

    deny(account, "while-paused")
    ok(account.owner.post("/v1/agents/ops/resume"))
    deny(account, "d")
    assert eventually(lambda: (count := denials(account)) >= 4 and count) == 4
    assert not is_paused(account)
