"""Due dates, holds, new payees and budgets handed down, with the official client."""

import json
from datetime import UTC, datetime, timedelta

from tests.mcp_clients.clients import call, in_a_loop, intent, over_http, over_stdio, refusal
from tests.system.api import POLICY, Api, ok

TOMORROW = (datetime.now(UTC) + timedelta(days=1)).isoformat(timespec="seconds")


def save_payees(account, **names):
    for id, name in names.items():
        ok(account.owner.put(f"/v1/payees/{id}", {"name": name, "destinations": {"sandbox": id}}))


def paid(account, bank):
    return sorted((each.intent_id, each.amount_minor) for each in account.transfers(bank))


async def arguments_by_tool(client):
    tools = (await client.list_tools()).tools
    return {tool.name: set(tool.input_schema["properties"]) for tool in tools}


async def found(client, **wanted):
    page = await call(client, "find_payments", wanted)
    rest = await found(client, **wanted | {"cursor": page["next"]}) if page["next"] else []
    return [each["intent_id"] for each in page["items"]] + rest


@in_a_loop
async def test_a_quick_rail_answers_in_one_call_and_a_silent_one_is_no_error(account, bank):
    stuck = f"stuck-{account.id}"  # The bank, and so its faults, are shared.
    async with over_http(account.agent) as client:
        for cents in range(1, 20):  # On a busy machine even this rail may be slow, for a while.
            quick = await call(client, "propose_payment", intent(f"n{cents}", cents / 100))
            if quick["status"] == "settled":
                break
        assert quick["status"] == "settled" and quick["intent_id"] in account.paid(bank)

        bank.arm("timeout_after", intent_id=stuck)
        slow = await call(client, "propose_payment", intent(stuck, 45))

    assert slow["status"] in ("authorized", "processing", "unknown")


@in_a_loop
async def test_a_clients_own_forms_pay_once_and_http_refuses_them(account, bank):
    blanks = dict.fromkeys(("run", "task", "refund_of", "reverses", "expires_at", "execute_at"), "")
    forms = {**blanks, "evidence": '{"reasoning": "Due"}', "confidence": "90", "amount": 19.99}
    async with over_stdio(account.agent, "legacy") as client:
        await call(client, "propose_payment", intent("paper", "19.99") | forms)

    payment = account.agent.reaches("paper", "settled")
    assert (payment["confidence"], payment["evidence"]["reasoning"]) == (90, "Due")
    assert account.agent.propose("paper", "19.99").status_code == 200
    for name, value in forms.items():
        refused = account.agent.post("/v1/payments", intent("other", "1") | {name: value})
        assert refused.status_code == 422, name
    assert paid(account, bank) == [("paper", 19_99)]


@in_a_loop
async def test_an_agent_without_memory_finds_its_hold_and_captures_it(account, bank):
    ok(account.add_agent("other").propose("theirs", "120", metadata={"trip": "oslo"}))
    async with over_http(account.agent) as client:
        for each in (
            intent("ride", 30, capture="manual", metadata={"trip": "oslo"}),
            intent("rent", 70, execute_at=TOMORROW, reference="INV-7"),
            intent("hotel", 130, metadata=json.dumps({"trip": "oslo", "centre": "4100"})),
        ):
            await call(client, "propose_payment", each)

    async with over_http(account.agent) as client:
        assert await found(client, limit=2) == ["hotel", "rent", "ride"]
        assert await found(client, reference="inv-7") == ["rent"]
        assert await found(client, metadata={"trip": "oslo"}) == ["hotel", "ride"]
        waiting = (await call(client, "find_payments", {"status": "authorized"}))["items"]
        assert [each["waits_for"] for each in waiting] == ["due_date", "capture"]

        for wrong in (30.01, 24.505):
            error = await refusal(client, "capture_payment", {"intent_id": "ride", "amount": wrong})
            assert error["detail"].startswith("amount: ")
        for _ in range(2):
            ride = await call(client, "capture_payment", {"intent_id": "ride", "amount": 24.5})

    assert (ride["amount"], ride["hold_amount"]) == ("24.50", "30.00")
    account.agent.reaches("ride", "settled")
    assert paid(account, bank) == [("ride", 24_50)]


@in_a_loop
async def test_many_payees_are_searched_and_paged(account):
    shops = {f"shop-{number:02}": f"Shop {number}" for number in range(22)}
    save_payees(account, **shops, bakery="Müller & Söhne B.V.", unlisted="Müller Steel")
    ids = ["bakery", *shops]

    async with over_http(account.add_agent("buyer", payees=ids)) as client:
        budget = await call(client, "get_budget")
        first = await call(client, "find_payees")
        last = await call(client, "find_payees", {"cursor": first["next"]})
        for query in ("muller", "SÖHNE, Müller", "baker"):
            page = await call(client, "find_payees", {"query": query})
            assert ([each["id"] for each in page["items"]], page["total"]) == (["bakery"], 1)
        assert (await call(client, "find_payees", {"query": "steel"}))["items"] == []

    assert [each["id"] for each in first["items"] + last["items"]] == ids
    assert (first["total"], last["next"]) == (23, None)
    assert budget["payees"] == first["items"] and "3 more" in budget["more_payees"]


