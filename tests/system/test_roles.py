"""On every route and tool, a role can do only what it is given, and sees nobody else's things."""

import json
import re
from collections import defaultdict

import httpx
import pytest

from tests.system.api import Account, Api, ok
from tests.system.role_table import PROVIDER, PUBLIC, ROUTES, TOOLS
from tests.system.world import AGENT, PAYEE, open_world, remove_webhooks, tokens_of
from tests.waiting import eventually

ACCEPTS = {"Accept": "application/json, text/event-stream"}
STATUS_OF_CODE = {"not_found": 404, "forbidden": 403}
PROVIDERS = ("rail", "settler")  # A bank's late word is journalled whenever it comes.


class Nobody(Api):
    def __init__(self, url, http):
        super().__init__(url, None)
        self._http = http

    def once(self, method, path, body=None, **options):
        return self._http.request(method, self.url + path, json=body, **options)


@pytest.fixture(scope="module")
def world(stack):
    with open_world(stack) as opened:
        yield opened


@pytest.fixture(scope="module")
def neighbours(stack, world):
    account = Account(stack)
    yield tokens_of(account)
    remove_webhooks(account.owner)


@pytest.fixture(scope="module")
def unknown(stack, world):
    with httpx.Client(timeout=70, trust_env=False) as http:
        yield {
            "no token": Nobody(stack.url, http),
            "a revoked agent's token": world.revoked_agent(),
            "a replaced owner's token": world.replace_owner(),
        }


@pytest.fixture(scope="module")
def brought():
    """The names that each stranger has used for things of its own, and so may see again."""
    return defaultdict(set)


