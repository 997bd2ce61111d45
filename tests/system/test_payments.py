"""The money path, through HTTP, on real Kafka and Redis, judged by the bank's record."""

import hashlib
import json
from collections import Counter

import rfc8785

from tests.system.api import POLICY, Account, Device, in_parallel, ok


def test_payment_inside_the_policy_settles_with_nobody_asked(account, bank):
    response = account.agent.propose("lunch", "45", description="Team lunch")

    assert (response.status_code, response.json()["status"]) == (201, "authorized")
    payment = ok(account.agent.get("/v1/payments/lunch", wait=60))
    (transfer,) = [each for each in bank.transfers("lunch") if each.source == account.source]
    assert (transfer.amount_minor, transfer.currency, transfer.destination) == (4500, "EUR", "NL01")
    assert (payment["status"], payment["provider_ref"]) == ("settled", transfer.provider_ref)
    assert (payment["amount"], payment["description"]) == ("45.00", "Team lunch")
    assert {check["outcome"] for check in payment["checks"]} == {"pass"}
    assert account.budget()["daily"]["remaining"] == "455.00"


def test_denial_is_created_reports_every_rule_and_is_remembered(account, bank):
    response = account.agent.propose("gadget", "180.00", payee="stranger")

    payment = response.json()
    assert (response.status_code, payment["reason"]) == (201, "payee_not_allowed")
    denied = [check["rule"] for check in payment["checks"] if check["outcome"] == "deny"]
    assert denied == ["payee_not_allowed", "no_route", "per_payment_limit"]
    assert account.agent.propose("gadget", "180.00", payee="stranger").json() == payment
    assert account.paid(bank) == []


def test_repeat_answers_with_the_first_version_and_appends_nothing(account):
    account.agent.propose("inv", "120", description="First", evidence={"tool_calls": [{"x": 1.5}]})
    before = account.export()

    repeat = account.agent.propose("inv", "120.00", description="Reworded")

    assert (repeat.status_code, repeat.headers["Idempotent-Replayed"]) == (200, "true")
    assert repeat.json()["description"] == "First"
    assert repeat.json()["evidence"]["tool_calls"] == [{"x": 1.5}]
    assert account.export() == before


def test_same_id_with_other_terms_is_refused_and_reveals_nothing(account):
    account.agent.propose("inv", "123.45")

    for response in (
        account.agent.propose("inv", "12.00"),
        account.add_agent("other").propose("inv", "123.45"),
    ):
        assert (response.status_code, response.json()["code"]) == (422, "intent_conflict")
        assert "123.45" not in response.text and "ops" not in response.text


def test_signed_payment_settles_and_its_statement_works_once(account, bank):
    waiting = ok(account.agent.propose("inv-088", "120.00"))
    assert (waiting["status"], waiting["reason"]) == ("awaiting_approval", "approval_threshold")
    signed = account.signed("inv-088")
    route = "/v1/payments/inv-088/approvals"

    inflated = account.dana.sign(signed["statement"].replace("120.00", "20.00"))
    assert account.owner.post(route, inflated).json()["code"] == "wrong_statement"
    forged = Device("dana").sign(signed["statement"])
    assert account.owner.post(route, forged).json()["code"] == "bad_signature"
    ok(account.owner.post(route, signed))
    assert account.owner.post(route, signed).status_code == 409

    (approval,) = account.agent.reaches("inv-088", "settled")["approvals"]
    assert (approval["approver"], approval["device"]) == ("dana", "phone")
    assert approval["signature"] == signed["signature"]
    assert account.paid(bank) == ["inv-088"]


def test_second_approver_needs_an_endorsement(account):
    erik = Device("erik")
    assert account.owner.put("/v1/approvers/erik", erik.enrolment).status_code == 422

    text = ok(account.owner.get("/v1/approvers/erik/statement", public_key=erik.public_key))
    endorsement = account.dana.sign(text["statement"])
    ok(account.owner.put("/v1/approvers/erik", {**erik.enrolment, "endorsement": endorsement}))

    account.agent.propose("inv", "120.00")
    rejected = account.approve("inv", "reject", erik)
    assert (rejected["status"], rejected["reason"], rejected["retry"]) == (
        "cancelled",
        "rejected",
        "never",
    )


def test_unanswered_approval_expires_and_frees_the_budget(stack):
    account = Account(stack, approval_ttl_s=1)
    account.agent.propose("inv", "120.00")

    assert account.agent.reaches("inv", "cancelled")["reason"] == "expired"
    assert account.budget()["daily"]["used"] == "0.00"


