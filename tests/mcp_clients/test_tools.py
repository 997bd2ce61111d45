"""`/mcp` on real Kafka, with the official client."""

from functools import partial

import httpx
import pytest

from tests.mcp_clients.clients import (
    VERSIONS,
    call,
    in_a_loop,
    in_both_protocols,
    intent,
    over_http,
    refusal,
    text_of,
)
from tests.mcp_clients.story import tell_story
from tests.system.api import Account, Api, ok
from tests.system.test_mandates import open_a_run

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
REVOKE = {**LIST, "method": "tools/call", "params": {"name": "revoke_delegation"}}
ACCEPT = {"Accept": "application/json, text/event-stream"}
PLAIN_KEYWORDS = {
    *("type", "description", "properties", "required", "additionalProperties", "items"),
    *("pattern", "format", "minLength", "maxLength", "minimum", "maximum", "maxItems", "enum"),
}
FETCH = {"intent_id": "a", "url": "http://127.0.0.1/", "max_amount": "1"}
MISTAKES = [
    ("propose_payment", intent("a", "1", refrence="088"), "did you mean 'reference'?"),
    ("propose_payment", intent("a", 1.505), "amount: '1.505' is too precise"),
    ("propose_payment", intent("a", "1.005"), "amount: "),
    ("propose_payment", intent("a", "1", confidence=True), "confidence: "),
    ("propose_payment", intent("a", "1", evidence={"reasonin": "x"}), "evidence.reasonin: unknown"),
    ("propose_payment", intent("a", "1", evidence={"reasoning": 7}), "evidence.reasoning: "),
    ("propose_payment", None, "intent_id: is required"),
    ("dry_run_payment", intent("a", "1", agent="other"), "agent: unknown field"),
    ("fetch_url", {**FETCH, "max_amount": 1e-7}, "max_amount: '0.0000001' is too precise"),
    ("fetch_url", {**FETCH, "max_amount": "0.0000001"}, "max_amount: "),
    ("fetch_url", {**FETCH, "headers": ["Accept"]}, 'headers: write each once, as "Name: value"'),
    ("fetch_url", {**FETCH, "headers": ["A b: c"]}, "is not the name of a header"),
    ("read_response", {"intent_id": "a", "offset": -1}, "offset: "),
    ("get_payment", {"intent_id": 7}, "intent_id: "),
    ("withdraw_payment", {"intent_id": "waiting", "force": True}, "force: unknown field"),
    ("get_budget", {"agent": "other"}, "agent: unknown field"),
    ("find_payments", {"status": "paid"}, "status: must be 'denied'"),
    ("find_payments", {"metadata": "trip=oslo"}, "metadata: must be an object, or one as JSON"),
    ("find_payees", {"limit": "0"}, "limit: "),
    ("list_open_runs", {"cursor": 1}, "cursor: "),
    ("start_task", {"id": "t", "context": "maria", "cosmetic": ["a", 1]}, "cosmetic.1: "),
    ("finish_task", {"id": "t", "summary": None}, "summary: "),
]


@pytest.fixture
def trusted(account):
    """An agent whose policy has a use for every tool."""
    return account.add_agent("trusted", origins=[account.url], may_request_payees=True, refunds={})


@in_both_protocols
@in_a_loop
async def test_the_official_client_completes_the_demo_story(account, bank, mode):
    async with over_http(account.agent, mode) as client:
        assert client.protocol_version == VERSIONS[mode]
        await tell_story(partial(call, client), account, bank)


@in_a_loop
async def test_no_tool_approves_resumes_or_edits(trusted):
    async with over_http(trusted) as client:
        tools = (await client.list_tools()).tools
        assert (await refusal(client, "approve_payment", {}))["code"] == "unknown_tool"

    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        "propose_payment": False,
        "fetch_url": False,
        "read_response": True,
        "dry_run_payment": True,
        "get_payment": True,
        "withdraw_payment": False,
        "capture_payment": False,
        "find_payments": True,
        "get_budget": True,
        "find_payees": True,
        "request_payee": False,
        "get_payee_request": True,
        "create_delegation": False,
        "get_delegation": True,
        "list_delegations": True,
        "revoke_delegation": False,
        "list_open_runs": True,
        "start_task": False,
        "finish_task": False,
    }


@in_a_loop
async def test_argument_schemas_have_no_reference_union_or_untyped_value(trusted):
    def check(schema):
        assert set(schema) <= PLAIN_KEYWORDS and isinstance(schema["type"], str), schema
        for field in schema.get("properties", {}).values():
            check(field)
        if schema["type"] == "array":
            check(schema["items"])
        if schema.get("additionalProperties"):
            check(schema["additionalProperties"])

    async with over_http(trusted) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    for schema in schemas.values():
        check(schema)
        assert schema["additionalProperties"] is False and "properties" in schema
    proposal = schemas["propose_payment"]
    assert proposal["required"] == ["intent_id", "currency", "amount"]
    assert "reasoning" in proposal["properties"]["evidence"]["properties"]