def rpc(api, method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return api.request("POST", "/mcp", message, headers=dict(ACCEPTS))


def use_route(route, api, call):
    method, template = route.split()
    path = re.sub(r"{\w+}", "{}", template).format(*call.ids)
    response = api.request(method, path, call.body, params=call.query or None)
    return response.status_code, response.text


def use_tool(name, api, call):
    """A tool's result, as the status that a route would give."""

    def answered():
        response = rpc(api, "tools/call", name=name, arguments=call.body or {})
        if not response.is_success or not (result := response.json()["result"]).get("isError"):
            return response.status_code, response.text
        code = json.loads(result["content"][0]["text"])["code"]
        return code != "unavailable" and (STATUS_OF_CODE.get(code, 422), response.text)

    return eventually(answered)


def ours_in(text, world):
    return set(re.findall(rf"ours-[a-z0-9]+|{world.account.id}", text))


def last_seq(world):
    return ok(world.owner.get("/v1/account"))["seq"]


def appended_since(world, seq):
    if last_seq(world) == seq:
        return []
    entries = map(json.loads, world.account.export().splitlines()[seq:])
    return [entry for entry in entries if not entry["actor"].startswith(PROVIDERS)]


def check_row(use, row, world, neighbours, unknown, brought):
    allowed = row.who.split()
    call = row.call(world)
    told = ours_in(json.dumps([call.ids, call.body, call.query]), world)
    expected, seen = {}, {}

    def attempt(name, api, status, may_see=frozenset()):
        got, text = use(api, call)
        expected[name] = (status, set())
        own = brought[name.partition("'s ")[0]]
        seen[name] = (200 if got == 201 else got, ours_in(text, world) - told - own - may_see)
        if got in (200, 201):
            own |= told

    seq = last_seq(world)
    for name, api in unknown.items():
        attempt(name, api, 401)
    for name, api in world.callers.items():
        if name.removeprefix("another ") not in allowed:
            attempt(name, api, 403)
    for role, api in neighbours.items():
        attempt(f"another account's {role}", api, row.strangers or 200 if role in allowed else 403)
    sibling = ("another agent", world.callers["another agent"], row.strangers or 200)
    if "agent" in allowed and row.strangers:
        attempt(*sibling)
    assert appended_since(world, seq) == []
    if "agent" in allowed and not row.strangers:
        attempt(*sibling, may_see={world.account.id})
    assert seen == expected

    # The first of these is the very request that the others were refused.
    for index, role in enumerate(allowed):
        call = row.call(world) if index else call
        has_id = call.body and call.body.keys() & {"intent_id", "total"}
        if "another agent" in seen and has_id and not row.strangers:
            call = row.call(world)  # That agent has taken the ID.
        status, text = use(world.callers[role], call)
        assert status in row.answers, f"{role}: {text}"
        assert call.shows is None or call.shows in text, role


def test_the_table_has_every_route_and_tool(stack, world):
    paths = ok(world.owner.get("/openapi.json"))["paths"]
    assert {f"{verb.upper()} {path}" for path in paths for verb in paths[path]} == set(ROUTES)
    tools = ok(rpc(world.agent, "tools/list"))["result"]["tools"]
    assert {tool["name"] for tool in tools} == set(TOOLS)


@pytest.mark.parametrize("route", [r for r in ROUTES if ROUTES[r].who not in (PUBLIC, PROVIDER)])
def test_route(route, world, neighbours, unknown, brought):
    row = ROUTES[route]
    try:
        check_row(lambda *how: use_route(route, *how), row, world, neighbours, unknown, brought)
    finally:
        row.undo(world)


@pytest.mark.parametrize("tool", TOOLS)
def test_tool(tool, world, neighbours, unknown, brought):
    check_row(lambda *how: use_tool(tool, *how), TOOLS[tool], world, neighbours, unknown, brought)


@pytest.mark.parametrize("route", [r for r in ROUTES if ROUTES[r].who == PUBLIC])
def test_a_public_route_needs_no_token_and_names_nobody(route, world, unknown):
    for api in (*unknown.values(), *world.callers.values()):
        status, text = use_route(route, api, ROUTES[route].call(world))
        assert (status, ours_in(text, world)) == (200, set())


@pytest.mark.parametrize("route", [r for r in ROUTES if ROUTES[r].who == PROVIDER])
def test_no_token_stands_in_for_a_providers_signature(route, world, unknown):
    call, seq = ROUTES[route].call(world), last_seq(world)
    for name, api in {**unknown, **world.callers}.items():
        assert use_route(route, api, call)[0] == 401, name
    assert appended_since(world, seq) == []
    ok(world.call_back(call.body))


@pytest.mark.parametrize("route", [r for r in ROUTES if " /v1/accounts/{id}" in r])
def test_the_operator_is_told_of_a_mistyped_account(route, world):
    call = ROUTES[route].call(world)
    call.ids = ("nobody", *call.ids[1:])

    status, text = use_route(route, world.operator, call)

    assert (status, json.loads(text)["code"]) == (404, "not_found")


def test_an_approver_sees_only_payments_that_ask_for_approval(world):
    approver, waiting, (unasked, _) = world.callers["approver"], world.waiting(), world.returned()
    listed = [each["intent_id"] for each in approver.items("/v1/payments")]
    assert (waiting in listed, unasked in listed) == (True, False)
    assert approver.items("/v1/payments", status="settled") == []
    assert approver.get(f"/v1/payments/{unasked}").status_code == 404


def test_neither_a_filter_nor_a_taken_id_shows_another_agents_payment(world):
    other, intent = world.callers["another agent"], world.intent()
    ok(world.agent.post("/v1/payments", intent))
    assert other.items("/v1/payments", agent=AGENT) == []
    assert {each["agent"] for each in other.items("/v1/payments", payee=PAYEE)} <= {"ops"}
    for path in ("/v1/payments", "/v1/payments/dry-run"):
        clash = other.post(path, intent)
        assert (clash.status_code, clash.json()["code"]) == (422, "intent_conflict")
        assert ours_in(clash.text, world) <= {intent["intent_id"]}


def test_a_monitor_cannot_lower_a_risk_level(world):
    monitor, path = world.callers["monitor"], f"/v1/payees/{world.payee()}/risk"
    ok(monitor.put(path, {"level": "high"}))
    seq = last_seq(world)
    assert monitor.put(path, {"level": "elevated"}).status_code == 403
    assert appended_since(world, seq) == []


@pytest.mark.parametrize("name", [".", ".."])
def test_an_id_of_dots_is_reached_when_percent_encoded(world, name):
    ok(world.agent.post("/v1/payments", {**world.intent(), "intent_id": name}))
    assert world.agent.payment("%2E" * len(name))["intent_id"] == name