def test_lost_answer_becomes_unknown_and_is_resolved_by_inquiry(account, bank):
    intent_id = f"lost-{account.id}"
    bank.arm("drop_answer", intent_id=intent_id)

    statuses = in_parallel(lambda _: account.agent.propose(intent_id, "20").status_code, range(100))

    assert Counter(statuses) == {201: 1, 200: 99}
    account.agent.reaches(intent_id, "settled")
    assert len(account.events("outcome_unknown")) == 1
    assert (account.paid(bank), bank.sends_seen(intent_id)) == ([intent_id], 1)


def test_pause_freezes_what_waits_and_resume_takes_it_through_the_gate(account, bank):
    account.agent.propose("waiting", "120.00")
    account.agent.propose("too-dear", "140.00")
    ok(account.owner.post("/v1/agents/ops/pause"))

    assert account.agent.payment("waiting")["frozen"]
    assert account.agent.propose("new", "1.00").json()["reason"] == "agent_paused"
    for intent_id in ("waiting", "too-dear"):
        approved = account.approve(intent_id)
        assert (approved["status"], approved["frozen"]) == ("authorized", True)
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "per_payment": "130.00"}))
    account.add_agent("witness").propose("witness", "1.00")
    account.owner.reaches("witness", "settled")
    assert account.paid(bank) == ["witness"]

    ok(account.owner.post("/v1/agents/ops/resume"))

    account.agent.reaches("waiting", "settled")
    assert account.agent.reaches("too-dear", "cancelled")["reason"] == "per_payment_limit"
    assert account.paid(bank) == ["waiting", "witness"]


def test_withdrawal_frees_the_budget_until_money_has_moved(account):
    account.agent.propose("waiting", "120.00")
    account.agent.propose("sent", "5.00")
    account.agent.reaches("sent", "settled")

    assert ok(account.agent.post("/v1/payments/waiting/cancel"))["reason"] == "withdrawn"
    assert account.agent.post("/v1/payments/sent/cancel").status_code == 409
    assert account.budget()["daily"]["used"] == "5.00"


def test_200_concurrent_intents_never_pass_one_cap(account, bank):
    answers = in_parallel(lambda n: ok(account.agent.propose(f"p{n}", "30")), range(200), 200)

    passed = sorted(each["intent_id"] for each in answers if each["status"] != "denied")
    assert len(passed) == 16  # 500.00 a day holds sixteen payments of 30.00.
    assert {each["reason"] for each in answers if each["status"] == "denied"} == {"daily_limit"}
    for intent_id in passed:
        account.agent.reaches(intent_id, "settled")
    assert account.paid(bank) == passed
    assert account.budget()["daily"]["used"] == "480.00"


def test_list_pages_newest_first_and_filters(account):
    other = account.add_agent("other")
    for number in range(5):
        account.agent.propose(f"p{number}", "999.00")
    other.propose("theirs", "120.00")

    def ids(api, **params):
        return [payment["intent_id"] for payment in api.items("/v1/payments", limit=2, **params)]

    assert ids(account.owner) == ["theirs", "p4", "p3", "p2", "p1", "p0"]
    assert ids(account.agent) == ids(account.owner, status="denied", payee="nord")
    assert ids(other) == ids(account.owner, agent="other") == ["theirs"]
    assert ids(other, agent="ops") == ids(account.owner, payee="nobody") == []
    boundary = account.agent.payment("p3")["created_at"]
    assert ids(account.agent, since=boundary) == ["p4", "p3"]
    assert ids(account.agent, until=boundary) == ["p2", "p1", "p0"]


def test_export_is_a_hash_chain_without_secrets_or_free_text(account):
    account.agent.propose("inv", "5", description="Dana's birthday", evidence={"reasoning": "cake"})
    account.agent.reaches("inv", "settled")
    export = account.export()

    previous = "0" * 64
    for seq, line in enumerate(export.splitlines(), 1):
        entry = json.loads(line)
        assert line == rfc8785.dumps(entry)
        claimed = entry.pop("hash")
        assert (entry["seq"], entry["prev"], entry["account"]) == (seq, previous, account.id)
        assert claimed == hashlib.sha256(rfc8785.dumps(entry)).hexdigest()
        previous = claimed
    assert previous == ok(account.owner.get("/v1/account"))["head"]
    for private in ("birthday", "cake", account.owner.token, account.agent.token):
        assert private.encode() not in export
