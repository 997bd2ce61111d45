"""A new supplier over HTTP: the agent asks, a person is briefed and signs, and the bank pays."""

import pytest

from tests.system.api import Account, ok

SUD = {"id": "sud", "name": "N0rd B.V.", "destinations": {"sandbox": "NL02"}}


@pytest.fixture
def account(stack):
    return Account(stack, may_request_payees=True)


def answer(account, api, payee, verdict, **more):
    text = ok(api.get(f"/v1/payee-requests/{payee}/statement", verdict=verdict))["statement"]
    return ok(api.post(f"/v1/payee-requests/{payee}/approvals", account.dana.sign(text) | more))


def test_a_denial_leads_to_a_request_which_a_person_signs(account, bank):
    approver = account.add_token("approver")
    assert "/v1/payee-requests" in ok(account.agent.propose("a", "9", payee="sud"))["next_step"]

    asked, again = (account.agent.post("/v1/payee-requests", SUD) for _ in range(2))

    assert (asked.status_code, again.status_code, asked.json()["briefing"]) == (201, 200, None)
    [shown] = approver.items("/v1/payee-requests")
    [twin] = shown["briefing"]["lookalikes"]
    assert (twin["payee"], twin["because"]) == ("nord", ["similar_name"])
    assert answer(account, approver, "sud", "approve")["approved_by"] == ["dana"]
    assert ok(account.owner.get("/v1/agents/ops/policy"))["payees"] == ["nord", "sud"]
    ok(account.agent.propose("b", "9", payee="sud"))
    account.agent.reaches("b", "settled")
    assert [each.destination for each in account.transfers(bank)] == ["NL02"]


def test_a_change_shows_what_is_saved_and_a_rejection_leaves_it(account, bank):
    ok(account.agent.post("/v1/payee-requests", SUD | {"id": "nord"}))
    saved = ok(account.owner.get("/v1/payee-requests/nord"))["briefing"]["saved"]
    assert (saved["destinations"], saved["paid_by"]) == ({"sandbox": "NL01"}, ["ops"])

    answer(account, account.owner, "nord", "reject", note="That mail was a fraud.")

    told = ok(account.agent.get("/v1/payee-requests/nord"))
    assert (told["status"], told["rejection_note"]) == ("rejected", "That mail was a fraud.")
    assert "NL01" not in str(told)
    ok(account.agent.propose("a", "9"))
    account.agent.reaches("a", "settled")
    assert [each.destination for each in account.transfers(bank)] == ["NL01"]
