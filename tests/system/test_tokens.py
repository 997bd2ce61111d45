"""A token selects one account and one role."""

import pytest

from tests.system.api import POLICY, Account, Api, ok


def test_creation_can_be_repeated_until_its_token_is_used(account):
    creation = {"id": "bot", "policy": POLICY}
    lost = Api(account.url, ok(account.owner.post("/v1/agents", creation))["token"])
    kept = Api(account.url, ok(account.owner.post("/v1/agents", creation))["token"])

    identity = {"role": "agent", "account": account.id, "agent": "bot"}
    assert ok(kept.get("/v1/whoami")) == {**identity, "timezone": "Europe/Amsterdam"}
    assert lost.get("/v1/whoami").status_code == 401
    assert account.owner.post("/v1/agents", creation).status_code == 409


def test_rotated_and_revoked_tokens_stop_at_once(account):
    auditor = account.add_token("auditor")
    rotated = Api(account.url, ok(account.owner.post("/v1/tokens/auditor/rotate"))["token"])
    assert auditor.get("/v1/audit").status_code == 401
    assert rotated.get("/v1/audit").status_code == 200

    account.agent.propose("waiting", "120.00")
    second = Api(account.url, ok(account.owner.post("/v1/agents/ops/keys", {}))["token"])
    ok(account.owner.post("/v1/agents/ops/keys/first/revoke"))
    assert account.agent.propose("late", "1.00").status_code == 401
    assert account.agent.get("/v1/payments").status_code == 401
    assert second.reaches("waiting", "cancelled")["reason"] == "key_revoked"


def test_operator_can_reissue_an_owners_token(account):
    token = ok(account.operator.post(f"/v1/accounts/{account.id}/token"))["token"]

    assert account.owner.post("/v1/agents/ops/pause").status_code == 401
    assert ok(Api(account.url, token).get("/v1/account"))["id"] == account.id


@pytest.mark.parametrize("token", ["nonsense", "plt_" + "A" * 10 + "0" * 48])
def test_unknown_token_is_refused(stack, token):
    response = Api(stack.url, token).get("/v1/payments")

    assert (response.status_code, response.json()["code"]) == (401, "invalid_token")


def test_other_agents_and_accounts_things_are_not_found(stack, account):
    account.agent.propose("inv", "120.00")
    sibling, stranger = account.add_agent("other"), Account(stack)

    for api in (sibling, stranger.agent, stranger.owner):
        assert api.get("/v1/payments/inv").status_code == 404
        assert api.post("/v1/payments/inv/cancel").status_code == 404
    assert sibling.get("/v1/agents/ops/budget").status_code == 404
    assert sibling.get("/v1/agents/ops/policy").status_code == 404


def test_agent_cannot_widen_its_own_box(account):
    account.agent.propose("inv", "120.00")

    responses = [
        account.agent.put("/v1/agents/ops/policy", POLICY),
        account.agent.post("/v1/agents/ops/resume"),
        account.agent.post("/v1/payments/inv/approvals", account.signed("inv")),
        account.agent.get("/v1/audit"),
    ]

    assert [response.status_code for response in responses] == [403] * 4


def test_approver_sees_only_approval_requests(account):
    approver = account.add_token("approver")
    account.agent.propose("small", "5.00")
    account.agent.propose("large", "120.00")

    assert [payment["intent_id"] for payment in approver.items("/v1/payments")] == ["large"]
    assert approver.get("/v1/payments/small").status_code == 404
    ok(approver.post("/v1/payments/large/approvals", account.signed("large")))
