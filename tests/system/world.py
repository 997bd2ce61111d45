"""An account that can make one of everything, and a token of every role.

Every name in it starts with `ours-`, so that a leak shows in any body.
"""

import itertools
import json
import socket
from contextlib import contextmanager
from datetime import UTC, datetime

from paylatch_services.rails.http import webhook_for
from paylatch_services.sandbox.client import SandboxClient
from tests.console.browser import Browser
from tests.system.api import POLICY, Account, Api, Device, in_, ok

NARROW_ROLES = ("reporter", "approver", "auditor", "monitor")
AGENT, PAYEE, RETURNING_PAYEE = "ours-agent", "ours-payee", "ours-closed"
DELEGATION = "ours-delegation"
ROOMY_POLICY = {
    **POLICY,
    "daily": "900000.00",
    "monthly": "900000.00",
    "payees": [PAYEE, RETURNING_PAYEE],
}
PAYEE_DETAILS = {"name": "ours-name", "destinations": {"sandbox": "ours-address"}}


def tokens_of(account):
    """By role. Each has been used, since a first use is an entry in the journal."""
    apis = {"owner": account.owner, "agent": account.agent}
    apis |= {role: account.add_token(role) for role in NARROW_ROLES}
    for api in apis.values():
        ok(api.get("/v1/whoami"))
    return apis


@contextmanager
def open_world(stack):
    """Leaves nothing behind that would keep the stack busy."""
    with socket.socket() as closed, SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        closed.bind(("127.0.0.1", 0))  # It never listens, and nobody else can.
        world = World(stack, bank, f"http://127.0.0.1:{closed.getsockname()[1]}/hook")
        try:
            yield world
        finally:
            for mandate in world.owner.items("/v1/mandates"):
                if mandate["status"] in ("active", "suspended"):
                    ok(world.owner.post(f"/v1/mandates/{in_path(mandate['id'])}/revoke"))
            remove_webhooks(world.owner)


def remove_webhooks(owner):
    for webhook in owner.items("/v1/webhooks"):
        ok(owner.post(f"/v1/webhooks/{in_path(webhook['id'])}/remove"))


def in_path(name):
    return name.replace(".", "%2E")


