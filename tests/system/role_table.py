"""Who may use each route and tool, and a valid request for it. A new one needs a row here."""

import json
import secrets
from collections.abc import Callable
from typing import NamedTuple

from paylatch_schemas.avro.confluent import BUILT_IN_ID, SETTLEMENT
from tests.system.api import Device, ok
from tests.system.world import AGENT, NARROW_ROLES, PAYEE_DETAILS, ROOMY_POLICY, remove_webhooks

OWNER = "owner"
READERS = "owner auditor"
ANY_TOKEN = " ".join(("operator", "owner", "agent", "delegate", *NARROW_ROLES))
PAYERS = "agent delegate"
PUBLIC = "public"
PROVIDER = "provider"

SUMMARY = {"summary": "Done"}
COMING_RUN = {"due_at": "2098-01-01T00:00:00Z"}
ELEVATED = {"level": "elevated"}
CAPS = {"caps": [{"currency": "EUR", "daily": "900000.00"}]}


class Call:
    def __init__(self, *ids, body=None, shows=None, **query):
        """`ids` fill the path in order. `shows` is in the answer to whoever is allowed."""
        self.ids, self.body, self.shows, self.query = ids, body, shows, query


class Row(NamedTuple):
    who: str
    call: Callable = lambda _: Call()  # Given a World. It makes what the request is about.
    strangers: int | None = None  # Answers the same role elsewhere. None: as a success would.
    undo: Callable = lambda _: None
    answers: tuple = (200, 201)  # To whoever is allowed.


def about(who, make, body=None, **query):
    """A request about one thing, which nobody else can find."""
    return Row(who, lambda w: Call(make(w), body=body, **query), strangers=404)


def listing(who, make):
    return Row(who, lambda w: Call(shows=make(w)))


def put(who, make_body, **more):
    return Row(who, lambda w: Call(w.name(), body=make_body(w)), **more)


def post(who, make_body, **more):
    return Row(who, lambda w: Call(body=make_body(w)), **more)


def _agent(_):
    return AGENT


def _spare_agent(w):
    return w.spare_agent()


def _waiting(w):
    return w.waiting()


def _due_once(w):
    return w.mandate(when=None, at=COMING_RUN["due_at"])


def _delegated(w):
    return w.delegated()


def _request_answer(w):
    return Call(payee := w.payee_request(), body=w.rejection_of(payee))


def _opening(w):
    return {"id": f"new-{secrets.token_hex(4)}", "timezone": "UTC", **w.funding}


def _spare_account(w, *first):
    id = ok(w.operator.post("/v1/accounts", _opening(w)))["id"]
    for step in first:
        ok(w.operator.post(f"/v1/accounts/{id}/{step}"))
    return Call(id)


def _recovery(w):
    return Call(w.account.id, name := w.name(), body=Device(name).enrolment)


def _enrolment(w):
    return Call(name := w.name(), body=w.endorsed(Device(name)))


def _passkey_enrolment(w):
    text = ok(w.owner.get(f"/v1/passkeys/{(id := w.passkey())}/statement"))["statement"]
    return Call(id, body={"endorsement": w.account.dana.sign(text)})


def _matching(world):
    case, intent_id = world.ambiguous_line()
    return Call(case, body={"intent_ids": [intent_id]})


def _approval(w):
    return Call(intent_id := w.waiting(), body=w.account.signed(intent_id, "reject"))


def _payee_change(w):
    text = ok(w.owner.get(f"/v1/payees/{(payee := w.changed_payee())}/statement"))["statement"]
    return Call(payee, body=w.account.dana.sign(text))


def _subject(w, *more, body=None):
    return Call(*ok(w.owner.get("/v1/registry/subjects")), *more, body=body)


def _task(w):
    return {"id": w.name(), "context": w.context()}


