"""A small client for tests that use the public HTTP API, as an integrator would."""

import base64
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.waiting import eventually

POLICY = {
    "currency": "EUR",
    "per_payment": "150.00",
    "daily": "500.00",
    "monthly": "6000.00",
    "payees": ["nord"],
    "approval_above": "100.00",
}

_HTTP = httpx.Client(timeout=70, trust_env=False, limits=httpx.Limits(max_connections=256))


def in_parallel(work, items, threads=50):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def in_(**delta):
    return (datetime.now(UTC) + timedelta(**delta)).isoformat()


def ok(response):
    assert response.is_success, response.text
    return response.json()


class Api:
    """One token's requests. A 503, or a 429 that soon passes, is answered by repeating it."""

    def __init__(self, url, token):
        self.url = url
        self.token = token

    def once(self, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token}", **options.pop("headers", {})}
        return _HTTP.request(method, self.url + path, json=body, headers=headers, **options)

    def request(self, method, path, body=None, **options):
        def answered():
            try:
                response = self.once(method, path, body, **options)
            except httpx.TransportError:
                return None
            lasts = "too_many_open" in response.text or "quota_exceeded" in response.text
            is_limited = response.status_code == 429 and not lasts
            return None if is_limited or response.status_code == 503 else response

        return eventually(answered, 90)

    def get(self, path, **params):
        return self.request("GET", path, params=params or None)

    def post(self, path, body=None):
        return self.request("POST", path, body)

    def put(self, path, body):
        return self.request("PUT", path, body)

    def items(self, path, **params):
        page = ok(self.get(path, **params))
        rest = self.items(path, **{**params, "cursor": page["next"]}) if page["next"] else []
        return page["items"] + rest

    def propose(self, intent_id, amount, **more):
        intent = {"intent_id": intent_id, "payee": "nord", "amount": amount, "currency": "EUR"}
        intent = {**intent, "reference": intent_id, **more}
        return self.post("/v1/payments", {k: v for k, v in intent.items() if v is not None})

    def payment(self, intent_id):
        return ok(self.get(f"/v1/payments/{intent_id}"))

    def reaches(self, intent_id, *statuses):
        return eventually(lambda: (p := self.payment(intent_id))["status"] in statuses and p)


class Device:
    def __init__(self, approver):
        self.approver = approver
        self._key = Ed25519PrivateKey.generate()
        self.public_key = base64.b64encode(self._key.public_key().public_bytes_raw()).decode()
        self.enrolment = {
            "name": approver.title(),
            "device": "phone",
            "public_key": self.public_key,
        }

    def sign(self, statement):
        signature = base64.b64encode(self._key.sign(statement.encode())).decode()
        return {"approver": self.approver, "statement": statement, "signature": signature}


class Account:
    """A fresh account with the payee `nord`, the agent `ops` and the approver `dana`."""

    def __init__(self, stack, rail="sandbox", timezone="Europe/Amsterdam", **policy):
        self.id = f"acme-{secrets.token_hex(4)}"
        self.url = stack.url
        self.operator = Api(stack.url, stack.operator_token)
        self.source = f"{self.id}-main"
        funding = [{"id": "main", "rail": rail, "source": self.source}]
        opening = {"id": self.id, "timezone": timezone, "funding": funding}
        self.owner = Api(stack.url, ok(self.operator.post("/v1/accounts", opening))["token"])
        ok(self.owner.put("/v1/payees/nord", {"name": "Nord", "destinations": {rail: "NL01"}}))
        self.dana = Device("dana")
        ok(self.owner.put("/v1/approvers/dana", self.dana.enrolment))
        self.agent = self.add_agent("ops", **policy)

    def add_agent(self, name, **policy):
        created = self.owner.post("/v1/agents", {"id": name, "policy": {**POLICY, **policy}})
        return Api(self.url, ok(created)["token"])

    def add_token(self, role):
        return Api(self.url, ok(self.owner.post("/v1/tokens", {"id": role, "role": role}))["token"])

    def delegate(self, name, total="60", by=None, **limits):
        terms = {"id": name, "total": total, "expires_at": in_(hours=1), **limits}
        return Api(self.url, ok((by or self.agent).post("/v1/delegations", terms))["token"])

    def signed(self, intent_id, verdict="approve", device=None):
        text = ok(self.owner.get(f"/v1/payments/{intent_id}/statement", verdict=verdict))
        return (device or self.dana).sign(text["statement"])

    def approve(self, intent_id, verdict="approve", device=None):
        signed = self.signed(intent_id, verdict, device)
        return ok(self.owner.post(f"/v1/payments/{intent_id}/approvals", signed))

    def sign_payee(self, payee):
        text = ok(self.owner.get(f"/v1/payees/{payee}/statement"))["statement"]
        return ok(self.owner.post(f"/v1/payees/{payee}/approvals", self.dana.sign(text)))

    def case(self, intent_id):
        """Waits until the payment has a case."""
        case_id = eventually(lambda: self.owner.payment(intent_id)["case"])
        return ok(self.owner.get(f"/v1/cases/{case_id}"))

    def signed_finding(self, case, **finding):
        """Waits while it is too early for the finding."""

        def statement():
            response = self.owner.get(f"/v1/cases/{case['id']}/statement", **finding)
            return response.json().get("code") != "too_early" and ok(response)["statement"]

        return self.dana.sign(eventually(statement))

    def close_case(self, case, note="Asked the bank", **finding):
        body = {**self.signed_finding(case, **finding), "note": note}
        return ok(self.owner.post(f"/v1/cases/{case['id']}/findings", body))

    def explain(self, intent_id):
        return ok(self.owner.get(f"/v1/payments/{intent_id}/explain"))

    def budget(self, agent="ops"):
        return ok(self.owner.get(f"/v1/agents/{agent}/budget"))

    def export(self):
        return self.owner.get("/v1/audit").content

    def events(self, kind):
        entries = map(json.loads, self.export().splitlines())
        return [event for entry in entries for event in entry["events"] if event["type"] == kind]

    def transfers(self, bank):
        return [each for each in bank.transfers() if each.source == self.source]

    def paid(self, bank):
        """The intent IDs of this account's transfers, by the bank's own record."""
        return sorted(each.intent_id for each in self.transfers(bank))
