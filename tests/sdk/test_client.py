"""Both clients, against a real stack."""

import asyncio
import inspect
import re
import secrets
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from unittest.mock import create_autospec

import httpx
import pytest

from paylatch import AsyncClient, Client, NoAnswer, OutcomeUnknown, Problem, derive_intent_id
from tests.sdk.support import bank_of, both, client_of, invoice, paid, run_as_agent
from tests.system.api import POLICY, Account, in_parallel, ok
from tests.waiting import eventually


def connect(kind, account, **options):
    return client_of(kind, account.url, account.agent.token, **options)


@pytest.fixture
def account(stack):
    return Account(stack)


@pytest.fixture
def client(account):
    with connect("sync", account) as client:
        yield client


def test_both_clients_take_the_same_arguments():
    def methods(kind):
        return {
            name: inspect.signature(method).parameters
            for name, method in vars(kind).items()
            if not name.startswith("_") and "close" not in name
        }

    assert methods(Client) == methods(AsyncClient) != {}


def test_the_methods_are_ordinary_functions_that_can_be_mocked():
    mocked = create_autospec(AsyncClient, instance=True)

    asyncio.run(mocked.pause_agent("ops"))

    mocked.pause_agent.assert_awaited_once_with("ops")
    with pytest.raises(TypeError, match="if_match"):
        mocked.set_policy("ops", POLICY)


def test_the_manual_names_every_method():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "python.md").read_text()
    methods = {name for name in vars(Client) if not name.startswith("_")} - {"close"}

    assert {name for name in methods if f"`{name}(" not in manual} == set()


def test_the_manuals_first_lines_pay_once(stack, account):
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "python.md").read_text()
    code = re.search(r"```python\n(.*?)```", manual, re.S)[1]

    for _ in range(2):
        result = run_as_agent(stack, account, "-c", code)
        assert result.stdout.startswith("settled "), result.stderr

    assert paid(stack, account) == [(derive_intent_id("invoice", "nord", "090"), 19_90)]


@both
def test_an_agents_day(kind, stack, account):
    with connect(kind, account) as client:
        assert client.dry_run(invoice("a")).status == "authorized"
        assert client.pay(invoice("a")).amount == Decimal("45.00")
        assert client.pay(invoice("b", "120")).status == "awaiting_approval"
        assert client.propose(invoice("c", "130")).status == "awaiting_approval"
        assert client.budget().daily.remaining == Decimal("205.00")
        assert client.wait("b", timeout_s=0.05, for_person=True).status == "awaiting_approval"
        account.approve("b")
        assert client.wait("b", for_person=True).status == "settled"
        assert client.withdraw("c").reason == client.get("c").reason == "withdrawn"
        assert client.pay(invoice("c", "130")).intent_id == "c"
        assert [each.intent_id for each in client.payments()] == ["c", "b", "a"]
        assert [each.intent_id for each in client.payments(status="cancelled")] == ["c"]
        with pytest.raises(Problem, match="too_late"):
            client.withdraw("a")
        with pytest.raises(Problem, match="intent_conflict"):
            client.pay(invoice("a", "46"))

        ok(account.owner.put("/v1/contexts/trip", {"fields": {"city": "Oslo"}}))
        assert client.start_task("t", context="trip", invalidating=["city"]).delivery is None
        ok(account.owner.put("/v1/contexts/trip", {"fields": {"city": "Rome"}}))
        assert client.finish_task("t", summary="A hotel").delivery == "discard"
        assert client.get_task("t").summary == "A hotel"

    assert paid(stack, account) == [("a", 45_00), ("b", 120_00)]


