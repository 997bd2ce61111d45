"""Bad input gets a problem that names the field and the fix, and changes nothing."""

import json

import pytest

from tests.system.api import POLICY, Account, ok

INTENT = {"intent_id": "inv", "payee": "nord", "amount": "12.00", "currency": "EUR"}


def intent(**changes):
    return json.dumps({k: v for k, v in {**INTENT, **changes}.items() if v is not None}).encode()


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.fixture(scope="module")
def account(stack):
    return Account(stack)


@pytest.mark.parametrize(
    ("body", "status", "field", "fix"),
    [
        (intent(amount=12.5), 422, "amount", "as a string"),
        (intent(amount="0"), 422, "amount", "more than zero"),
        (intent(amount="-1000"), 422, "amount", "more than zero"),
        (intent(amount="19.999"), 422, "amount", "2 decimals"),
        (intent(amount="80.0", currency="JPY"), 422, "amount", "0 decimals"),
        (intent(amount="1,500"), 422, "amount", "no separators"),
        (intent(amount="1e3"), 422, "amount", "write digits"),
        (intent(amount="9" * 17), 422, "amount", "too large"),
        (intent(currency="EURO"), 422, "currency", "ISO 4217"),
        (intent(currency="eur"), 422, "currency", "use EUR"),
        (intent(payee=None), 422, "payee", "required"),
        (intent(intent_id="a b"), 422, "intent_id", "A-Z a-z"),
        (intent(intent_id="a\n"), 422, "intent_id", "A-Z a-z"),
        (intent(refrence="088"), 422, "refrence", "did you mean 'reference'"),
        (intent(evidence={"reason": "x"}), 422, "evidence.reason", "did you mean 'reasoning'"),
        (intent(reference="0\x0088"), 422, "reference", "control characters"),
        (intent(expires_at="2030-01-01T00:00:00"), 422, "expires_at", "offset"),
        (intent(expires_at="2030-13-01T00:00:00Z"), 422, "expires_at", "month"),
        (intent(confidence=True), 422, "confidence", "number"),
        (intent(confidence=float("nan")), 400, "confidence", "finite"),
        (intent(description="\ud800"), 400, "description", "whole characters"),
        (intent().replace(b"nord", b"n\xf8rd"), 400, "body", "UTF-8"),
        (intent()[:-1] + b', "amount": "1.00"}', 400, "amount", "give it once"),
        (intent(evidence={"tool_calls": nested(15)}), 400, "evidence.tool_calls", "16 deep"),
        (b"[" * 30_000, 400, "body", "16 deep"),
        (intent(description="x" * 65_536), 413, "body", "64 KiB"),
        (b"{", 400, "body", "not JSON"),
        (b"[]", 422, "body", "object"),
        (b"", 422, "body", "required"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_intent(account, body, status, field, fix):
    before = account.export()

    response = account.agent.request("POST", "/v1/payments", content=body)

    problem = response.json()
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status_code, problem["field"]) == (status, field)
    assert fix in problem["detail"]
    assert account.export() == before


@pytest.mark.parametrize(
    ("method", "path", "body", "field"),
    [
        ("PUT", "/v1/agents/ops/policy", {**POLICY, "dialy": "1.00"}, "dialy"),
        ("PUT", "/v1/agents/ops/policy", {**POLICY, "daily": 500}, "daily"),
        ("POST", "/v1/agents", {"id": "a", "policy": {**POLICY, "daily": "0"}}, "policy.daily"),
        ("PUT", "/v1/approvers/a", {"name": "A", "device": "d", "public_key": "AA"}, "public_key"),
        ("PUT", "/v1/payees/a b", {"name": "A", "destinations": {}}, "id"),
        ("POST", "/v1/tokens", {"id": "a", "role": "operator"}, "role"),
        ("POST", "/v1/agents/ops/resume", {"force": True}, "force"),
        ("GET", "/v1/payments?stauts=settled", None, "stauts"),
        ("GET", "/v1/payments?cursor=x", None, "cursor"),
        ("GET", "/v1/agents/ops/budget?day=1", None, "day"),
    ],
)
def test_bad_owners_request(account, method, path, body, field):
    before = account.export()

    response = account.owner.request(method, path, body)

    assert (response.status_code, response.json()["field"]) == (422, field)
    assert account.export() == before


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"timezone": "../../etc/passwd"}, "timezone"),
        ({"funding": [{"id": "a", "rail": "sandbx", "source": "s"}]}, "funding.0.rail"),
    ],
)
def test_bad_account(account, change, field):
    opening = {"id": "never", "timezone": "UTC", "funding": [], **change}

    response = account.operator.post("/v1/accounts", opening)

    assert (response.status_code, response.json()["field"]) == (422, field)


def test_input_at_the_limits_is_accepted(account):
    body = intent(intent_id="x" * 128, evidence={"tool_calls": nested(14)}, description="é" * 9000)

    payment = ok(account.agent.request("POST", "/v1/payments", content=b"\xef\xbb\xbf" + body))

    assert payment["description"] == "é" * 9000


def test_openapi_describes_the_routes(account):
    paths = ok(account.owner.get("/openapi.json"))["paths"]

    assert set(paths["/v1/payments"]["post"]["responses"]) == {"200", "201", "4XX", "503"}