ROUTES = {
    "GET /healthz": Row(PUBLIC),
    "GET /readyz": Row(PUBLIC),
    "GET /metrics": Row(PUBLIC),
    "GET /v1/schemas": Row(ANY_TOKEN),
    "GET /v1/registry/schemas/ids/{id}": Row(PUBLIC, lambda _: Call(BUILT_IN_ID)),
    "GET /v1/registry/schemas/ids/{id}/versions": Row(PUBLIC, lambda _: Call(BUILT_IN_ID)),
    "GET /v1/registry/subjects": Row(PUBLIC),
    "GET /v1/registry/subjects/{subject}/versions": Row(PUBLIC, _subject),
    "GET /v1/registry/subjects/{subject}/versions/{version}": Row(
        PUBLIC, lambda w: _subject(w, "latest")
    ),
    "POST /v1/registry/subjects/{subject}": Row(
        PUBLIC, lambda w: _subject(w, body={"schema": json.dumps(SETTLEMENT.schema)})
    ),
    "GET /v1/whoami": Row(ANY_TOKEN),
    "GET /v1/alerts": Row(f"operator {READERS}"),
    "GET /v1/rails": Row(f"operator {READERS}"),
    "POST /v1/rails/{rail}/callbacks": Row(
        PROVIDER, lambda w: Call("sandbox", body=w.returned()[1])
    ),
    # Accounts
    "POST /v1/accounts": post("operator", _opening),
    "PUT /v1/accounts/{id}/funding": Row(
        "operator",
        lambda w: Call(w.account.id, body=w.funding),
        undo=lambda w: ok(w.operator.put(f"/v1/accounts/{w.account.id}/funding", w.funding)),
    ),
    "POST /v1/accounts/{id}/token": Row(
        "operator", lambda w: Call(w.account.id), undo=lambda w: w.replace_owner()
    ),
    "PUT /v1/accounts/{id}/approvers/{approver}": Row("operator", _recovery),
    "GET /v1/accounts": Row("operator"),
    "POST /v1/accounts/{id}/suspend": Row("operator", _spare_account),
    "POST /v1/accounts/{id}/unsuspend": Row("operator", lambda w: _spare_account(w, "suspend")),
    "POST /v1/accounts/{id}/close": Row("operator", _spare_account),
    "POST /v1/accounts/{id}/reopen": Row("operator", lambda w: _spare_account(w, "close")),
    "POST /v1/accounts/{id}/erase": Row("operator", lambda w: _spare_account(w, "close")),
    "POST /v1/accounts/{id}/tokens": Row(
        "operator", lambda w: Call(w.account.id, body={"id": w.name(), "role": "auditor"})
    ),
    "POST /v1/accounts/{id}/tokens/{token_id}/revoke": Row(
        "operator", lambda w: Call(w.account.id, w.token())
    ),
    "GET /v1/accounts/held": Row("operator"),
    "POST /v1/accounts/{id}/release": Row("operator", lambda w: Call(w.account.id)),
    "GET /v1/account": listing(READERS, lambda w: w.account.id),
    "GET /v1/account/budget": Row(READERS),
    "PUT /v1/account/caps": post(
        OWNER, lambda _: CAPS, undo=lambda w: ok(w.owner.put("/v1/account/caps", {"caps": []}))
    ),
    "POST /v1/account/pause": Row(OWNER, undo=lambda w: ok(w.owner.post("/v1/account/resume"))),
    "POST /v1/account/resume": Row(OWNER),
    "GET /v1/exports/payments": Row(READERS, lambda w: Call(shows=_waiting(w), format="csv")),
    "GET /v1/exports/totals": Row(READERS, lambda w: Call(shows=w.account.id, by="agent")),
    "GET /v1/audit": listing(READERS, _waiting),
    "GET /v1/history": Row(READERS, lambda _: Call(about="account")),
    "GET /v1/audit/checkpoint": listing(READERS, lambda w: w.account.id),
    "GET /v1/audit/proofs/inclusion": Row(READERS, lambda _: Call(seq=1, size=2)),
    "GET /v1/audit/proofs/consistency": Row(READERS, lambda _: Call(**{"from": 1, "to": 2})),
    "GET /v1/payments/{intent_id}/receipt": about(READERS, _waiting),
    "POST /v1/account/erase": Row(OWNER),
    "POST /v1/payments/{intent_id}/erase": about(OWNER, _waiting),
    # Tokens
    "POST /v1/tokens": post(OWNER, lambda w: {"id": w.name(), "role": "auditor"}),
    "GET /v1/tokens": listing(READERS, lambda w: w.token()),
    "POST /v1/tokens/{id}/rotate": about(OWNER, lambda w: w.token()),
    "POST /v1/tokens/{id}/revoke": about(OWNER, lambda w: w.token()),
    # Agents
    "POST /v1/agents": post(OWNER, lambda w: {"id": w.name(), "policy": ROOMY_POLICY}),
    "GET /v1/agents": listing(READERS, _agent),
    "GET /v1/agents/{id}": about(f"{READERS} agent", _agent),
    "GET /v1/agents/{id}/budget": about(f"{READERS} {PAYERS}", _agent),
    "GET /v1/agents/{id}/policy": about(f"{READERS} agent", _agent),
    "PUT /v1/agents/{id}/policy": about(OWNER, _spare_agent, ROOMY_POLICY),
    "POST /v1/agents/{id}/backtest": about(READERS, _agent, ROOMY_POLICY),
    "PUT /v1/agents/{id}/payees/{payee}": Row(
        OWNER, lambda w: Call(w.spare_agent(), w.payee()), strangers=404
    ),
    "POST /v1/agents/{id}/payees/{payee}/remove": Row(
        OWNER, lambda w: Call(w.spare_agent(), w.payee()), strangers=404
    ),
    "POST /v1/agents/{id}/retire": about(OWNER, _spare_agent),
    "POST /v1/agents/{id}/pause": about(OWNER, _spare_agent),
    "POST /v1/agents/{id}/resume": about(OWNER, _agent),
    "PUT /v1/agents/{id}/risk": about("owner monitor", _spare_agent, ELEVATED),
    "POST /v1/agents/{id}/keys": about(OWNER, _agent, {}),
    "GET /v1/agents/{id}/keys": about(READERS, _agent),
    "POST /v1/agents/{id}/keys/{key_id}/rotate": Row(
        OWNER, lambda w: Call(AGENT, w.key()["key_id"]), strangers=404
    ),
    "POST /v1/agents/{id}/keys/{key_id}/revoke": Row(
        OWNER, lambda w: Call(AGENT, w.key()["key_id"]), strangers=404
    ),
    # Payees and charges
    "PUT /v1/payees/{id}": put(OWNER, lambda _: PAYEE_DETAILS),
    "GET /v1/payees": listing(READERS, lambda w: w.payee()),
    "GET /v1/payees/{id}": about(READERS, lambda w: w.payee()),
    "POST /v1/payees/{id}/retire": about(OWNER, lambda w: w.payee()),
    "GET /v1/payee-changes": listing("owner approver", lambda w: w.changed_payee()),
    "PUT /v1/payees/{id}/risk": about("owner monitor", lambda w: w.payee(), ELEVATED),
    "GET /v1/payees/{id}/statement": about("owner approver", lambda w: w.changed_payee()),
    "POST /v1/payees/{id}/approvals": Row("owner approver", _payee_change, strangers=404),
    "POST /v1/payee-requests": post("agent", lambda w: w.payee_details(), strangers=403),
    "GET /v1/payee-requests": listing(f"{READERS} approver agent", lambda w: w.payee_request()),
    "GET /v1/payee-requests/{id}": about(f"{READERS} approver agent", lambda w: w.payee_request()),
    "GET /v1/payee-requests/{id}/statement": about(
        "owner approver", lambda w: w.payee_request(), verdict="approve"
    ),
    "POST /v1/payee-requests/{id}/approvals": Row("owner approver", _request_answer, strangers=404),
    "PUT /v1/accounts/{id}/charges/{charge}": Row(
        "operator", lambda w: Call(w.account.id, w.name(), body=w.charge_details())
    ),
    "PUT /v1/charges/{id}": put("owner reporter", lambda w: w.charge_details()),
    "GET /v1/charges": listing(READERS, lambda w: w.charge()),
    "GET /v1/charges/{id}": about(READERS, lambda w: w.charge()),
    # Approvers. One account's endorsement is worth nothing in another.
    "PUT /v1/approvers/{id}": Row(OWNER, _enrolment, strangers=422),
    "GET /v1/approvers": listing(READERS, lambda w: w.approver()),
    "GET /v1/approvers/{id}/statement": Row(
        "owner approver", lambda w: Call(w.name(), public_key=Device("new").public_key)
    ),
    "POST /v1/approvers/{id}/revoke": about(OWNER, lambda w: w.approver()),
    # People
    "PUT /v1/people/{id}": put(OWNER, lambda _: {"name": "ours-name", "role": "auditor"}),
    "GET /v1/people": listing(READERS, lambda w: w.person()),
    "POST /v1/sessions/{id}/end": about(OWNER, lambda w: w.session()),
    "POST /v1/people/{id}/remove": about(OWNER, lambda w: w.person()),
    "GET /v1/passkeys/{id}/statement": about("owner approver", lambda w: w.passkey()),
    "POST /v1/passkeys/{id}/enrol": Row(OWNER, _passkey_enrolment, strangers=404),
    "POST /v1/accounts/{id}/passkeys/{passkey}/enrol": Row(
        "operator", lambda w: Call(w.account.id, w.passkey())
    ),
    # Delegations
    "POST /v1/delegations": post(PAYERS, lambda w: w.delegation_terms()),
    "GET /v1/delegations": listing(f"{READERS} {PAYERS}", lambda w: w.delegation()),
    "GET /v1/delegations/{id}": about(f"{READERS} {PAYERS}", lambda w: w.delegation()),
    "POST /v1/delegations/{id}/revoke": about(f"owner {PAYERS}", lambda w: w.delegation()),
    # Payments
    "POST /v1/payments": post(PAYERS, lambda w: w.intent()),
    "POST /v1/payments/dry-run": Row(
        f"owner {PAYERS}", lambda w: Call(body=w.intent(), agent=AGENT), strangers=404
    ),
    "POST /v1/fetch": post(PAYERS, lambda w: w.free_fetch(), strangers=403),
    "GET /v1/payments": listing(f"{READERS} {PAYERS} approver", _delegated),
    "GET /v1/payments/{intent_id}": about(f"{READERS} {PAYERS} approver", _delegated),
    "GET /v1/payments/{intent_id}/explain": about(f"{READERS} {PAYERS}", _delegated),
    "GET /v1/payments/{intent_id}/entries": about(READERS, _waiting),
    "POST /v1/payments/{intent_id}/cancel": about(f"owner {PAYERS}", _delegated),
    "POST /v1/payments/{intent_id}/capture": about(
        f"owner {PAYERS}", lambda w: w.hold(), {"amount": "4.00"}
    ),
    "GET /v1/payments/{intent_id}/approval": about(f"{READERS} approver", _waiting),
    "GET /v1/payments/{intent_id}/statement": about("owner approver", _waiting, verdict="approve"),
    "POST /v1/payments/{intent_id}/approvals": Row("owner approver", _approval, strangers=404),
    # Cases
    "GET /v1/cases": listing(READERS, lambda w: w.case()),
    "GET /v1/cases/{id}": about(READERS, lambda w: w.case()),
    "POST /v1/cases/{id}/assign": about(OWNER, lambda w: w.case(), {"owner": "Dana"}),
    "GET /v1/cases/{id}/statement": about(OWNER, lambda w: w.case(), finding="not_paid"),
    "POST /v1/cases/{id}/findings": Row(
        OWNER, lambda w: Call(w.case(), body=w.finding()), strangers=404
    ),
    "POST /v1/cases/{id}/match": Row(OWNER, _matching, strangers=404),
    "POST /v1/cases/{id}/reopen": about(OWNER, lambda w: w.case()),
    # Reconciling
    "GET /v1/reconciliation/periods": Row(READERS, lambda _: Call(funding="main")),
    "POST /v1/reconciliation/periods": post(
        OWNER, lambda _: {"funding": "main", "first_day": "2026-01-01", "last_day": "2026-01-31"}
    ),
    "GET /v1/books/lock": Row(READERS, lambda _: Call()),
    "POST /v1/books/lock": post(OWNER, lambda _: {"last_day": "2020-01-31"}),
    "POST /v1/reconciliation/lines": post(
        READERS, lambda w: {"funding": w.funding["funding"][0]["id"], "lines": [], "preview": True}
    ),
    "POST /v1/reconciliation/wallets": post(OWNER, lambda _: {}),
    "POST /v1/reconciliation/statements": post(
        OWNER, lambda _: {"funding": "main", "first_day": "2026-01-01", "last_day": "2026-01-31"}
    ),
    "GET /v1/reconciliation/layouts/{funding}": Row(READERS, lambda _: Call("main")),
    "PUT /v1/reconciliation/layouts/{funding}": Row(
        OWNER, lambda _: Call("main", body={"layout": None})
    ),
    "GET /v1/reconciliation/unlisted": Row(
        READERS, lambda _: Call(funding="main", first_day="2026-01-01", last_day="2026-01-31")
    ),
    "POST /v1/payments/{intent_id}/missing": about(OWNER, _waiting),
    # Mandates and runs
    "PUT /v1/mandates/{id}": put(OWNER, lambda w: w.mandate_terms(), strangers=422),
    "GET /v1/mandates": listing(f"{READERS} agent", lambda w: w.mandate()),
    "GET /v1/mandates/{id}": about(f"{READERS} agent", lambda w: w.mandate()),
    "GET /v1/mandates/{id}/runs": about(f"{READERS} agent", lambda w: w.run()["mandate"]),
    "POST /v1/mandates/{id}/suspend": about(OWNER, lambda w: w.mandate()),
    "POST /v1/mandates/{id}/resume": about(OWNER, lambda w: w.suspended_mandate()),
    "POST /v1/mandates/{id}/revoke": about(OWNER, lambda w: w.mandate()),
    "POST /v1/mandates/{id}/skip": about(OWNER, _due_once, COMING_RUN),
    "POST /v1/mandates/{id}/unskip": about(OWNER, _due_once, COMING_RUN),
    "POST /v1/signals": post(
        "owner reporter", lambda w: {"id": w.name(), "name": "stock", "value": "in"}
    ),
    "GET /v1/runs": listing(f"{READERS} agent", lambda w: w.run()["id"]),
    "GET /v1/runs/{id}": about(f"{READERS} agent", lambda w: w.run()["id"]),
    "POST /v1/runs/{id}/confirm": about(OWNER, lambda w: w.run(confirm=True)["id"]),
    "POST /v1/runs/{id}/skip": about(OWNER, lambda w: w.run()["id"]),
    # The context gate. A context is the account's, so any of its agents may start from it.
    "PUT /v1/contexts/{id}": put("owner reporter", lambda _: {"fields": {"page": "one"}}),
    "GET /v1/contexts/{id}": about(READERS, lambda w: w.context()),
    "POST /v1/tasks": post("agent", lambda w: {**_task(w), "supersedes": w.task()}, strangers=404),
    "GET /v1/tasks": listing(f"{READERS} agent", lambda w: w.task()),
    "GET /v1/tasks/{id}": about(f"{READERS} agent", lambda w: w.task()),
    "POST /v1/tasks/{id}/result": about("agent", lambda w: w.task(), SUMMARY),
    "POST /v1/tasks/{id}/withdraw": about("owner agent", lambda w: w.task()),
    "GET /v1/inbox": listing(READERS, lambda w: w.advisory()),
    "POST /v1/inbox/{id}/accept": about(OWNER, lambda w: w.advisory()),
    "POST /v1/inbox/{id}/dismiss": about(OWNER, lambda w: w.advisory()),
    # Webhooks
    "PUT /v1/webhooks/{id}": put(
        OWNER, lambda w: {"url": w.closed_url}, undo=lambda w: remove_webhooks(w.owner)
    ),
    "GET /v1/webhooks": Row(
        OWNER, lambda w: Call(shows=w.webhook()), undo=lambda w: remove_webhooks(w.owner)
    ),
    "POST /v1/webhooks/{id}/remove": about(OWNER, lambda w: w.webhook()),
}

