"""One stack, with metrics and debug logs on. The last test stops it."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from paylatch_infra.ports import free_port, is_listening
from paylatch_services.commands.dev_stack import EXTRA_ROLES, ROLES
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.console.browser import Browser
from tests.operations.logs import assert_no_secret_is_logged, lines_of
from tests.operations.rules import metrics_in_rules
from tests.stacks import ThrowawayStack
from tests.system.api import Account, ok
from tests.waiting import eventually

PORTS = {}
SHARERS = ("ledger", "views", "publisher", "notary", "notify")
FOLLOWERS = ("gateway", "intake", *SHARERS[1:])


@pytest.fixture(scope="module")
def stack(kafka, redis_url, tmp_path_factory):
    def with_metrics(program):
        PORTS[program.name] = port = free_port()
        env = {**program.env, "PAYLATCH_METRICS_PORT": str(port)}
        return replace(program, env=env, stop_timeout_s=60)

    env = {
        "PAYLATCH_KAFKA": kafka,
        "PAYLATCH_REDIS": redis_url,
        "PAYLATCH_SHARDS": "1",
        "PAYLATCH_TOPIC_PREFIX": f"test-{os.urandom(4).hex()}",
        "PAYLATCH_LOG_LEVEL": "debug",
    }
    with ThrowawayStack(tmp_path_factory.mktemp("stack"), env=env, adapt=with_metrics) as running:
        eventually(lambda: all(map(is_listening, PORTS.values())))
        yield running


def scrape(url):
    text = httpx.get(f"{url}/metrics", trust_env=False, timeout=30).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def samples(role):
    return scrape(f"http://127.0.0.1:{PORTS[role]}")


def value(role, name, **labels):
    found = [
        sample.value
        for sample in samples(role)
        if sample.name == f"paylatch_{name}" and labels.items() <= sample.labels.items()
    ]
    return sum(found) if found else None


def asking(stack, path, headers):
    """Returns once the request is sent."""
    connection = HTTPConnection("127.0.0.1", port := httpx.URL(stack.url).port)
    connection.request("GET", path, headers={"Host": f"localhost:{port}", **headers})
    return closing(connection)


def test_debug_logs_follow_a_payment_through_the_roles_and_hold_no_secret(stack, bank):
    account, shaky = assert_no_secret_is_logged(stack, bank)
    about = {"account": account.id, "intent_id": shaky, "level": "debug"}
    for role in ROLES:
        eventually(lambda r=role: any(about.items() <= x.items() for x in lines_of(stack, r)))


def test_metrics_count_decisions_and_what_is_open(stack, bank):
    account, outcomes = Account(stack), ("authorized", "awaiting_approval", "denied")
    before = [value("ledger", "decisions_total", outcome=outcome) for outcome in outcomes]
    bank.arm("key_expired", intent_id="lost")
    for intent_id, amount in [("lost", "1.00"), ("big", "120.00"), *[("huge", "999.00")] * 2]:
        ok(account.agent.propose(intent_id, amount))

    after = [value("ledger", "decisions_total", outcome=outcome) for outcome in outcomes]
    assert after == [count + 1 for count in before]
    eventually(lambda: value("ledger", "open_payments", status="awaiting_approval") == 1)
    eventually(lambda: value("ledger", "open_payments", status="unknown") == 1)
    assert value("ledger", "oldest_unknown_seconds") > 0
    assert value("ledger", "commit_seconds_count") > 0
    assert value("settler", "rail_calls_total", rail="sandbox", action="send", result="no_answer")
    assert value("settler", "rail_breaker", rail="sandbox") == 1
    assert account.id not in repr([samples(role) for role in PORTS])


def test_an_idle_stack_has_no_lag_despite_commit_markers(stack):
    Account(stack)
    cluster = Cluster(Settings(kafka=stack.kafka, topic_prefix=stack.topic_prefix))
    producer = cluster.producer({"transactional.id": cluster.name("test")})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(cluster.name(Topic.PROPOSALS), b"unreadable", partition=0)
    producer.commit_transaction(30)

    for lane in ("controls", "proposals"):
        eventually(lambda lane=lane: value("ledger", "lag_records", topic=lane, shard="0") == 0)
    for role in FOLLOWERS:
        eventually(lambda role=role: value(role, "lag_records", topic="journal") == 0)
    assert value("ledger", "lag_records", topic="journal") is None
    eventually(lambda: value("notary", "oldest_unsigned_seconds") == 0)
    held = {"ledger": 1, "views": 1, "publisher": 2, "notary": 1, "notify": 1}  # One is the mirror.
    eventually(lambda: {role: value(role, "shard_held") for role in SHARERS} == held)


def test_every_metric_that_a_rule_names_is_exported(stack):
    account = Account(stack)
    ok(account.agent.propose("plain", "1.00"))
    exported = {sample.name for sample in scrape(stack.url)}

    def missing():
        exported.update(sample.name for role in PORTS for sample in samples(role))
        return metrics_in_rules() - exported

    # Nothing is broken or stalled here; test_shards.py and test_stalls.py show those two.
    eventually(lambda: missing() == {"paylatch_shard_broken", "paylatch_stalled_seconds"})


def test_sigterm_ends_long_polls_reports_calls_in_flight_and_exits_cleanly(stack, bank):
    account, bank_pid = Account(stack), stack.pids["bank"]
    ok(account.agent.propose("first", "2.00"))
    account.agent.reaches("first", "settled")

    with ThreadPoolExecutor(len(EXTRA_ROLES)) as threads:
        assert set(threads.map(stack.stop_role, EXTRA_ROLES)) == {0}

        os.kill(bank_pid, signal.SIGSTOP)  # The slowest bank there is.
        try:
            ok(account.agent.propose("slow", "1.00"))
            account.agent.reaches("slow", "processing")
            settler = threads.submit(stack.stop_role, "settler")
            eventually(lambda: any(x["event"] == "stopping" for x in lines_of(stack, "settler")))
        finally:
            os.kill(bank_pid, signal.SIGCONT)
        assert settler.result() == 0
    assert account.agent.payment("slow")["status"] == "settled"
    assert account.events("outcome_unknown") == []
    assert account.paid(bank) == ["first", "slow"]

    ok(account.agent.propose("waiting", "3.00"))
    cookies = "; ".join(map("=".join, Browser(stack).join(account).http.cookies.items()))
    token = {"Authorization": f"Bearer {account.agent.token}"}
    with (
        asking(stack, "/v1/payments/waiting?wait=30", token) as payment,
        asking(stack, "/console/inbox", {"Cookie": cookies, "Paylatch-After": "999999"}) as page,
    ):
        account.agent.payment("waiting")  # So the earlier requests have been read.
        assert stack.stop_role("gateway") == 0
        assert json.load(payment.getresponse())["status"] == "authorized"
        assert page.getresponse().status == 200

    assert [stack.stop_role(role) for role in ("ledger", "bank")] == [0, 0]
    for role in PORTS:
        assert [x for x in lines_of(stack, role) if "exception" in x] == []