def test_a_run_is_paid(stack, account, client):
    terms = {"agent": "ops", "purpose": "Ink", "payees": ["nord"], "currency": "EUR"}
    terms |= {"per_run": "50.00", "when": {"signal": "ink", "op": "eq", "value": "low"}}
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat(timespec="seconds")
    ok(account.owner.put("/v1/mandates/ink", {**terms, "valid_until": until}))
    ok(account.owner.post("/v1/signals", {"id": "1", "name": "ink", "value": "low"}))

    [run] = eventually(lambda: list(client.runs()))
    client.pay(invoice("a", run.per_run, run=run.id))

    assert paid(stack, account) == [("a", 50_00)]


def test_a_denial_uses_one_id_until_its_cause_is_gone(stack, account, client):
    def set_cap(amount):
        ok(
            account.owner.put(
                "/v1/agents/ops/policy", {**POLICY, "per_payment": amount, "approval_above": amount}
            )
        )

    set_cap("10.00")
    assert [client.pay(invoice("a")).reason for _ in range(4)] == ["per_payment_limit"] * 4
    assert [each.intent_id for each in client.payments()] == ["a"]

    set_cap("150.00")
    assert client.pay(invoice("a")).status == "settled"

    set_cap("10.00")
    assert client.pay(invoice("a"), max_ids=1).status == "settled"
    assert paid(stack, account) == [("a:try-2", 45_00)]


def test_racing_callers_pay_once_after_a_decline(stack, account, client):
    first = secrets.token_hex(6)
    with bank_of(stack) as bank:
        bank.arm("decline", intent_id=first)
    intent = invoice(first, reference=None)  # So that only the IDs prevent a second payment.

    assert client.pay(intent, max_ids=1).status == "failed"
    payments = in_parallel(client.pay, [intent] * 6)

    assert {(each.intent_id, each.status) for each in payments} == {(f"{first}:try-2", "settled")}
    assert paid(stack, account) == [(f"{first}:try-2", 45_00)]


def test_what_a_person_rejected_is_not_proposed_again(account, client):
    client.pay(invoice("a", "120"))
    account.approve("a", "reject")

    assert client.pay(invoice("a", "120")).reason == "rejected"
    assert [each.intent_id for each in client.payments()] == ["a"]


@both
def test_a_lost_answer_is_asked_for_again_and_new_fields_are_ignored(kind, stack, account, tamper):
    bodies = []

    def lose_the_first(request, response):
        if request.method == "POST":
            bodies.append(request.content)
            if len(bodies) == 1:
                raise httpx.ReadError("lost")
        if request.url.path.startswith("/v1/payments"):
            return httpx.Response(200, json={**response.json(), "added_later": {"a": 1}})
        return response

    tamper(lose_the_first)
    with connect(kind, account) as client:
        assert client.pay(invoice("a")).status == "settled"

    assert len(bodies) == 2 and bodies[0] == bodies[1]
    assert paid(stack, account) == [("a", 45_00)]


@both
@pytest.mark.parametrize("statuses", [[503] * 9, [500], [200], [503, 401]], ids=str)
def test_a_write_without_a_clear_answer_is_not_known(kind, statuses, account, tamper):
    answers = iter(statuses)
    tamper(lambda request, _: httpx.Response(next(answers), text="Oops", request=request))
    patience_s = 0 if len(statuses) > 2 else 60

    with connect(kind, account, patience_s=patience_s) as client:  # noqa: SIM117
        with pytest.raises(OutcomeUnknown, match="not known"):
            client.propose(invoice("a", "120"))


def test_losing_the_gateway_while_paying_does_not_say_that_nothing_changed(stack, account, tamper):
    def fail_reads(request, response):
        if request.url.path == "/v1/payments":
            return httpx.Response(201, json={**response.json(), "status": "processing"})
        if request.url.path == "/v1/payments/a":
            raise httpx.ConnectError("refused")
        return response

    tamper(fail_reads)
    with connect("sync", account, patience_s=0) as client:
        with pytest.raises(OutcomeUnknown, match="Call pay again"):
            client.pay(invoice("a"))
        with pytest.raises(NoAnswer, match="Nothing was changed"):
            client.get("a")

    assert eventually(lambda: paid(stack, account)) == [("a", 45_00)]