TOOLS = {
    "propose_payment": post(PAYERS, lambda w: w.intent()),
    "dry_run_payment": post(PAYERS, lambda w: w.intent()),
    "capture_payment": post(PAYERS, lambda w: {"intent_id": w.hold(), "amount": 4}, strangers=404),
    "fetch_url": post(PAYERS, lambda w: w.free_fetch(), strangers=422),
    # This stack has no chain, so nothing is kept. `tests/buying` reads a response that is.
    "read_response": post(
        PAYERS, lambda w: {"intent_id": w.delegated()}, strangers=404, answers=(404,)
    ),
    "get_payment": post(PAYERS, lambda w: {"intent_id": w.delegated()}, strangers=404),
    "find_payments": listing(PAYERS, _delegated),
    "withdraw_payment": post(PAYERS, lambda w: {"intent_id": w.delegated()}, strangers=404),
    "get_budget": listing(PAYERS, lambda _: PAYEE_DETAILS["name"]),
    "find_payees": listing(PAYERS, lambda _: PAYEE_DETAILS["name"]),
    "request_payee": post("agent", lambda w: w.payee_details(), strangers=403),
    "get_payee_request": post("agent", lambda w: {"id": w.payee_request()}, strangers=404),
    "create_delegation": post(PAYERS, lambda w: w.delegation_terms()),
    "get_delegation": post(PAYERS, lambda w: {"id": w.delegation()}, strangers=404),
    "list_delegations": listing(PAYERS, lambda w: w.delegation()),
    "revoke_delegation": post(PAYERS, lambda w: {"id": w.delegation()}, strangers=404),
    "list_open_runs": listing("agent", lambda w: w.run()["agent"]),
    "start_task": post("agent", lambda w: {**_task(w), "supersedes": w.task()}, strangers=404),
    "finish_task": post("agent", lambda w: {"id": w.task(), **SUMMARY}, strangers=404),
}
