"""A platform runs many customers' accounts, judged by the bank's own record."""

from tests.system.api import Account, Api, in_, ok


def code(response):
    return response.status_code, response.json().get("code")


def change(account, step):
    return account.operator.post(f"/v1/accounts/{account.id}/{step}")


def test_the_operator_lists_accounts_by_state_a_page_at_a_time(stack):
    accounts = {state: Account(stack) for state in ("active", "suspended", "closed")}
    ok(change(accounts["suspended"], "suspend"))
    ok(change(accounts["closed"], "close"))
    operator = accounts["active"].operator

    every = operator.items("/v1/accounts", limit=2)

    assert [each["id"] for each in every] == sorted({each["id"] for each in every})
    for state, account in accounts.items():
        assert {"id": account.id, "state": state} in every
        found = operator.items("/v1/accounts", state=state)
        assert {each["state"] for each in found} == {state}
        assert account.id in [each["id"] for each in found]
    assert code(operator.post("/v1/accounts/nobody/suspend")) == (404, "not_found")


def test_a_suspended_account_pays_nothing_until_the_operator_lifts_it(account, bank):
    ok(account.agent.propose("big", "120.00"))
    assert ok(change(account, "suspend")) == {"id": account.id, "state": "suspended"}

    assert account.approve("big")["frozen"]
    assert "while the account is suspended" in account.agent.payment("big")["next_step"]
    ok(account.owner.post("/v1/account/resume"))
    assert code(account.owner.post(f"/v1/accounts/{account.id}/unsuspend")) == (403, "forbidden")
    assert ok(account.agent.propose("new", "10.00"))["status"] == "denied"
    assert ok(account.owner.get("/v1/account"))["state"] == "suspended"
    assert account.paid(bank) == []

    ok(change(account, "unsuspend"))
    account.agent.reaches("big", "settled")
    assert account.paid(bank) == ["big"]


def test_closing_leaves_only_the_auditor(account, bank):
    auditor, approver = account.add_token("auditor"), account.add_token("approver")
    ok(account.agent.propose("paid", "10.00"))
    account.agent.reaches("paid", "settled")
    ok(account.agent.propose("later", "20.00", execute_at=in_(days=1)))

    assert ok(change(account, "close")) == {"id": account.id, "state": "closed"}

    for api in (account.owner, account.agent, approver):
        assert code(api.get("/v1/whoami")) == (401, "invalid_token")
    assert code(account.agent.propose("new", "30.00")) == (401, "invalid_token")
    assert code(change(account, "token")) == code(change(account, "unsuspend"))
    assert code(change(account, "token")) == (409, "account_closed")
    auditor.reaches("later", "cancelled")
    assert ok(auditor.get("/v1/account"))["state"] == "closed"
    issuing = account.operator.post(
        f"/v1/accounts/{account.id}/tokens", {"id": "tax", "role": "auditor"}
    )
    assert Api(account.url, ok(issuing)["token"]).payment("paid")["status"] == "settled"
    assert account.paid(bank) == ["paid"]


def test_the_operator_erases_the_text_of_a_closed_account_and_of_no_other(account):
    auditor = account.add_token("auditor")
    ok(account.agent.propose("big", "120.00", description="For Mrs Jansen"))
    ok(
        account.owner.put(
            "/v1/people/ana", {"name": "A", "role": "owner", "email": "a@example.com"}
        )
    )
    assert code(change(account, "erase")) == (409, "not_closed")
    ok(change(account, "close"))

    assert ok(change(account, "erase")) == {"erased": 2, "more": False}
    assert auditor.payment("big")["description"] is None


def test_an_account_with_a_payment_at_the_bank_is_not_closed(account, bank):
    bank.arm("pending", intent_id="slow", delay_s=3600)
    ok(account.agent.propose("slow", "10.00"))
    account.agent.reaches("slow", "processing")

    assert code(change(account, "close")) == (409, "money_in_doubt")
    assert ok(account.owner.get("/v1/account"))["state"] == "active"


def test_the_retired_leave_the_lists_and_keep_their_history(account):
    ok(account.agent.propose("paid", "10.00"))
    account.agent.reaches("paid", "settled")

    for kind, id in (("agents", "ops"), ("payees", "nord")):
        assert ok(account.owner.post(f"/v1/{kind}/{id}/retire")) == {"id": id, "retired": True}
        assert account.owner.items(f"/v1/{kind}") == []
        assert [each["id"] for each in account.owner.items(f"/v1/{kind}", retired=True)] == [id]
        assert ok(account.owner.get(f"/v1/{kind}/{id}"))["retired"]
    assert account.owner.payment("paid")["status"] == "settled"
    assert code(account.agent.get("/v1/whoami")) == (401, "invalid_token")


def test_an_approvers_token_reads_all_that_a_person_should_see(account, bank):
    approver = account.add_token("approver")
    ok(account.owner.put("/v1/payees/nord", {"name": "Nord", "destinations": {"sandbox": "NL02"}}))
    ok(account.agent.propose("big", "120.00", description="Freight", execute_at=in_(days=1)))
    ok(account.agent.propose("denied", "999.00"))

    shown = ok(approver.get("/v1/payments/big/approval"))

    assert (shown["payee_name"], shown["destination"]) == ("Nord", "NL02")
    assert {each["rule"] for each in shown["reasons"]} == {
        "destination_changed",
        "approval_threshold",
    }
    assert shown["payment"]["description"] == "Freight"
    assert shown["payment"]["briefing"]["destination_change"]["old"] == "NL01"
    assert (shown["wait"]["cause"], shown["timezone"]) == ("due_date", "Europe/Amsterdam")
    [changed] = approver.items("/v1/payee-changes")
    assert (changed["name"], changed["changes"][0]["new"]) == ("Nord", "NL02")
    assert code(approver.get("/v1/payments/denied/approval")) == (404, "not_found")
    assert ok(account.add_token("auditor").get("/v1/payments/big/approval"))["statements"] is None

    ok(
        approver.post(
            "/v1/payments/big/approvals", account.dana.sign(shown["statements"]["approve"])
        )
    )
    after = ok(approver.get("/v1/payments/big/approval"))
    assert [(each["name"], each["verdict"]) for each in after["answers"]] == [("Dana", "approve")]
    assert after["statements"] is None