class World:
    def __init__(self, stack, bank, closed_url):
        self.account = Account(stack)
        self.owner, self.operator = self.account.owner, self.account.operator
        self.closed_url = closed_url
        self.funding = {"funding": ok(self.owner.get("/v1/account"))["funding"]}
        self._bank = bank
        self._numbers = itertools.count()
        ok(self.owner.put(f"/v1/payees/{PAYEE}", PAYEE_DETAILS))
        returning = {"name": "Closed Ltd", "destinations": {"sandbox": "closed-account"}}
        ok(self.owner.put(f"/v1/payees/{RETURNING_PAYEE}", returning))
        self.agent = self.account.add_agent(
            AGENT, **ROOMY_POLICY, origins=[stack.url], may_request_payees=True
        )
        self.delegate = self.account.delegate(
            DELEGATION, "900000", self.agent, expires_at=in_(days=1)
        )
        ok(self.agent.get("/v1/whoami"))
        self.callers = {
            **tokens_of(self.account),
            "operator": self.operator,
            "agent": self.agent,
            "delegate": self.delegate,
            "another agent": self.account.agent,
        }
        self._case = None

    def name(self):
        return f"ours-{next(self._numbers):04}"

    def _put(self, collection, body):
        name = self.name()
        ok(self.owner.put(f"/v1/{collection}/{name}", body))
        return name

    def free_fetch(self):
        """Of the gateway's own page, which only this agent's policy lists."""
        url = f"{self.account.url}/healthz"
        return {"intent_id": self.name(), "url": url, "max_amount": "1", "currency": "USDC"}

    def payee(self):
        return self._put("payees", PAYEE_DETAILS)

    def changed_payee(self):
        moved = {**PAYEE_DETAILS, "destinations": {"sandbox": "ours-new-address"}}
        ok(self.owner.put(f"/v1/payees/{(name := self.payee())}", moved))
        return name

    def payee_details(self):
        return {"id": self.name(), **PAYEE_DETAILS}

    def payee_request(self):
        """A listing or a statement needs it open, and only so many may be."""
        for waiting in self.owner.items("/v1/payee-requests")[10:]:
            path = f"/v1/payee-requests/{in_path(waiting['id'])}/approvals"
            ok(self.owner.post(path, self.rejection_of(waiting["id"])))
        return ok(self.agent.post("/v1/payee-requests", self.payee_details()))["id"]

    def rejection_of(self, payee):
        text = ok(
            self.owner.get(f"/v1/payee-requests/{in_path(payee)}/statement", verdict="reject")
        )
        return self.account.dana.sign(text["statement"])

    def delegation_terms(self):
        return {"id": self.name(), "total": "10", "expires_at": in_(hours=1)}

    def delegation(self):
        return ok(self.delegate.post("/v1/delegations", self.delegation_terms()))["id"]

    def delegated(self, amount="120.00", **terms):
        """A payment that the agent and its delegate can both see."""
        return ok(self.delegate.post("/v1/payments", self.intent(amount) | terms))["intent_id"]

    def hold(self):
        self.account.approve(intent_id := self.delegated(capture="manual"))
        return intent_id

    def spare_agent(self):
        self.account.add_agent(name := self.name())
        return name

    def key(self):
        return ok(self.owner.post(f"/v1/agents/{AGENT}/keys"))

    def token(self):
        return ok(self.owner.post("/v1/tokens", {"id": self.name(), "role": "auditor"}))["id"]

    def revoked_agent(self):
        key = self.key()
        api = Api(self.account.url, key["token"])
        ok(api.get("/v1/whoami"))
        ok(self.owner.post(f"/v1/agents/{AGENT}/keys/{key['key_id']}/revoke"))
        return api

    def replace_owner(self):
        """Returns the token that was the owner's."""
        former = Api(self.account.url, self.owner.token)
        self.owner.token = ok(self.operator.post(f"/v1/accounts/{self.account.id}/token"))["token"]
        ok(self.owner.get("/v1/whoami"))
        return former

    def approver(self):
        name = self.name()
        path = f"/v1/accounts/{self.account.id}/approvers/{name}"
        ok(self.operator.put(path, Device(name).enrolment))
        return name

    def person(self):
        return self._put("people", {"name": "ours-name", "role": "auditor"})

    def session(self):
        Browser(self.account).join(self.account, name := self.name(), "auditor")
        [person] = (each for each in self.owner.items("/v1/people") if each["id"] == name)
        return person["sessions"][0]["id"]

    def passkey(self):
        """One that waits for endorsement."""
        browser = Browser(self.account).join(self.account, self.name(), "approver")
        browser.submit(browser.open("devices"), "devices", device="ours-phone")
        return browser.passkey.approver

    def endorsed(self, device):
        path = f"/v1/approvers/{device.approver}/statement"
        text = ok(self.owner.get(path, public_key=device.public_key))["statement"]
        return {**device.enrolment, "endorsement": self.account.dana.sign(text)}

    def intent(self, amount="120.00"):
        name = self.name()
        terms = {"payee": PAYEE, "amount": amount, "currency": "EUR", "reference": name}
        return {"intent_id": name, **terms}

    def waiting(self):
        payment = ok(self.agent.post("/v1/payments", self.intent()))
        assert payment["status"] == "awaiting_approval", payment
        return payment["intent_id"]

    def returned(self):
        """A payment that the bank has undone, and the callback that says so."""
        # To a payee of its own, since other tests reject payments, and that would hold this one.
        intent = {**self.intent("1.00"), "payee": RETURNING_PAYEE}
        intent_id = ok(self.agent.post("/v1/payments", intent))["intent_id"]
        payment = self.agent.reaches(intent_id, "settled")
        key = payment["attempts"][0]["key"]
        self._bank.return_payment(key)
        result = {"key": key, "status": "returned", "provider_ref": payment["provider_ref"]}
        return intent_id, {**result, "amount_minor": 100, "currency": "EUR"}

    def signature_of_bank(self, content):
        message_id, at = self.name(), datetime.now(UTC)
        return {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": webhook_for(self._bank.secret).sign(message_id, at, content),
        }

    def call_back(self, result):
        content = json.dumps(result)
        signed = {"content": content, "headers": self.signature_of_bank(content)}
        return Api(self.account.url, "none").request(
            "POST", "/v1/rails/sandbox/callbacks", **signed
        )

    def case(self):
        """An open one; the same until it is closed."""
        if self._case is None or ok(self.owner.get(f"/v1/cases/{self._case}"))["closed_at"]:
            intent_id, result = self.returned()
            ok(self.call_back(result))
            self._case = self.account.case(intent_id)["id"]
        return self._case

    def ambiguous_line(self):
        """The case about a statement's line with two keys, and the payment that it is about."""
        intent_id, paid = self.returned()
        line = {"direction": "debit", "amount": "1.00", "currency": "EUR", "key": paid["key"]}
        line |= {"booked_on": "2026-03-10", "other_keys": [paid["key"][:-4] + "AAAA"]}
        ok(self.owner.post("/v1/reconciliation/lines", {"funding": "main", "lines": [line]}))
        cases = self.owner.items("/v1/cases")
        return next(
            c["id"] for c in cases if c["line"] and c["line"]["key"] == paid["key"]
        ), intent_id

    def finding(self):
        signed = self.account.signed_finding({"id": self.case()}, finding="not_paid")
        return {**signed, "note": "ours-note"}

    def charge_details(self):
        reference = f"{self.name()}-{self.account.id}"
        return {"rail": "sandbox", "provider_ref": reference, "amount": "9", "currency": "EUR"}

    def charge(self):
        return self._put("charges", self.charge_details())

    def mandate_terms(self, signal="never", **more):
        return {
            "agent": AGENT,
            "purpose": "ours-purpose",
            "payees": [PAYEE],
            "currency": "EUR",
            "per_run": "6.00",
            "valid_until": "2099-01-01T00:00:00Z",
            "when": {"signal": signal, "op": "eq", "value": "in"},
            **more,
        }

    def mandate(self, **terms):
        return self._put("mandates", self.mandate_terms(**terms))

    def suspended_mandate(self):
        ok(self.owner.post(f"/v1/mandates/{(name := self.mandate())}/suspend"))
        return name

    def run(self, **terms):
        mandate = self.mandate(signal=(signal := self.name()), **terms)
        ok(self.owner.post("/v1/signals", {"id": signal, "name": signal, "value": "in"}))
        [run] = self.owner.items(f"/v1/mandates/{mandate}/runs")
        return run

    def context(self):
        return self._put("contexts", {"fields": {"page": "ours-page"}})

    def task(self, context=None):
        task = {"id": self.name(), "context": context or self.context()}
        return ok(self.agent.post("/v1/tasks", task))["id"]

    def advisory(self):
        task = self.task(context := self.context())
        ok(self.owner.put(f"/v1/contexts/{context}", {"fields": {"page": "ours-other-page"}}))
        result = ok(self.agent.post(f"/v1/tasks/{task}/result", {"summary": "ours-summary"}))
        assert result["delivery"] == "advisory"
        return task

    def webhook(self):
        return self._put("webhooks", {"url": self.closed_url})