@in_a_loop
async def test_a_dry_run_reserves_nothing_and_a_withdrawal_frees_the_budget(account, bank):
    async with over_http(account.agent) as client:
        untouched = await call(client, "get_budget")
        trial = await call(client, "dry_run_payment", intent("big", "120"))
        assert (trial["status"], trial["plan"]["amount"]) == ("awaiting_approval", "120.00")
        assert await call(client, "get_budget") == untouched

        await call(client, "propose_payment", intent("big", "120"))
        assert await call(client, "get_budget") != untouched
        withdrawn = await call(client, "withdraw_payment", {"intent_id": "big"})
        assert (withdrawn["status"], withdrawn["retry"]) == ("cancelled", "new_id")
        assert await call(client, "get_budget") == untouched

    assert untouched["payees"] == [{"id": "nord", "name": "Nord", "category": None}]
    assert (untouched["per_payment"], untouched["paused"]) == ("150.00", False)
    assert account.paid(bank) == []


@in_a_loop
async def test_an_open_run_is_listed_and_paid(account, bank):
    run_id = open_a_run(account)
    async with over_http(account.agent) as client:
        assert [run["id"] for run in (await call(client, "list_open_runs"))["items"]] == [run_id]
        await call(client, "propose_payment", intent("coffee", "4", run=run_id))

    account.agent.reaches("coffee", "settled")
    assert account.paid(bank) == ["coffee"]


@in_a_loop
async def test_a_task_passes_through_the_context_gate(account):
    ok(account.owner.put("/v1/contexts/maria", {"fields": {"request": "a hotel"}}))
    task = {"context": "maria", "invalidating": ["request"]}
    async with over_http(account.agent) as client:
        for name in ("quick", "slow"):
            await call(client, "start_task", {"id": name, **task})
        quick = await call(client, "finish_task", {"id": "quick", "summary": "Hotel Nord"})
        ok(account.owner.put("/v1/contexts/maria", {"fields": {"request": "a tent"}}))
        slow = await call(client, "finish_task", {"id": "slow", "summary": "Hotel Syd"})

    assert (quick["delivery"], slow["delivery"]) == ("apply", "discard")


@in_a_loop
async def test_a_denial_is_no_error_and_its_text_gives_only_the_objections(account):
    async with over_http(account.agent) as client:
        await call(client, "propose_payment", intent("big", "200"))
        result = await client.call_tool("get_payment", {"intent_id": "big"})

    assert not result.is_error
    assert text_of(result)["next_step"].startswith("No money moved")
    assert {check["outcome"] for check in text_of(result)["checks"]} <= {"deny", "escalate"}
    assert "pass" in {check["outcome"] for check in result.structured_content["checks"]}


@in_both_protocols
@in_a_loop
async def test_mistakes_and_conflicts_are_error_results_and_change_nothing(account, bank, mode):
    ok(account.agent.propose("waiting", "120"))
    ok(account.agent.propose("paid", "10"))
    account.agent.reaches("paid", "settled")
    before = account.owner.items("/v1/payments"), account.budget()

    async with over_http(account.agent, mode) as client:
        for tool, arguments, advice in MISTAKES:
            error = await refusal(client, tool, arguments)
            assert error["code"] == "invalid_input" and advice in error["detail"], error
        conflict = await refusal(client, "propose_payment", intent("waiting", "12"))
        too_late = await refusal(client, "withdraw_payment", {"intent_id": "paid"})

    assert conflict["code"] == account.agent.propose("waiting", "12").json()["code"]
    assert too_late["code"] == account.agent.post("/v1/payments/paid/cancel").json()["code"]
    assert (account.owner.items("/v1/payments"), account.budget()) == before
    assert (account.paid(bank), account.owner.items("/v1/tasks")) == (["paid"], [])


@in_a_loop
async def test_an_agent_reaches_no_payment_but_its_own(stack, account):
    ok(account.agent.propose("waiting", "120"))

    for other in (account.add_agent("travel"), Account(stack).agent):
        async with over_http(other) as client:
            for tool in ("get_payment", "withdraw_payment"):
                error = await refusal(client, tool, {"intent_id": "waiting"})
                assert "not_found" in error["code"]

    assert account.agent.payment("waiting")["status"] == "awaiting_approval"


@pytest.mark.parametrize("message", [LIST, REVOKE])
def test_no_token_but_a_payers_is_admitted(account, message):
    def status(api):
        return api.request("POST", "/mcp", message, headers=ACCEPT).status_code

    others = [account.add_token(role) for role in ("auditor", "approver", "reporter", "monitor")]
    anonymous = httpx.post(f"{account.url}/mcp", json=message, headers=ACCEPT, trust_env=False)

    assert status(account.agent) == 200
    assert {status(api) for api in (account.operator, account.owner, *others)} == {403}
    assert anonymous.status_code == status(Api(account.url, "plt_wrong")) == 401
    assert account.agent.get("/mcp").status_code == 405
