"""The life of a customer's account, and of its agents and payees."""

import pytest

from tests.cli.terminal import as_json, ok, refused, run


def listed(*command):
    return [each["id"] for each in as_json(*command)["items"]]


def test_an_account_is_suspended_closed_and_still_audited(account):
    ok("account", "suspend", account.id)
    ok("account", "resume")
    assert "suspended" in ok("account", "show")
    assert account.id in listed("account", "list", "--state", "suspended")
    ok("account", "unsuspend", account.id)

    assert "--yes" in refused("account", "close", account.id)
    assert as_json("account", "show")["state"] == "active"
    ok("account", "close", account.id, typed="y\n")
    refused("account", "show")

    auditor = ("--token", ok("account", "issue-auditor-token", account.id, "tax"))
    ok("audit", "export", "closed.jsonl", *auditor)
    assert "intact" in ok("audit", "verify", "closed.jsonl")
    ok("account", "revoke-auditor-token", account.id, "tax")
    refused("account", "show", *auditor)
    assert as_json("account", "reopen", account.id)["state"] == "suspended"


def test_the_operator_erases_a_closed_accounts_text_after_asking(account):
    ok(*account.pay("noted", "120"), "--description", "Call Maria at home")
    assert "not closed" in refused("account", "erase", account.id, "--yes")
    ok("account", "close", account.id, "--yes")
    auditor = ("--token", ok("account", "issue-auditor-token", account.id, "tax"))

    assert "--yes" in refused("account", "erase", account.id, typed="n\n")
    assert as_json("payment", "show", "noted", *auditor)["description"] == "Call Maria at home"

    assert as_json("account", "erase", account.id, "--yes") == {"erased": 1}
    assert as_json("payment", "show", "noted", *auditor)["description"] is None


@pytest.mark.parametrize(("group", "name"), [("agent", "ops"), ("payee", "nord")])
def test_retiring_asks_first_and_hides_it_from_the_list(account, group, name):
    assert "Nothing was changed" in refused(group, "retire", name, typed="n\n")
    assert listed(group, "list") == [name]

    ok(group, "retire", name, "--yes")

    assert (listed(group, "list"), listed(group, "list", "--retired")) == ([], [name])
    assert "retired" in ok(group, "show", name).lower()


def test_an_owners_token_that_ended_with_its_issuer_is_marked(account):
    ok("token", "issue", "deploy", "--role", "owner")

    rotated = ok("token", "rotate", "owner")

    assert "needs rotating" in ok("token", "list", "--token", rotated)


def test_payments_are_listed_by_approver(account):
    ok("approver", "enrol", "laptop", "--person", "maria")
    ok(*account.pay("signed", "120"))
    ok(*account.pay("small", "1"))
    ok("approve", "signed", "--yes")

    for name in ("maria", "laptop"):
        found = as_json("payment", "list", "--approver", name)["items"]
        assert [each["intent_id"] for each in found] == ["signed"]


def test_a_local_time_is_in_the_accounts_zone(account, monkeypatch):
    lima = ("--funding", "sandbox=main", "--timezone", "America/Lima")
    monkeypatch.setenv("PAYLATCH_TOKEN", ok("account", "create", f"{account.id}-pe", *lima))
    ok("payee", "set", "nord", "--to", "sandbox=DE89")
    terms = ("--currency", "EUR", "--payee", "nord")
    agent = ok("agent", "create", "ops", *terms, "--per-payment", 9)

    pay = ("pay", "nord", 1, "EUR", "--dry-run", "--expires-at", "2099-01-04", "--token", agent)
    mandate = as_json(
        *("mandate", "set", "rent", "--agent", "ops", "--purpose", "Rent", *terms, "--per-run", 9),
        *("--valid-until", "2099-01-01T00:00:00Z", "--cron", "0 9 1 1 *"),
    )

    assert "America/Lima (2099-01-04T05:00:00" in run(*pay).err
    assert "Asia/Tokyo" in run(*pay, "--timezone", "Asia/Tokyo").err
    assert mandate["schedule"]["timezone"] == "America/Lima"