@in_a_loop
async def test_the_tools_follow_the_policy_and_a_requested_payee_is_paid(account, bank):
    wanted = {"id": "syd", "name": "Syd", "destinations": '{"sandbox": "NL02"}', "category": ""}
    fetch = {"intent_id": "a", "url": account.url, "max_amount": 1}
    async with over_http(account.agent) as client:
        before = await arguments_by_tool(client)
        assert "may_request_payees" in (await refusal(client, "request_payee", wanted))["detail"]
        assert (await refusal(client, "fetch_url", fetch))["code"] == "origin_not_allowed"

        wider = {"may_request_payees": True, "origins": [account.url], "refunds": {}}
        ok(account.owner.put("/v1/agents/ops/policy", POLICY | wider))
        after = await arguments_by_tool(client)
        assert (await call(client, "get_budget"))["rails"] == ["sandbox"]
        assert (await call(client, "request_payee", wanted))["status"] == "awaiting_approval"

        path = "/v1/payee-requests/syd"
        statement = ok(account.owner.get(f"{path}/statement", verdict="approve"))["statement"]
        ok(account.owner.post(f"{path}/approvals", account.dana.sign(statement)))
        assert (await call(client, "get_payee_request", {"id": "syd"}))["status"] == "approved"
        await call(client, "propose_payment", intent("chairs", 45, payee="syd"))

    async with over_http(account.add_agent("web", payees=[], origins=[account.url])) as client:
        only_buys = (await arguments_by_tool(client)).keys()

    added = {"request_payee", "get_payee_request", "fetch_url", "read_response"}
    assert after.keys() - before.keys() == added
    assert after["propose_payment"] - before["propose_payment"] == {"refund_of"}
    assert "metadata" in after["fetch_url"] and "fetch_url" in only_buys
    assert only_buys.isdisjoint({"propose_payment", "capture_payment", "find_payees"})
    account.agent.reaches("chairs", "settled")
    assert [each.destination for each in account.transfers(bank)] == ["NL02"]


@in_a_loop
async def test_a_delegate_sees_and_spends_only_what_was_handed_down(account, bank):
    save_payees(account, syd="Syd")
    wider = {"payees": ["nord", "syd"], "origins": ["https://*.example.org"], "daily": "100"}
    lead = account.add_agent("lead", **wider, may_request_payees=True)
    ok(lead.propose("own", "55"))
    lead.reaches("own", "settled")
    trip = {"id": "trip", "total": 60, "expires_at": TOMORROW, "payees": '["syd"]', "origins": None}

    async with over_http(lead) as orchestrator:
        token = (await call(orchestrator, "create_delegation", trip | {"per_payment": 50}))["token"]
        async with over_stdio(Api(account.url, token)) as helper:
            tools = await arguments_by_tool(helper)
            await call(helper, "propose_payment", intent("taxi", 20, payee="syd"))
            await call(helper, "propose_payment", intent("ride", 5, payee="syd", capture="manual"))
            elsewhere = await call(helper, "propose_payment", intent("pens", 1))
            budget = await call(helper, "get_budget")
            assert (await call(helper, "find_payees"))["items"] == budget["payees"]
            assert await found(helper) == ["pens", "ride", "taxi"]
            assert (await refusal(helper, "get_payment", {"intent_id": "own"}))["code"] == (
                "not_found"
            )
            for tool in ("list_open_runs", "start_task", "request_payee", "get_payee_request"):
                assert tool not in tools
                assert "A delegate cannot" in (await refusal(helper, tool, {}))["detail"]

            lead.reaches("taxi", "settled")
            assert await found(orchestrator, delegation="trip", status="settled") == ["taxi"]
            await call(orchestrator, "revoke_delegation", {"id": "trip"})
            lead.reaches("ride", "cancelled")
            ended = await refusal(helper, "propose_payment", intent("late", 1, payee="syd"))
        read = await call(orchestrator, "get_delegation", {"id": "trip"})
        assert (await call(orchestrator, "list_delegations"))["items"] == [read]

    assert "fetch_url" not in tools and "reverses" not in tools["propose_payment"]
    assert (elsewhere["reason"], ended["code"]) == ("delegation", "invalid_token")
    assert budget.pop("delegation")["remaining"] == "35.00"
    assert budget == {
        "currency": "EUR",
        "available": "20.00",
        "per_payment": "50.00",
        "approval_above": "100.00",
        "paused": False,
        "payees": [{"id": "syd", "name": "Syd", "category": None}],
        "more_payees": None,
        "origins": [],
    }
    assert (read["status"], read["used"]) == ("revoked", "20.00")
    assert paid(account, bank) == [("own", 55_00), ("taxi", 20_00)]


@in_a_loop
async def test_the_last_delegate_has_the_narrowest_origins_and_hands_nothing_down(account):
    api = account.add_agent("lead", origins=["https://*.example.org", "https://example.net"])
    for level, origins in enumerate((None, ["https://api.example.org"], None)):
        terms = {"id": f"level-{level}", "total": 9, "expires_at": TOMORROW, "origins": origins}
        async with over_http(api) as client:
            assert "create_delegation" in await arguments_by_tool(client)
            api = Api(account.url, (await call(client, "create_delegation", terms))["token"])

    async with over_http(api) as client:
        tools, budget = await arguments_by_tool(client), await call(client, "get_budget")
        too_deep = await refusal(client, "create_delegation", terms | {"id": "deeper"})

    assert (budget["origins"], budget["payees"]) == (["https://api.example.org"], [])
    assert "fetch_url" in tools and tools.keys().isdisjoint({"create_delegation", "find_payees"})
    assert too_deep["code"] == "too_deep"
