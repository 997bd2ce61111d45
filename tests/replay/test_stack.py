"""`paylatch replay` beside a running ledger."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from paylatch_schemas.times import format_time, parse_time
from paylatch_streams.ledger.clock import wall_ms
from tests.cli.terminal import refused
from tests.replay.journals import replayed, save
from tests.system.api import Account, Api, ok
from tests.waiting import eventually


@pytest.fixture
def account(stack):
    return Account(stack, daily="5000.00")


@pytest.fixture
def source(stack, account):
    return "--kafka", stack.kafka, "--topic-prefix", stack.topic_prefix, "--account", account.id


@pytest.fixture
def views(stack, account):
    auditor = account.add_token("auditor")
    return "--compare", "--redis", stack.redis, "--url", stack.url, "--token", auditor.token


def test_kafka_and_an_export_give_what_the_api_gives(account, source, tmp_path):
    for intent_id, amount in {"a": "40", "over": "151", "signed": "120", "waits": "130"}.items():
        ok(account.agent.propose(intent_id, amount))
    account.approve("signed")
    account.owner.reaches("a", "settled")
    at = account.owner.reaches("signed", "settled")["updated_at"]
    export = save(tmp_path, account.export().splitlines())

    answer = replayed(*source, "--redecide")

    assert answer == replayed("--file", export, "--redecide")
    listed = account.owner.items("/v1/payments")
    assert answer["payments"] == {each["intent_id"]: each["status"] for each in listed}
    assert answer["findings"] == []
    budget = account.budget()
    tonight = format_time(parse_time(budget["daily"]["resets_at"]) - 1)
    assert replayed(*source, "--at", tonight)["budgets"] == {"ops": budget}
    assert replayed(*source, "--at", at)["payments"]["signed"] == "settled"


def test_comparing_is_clean_while_payments_flow_and_complete_once_they_stop(account, source, views):
    stop = threading.Event()

    def pay():
        number = 0
        while not (number and stop.is_set()):
            number += 1
            ok(account.agent.propose(f"p{number}", "0.01"))
            account.agent.reaches(f"p{number}", "settled")
        return number

    def caught_up():
        answer = replayed(*source, *views)
        assert answer["findings"] == []
        tallies = answer["compared"]
        return all(each["compared"] and not each["behind"] for each in tallies.values()) and tallies

    with ThreadPoolExecutor(1) as pool:
        paid = pool.submit(pay)
        try:
            for _ in range(2):
                assert replayed(*source, *views, "--redecide")["findings"] == []
        finally:
            stop.set()
    payments = paid.result()

    assert eventually(caught_up)["gateway"]["compared"] == payments + 1


def test_a_token_of_another_account_is_refused(stack, source):
    other = ("--compare", "--url", stack.url, "--token", Account(stack).owner.token)

    assert "needs a token of account" in refused("replay", *source, *other)


def test_a_delegates_hold_and_a_due_date_are_the_same_in_every_copy(account, source, views):
    def in_days(days):
        return format_time(wall_ms() + days * 86_400_000)

    trip = {"id": "trip", "total": "60", "expires_at": in_days(1)}
    delegate = Api(account.url, ok(account.agent.post("/v1/delegations", trip))["token"])
    ok(delegate.propose("ride", "25", capture="manual", metadata={"cost_centre": "travel"}))
    ok(delegate.post("/v1/payments/ride/capture", {"amount": "18.40"}))
    ok(account.agent.propose("rent", "70", execute_at=in_days(3)))
    account.owner.reaches("ride", "settled")

    def caught_up():
        answer = replayed(*source, *views, "--redecide")
        assert answer["findings"] == []
        tallies = answer["compared"].values()
        return all(each["compared"] and not each["behind"] for each in tallies) and answer

    answer = eventually(caught_up)

    assert answer["balances"]["EUR"]["payee:nord"] == "18.40"
    assert list(answer["budgets"]["ops"]["scheduled"].values()) == ["70.00"]
