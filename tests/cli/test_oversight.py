from pathlib import Path

import pytest

from tests.cli.terminal import as_json, ok, refused, run

DRY_RUN = ("pay", "nord", "20", "EUR", "--dry-run", "--agent", "ops")


def test_the_account_pauses_and_resumes(account):
    ok("account", "pause")
    assert "paused" in ok("account", "show")
    assert "paused, with the account" in ok("agent", "list")
    assert "agent_paused" in run(*account.pay("new", "1")).out

    ok("account", "resume")
    assert as_json(*DRY_RUN)["status"] == "authorized"


def test_account_caps_change_only_what_is_named(account):
    ok("account", "caps", "USD", "--daily", 7)
    ok("account", "caps", "eur", "--daily", 300, "--monthly", 900)
    ok(*account.pay("waiting", "120"))

    assert as_json("account", "caps", "EUR", "--unset", "monthly")["caps"] == [
        {"currency": "EUR", "daily": "300.00", "monthly": None},
        {"currency": "USD", "daily": "7.00", "monthly": None},
    ]
    assert "180.00" in ok("account", "budget")
    assert "not both" in refused("account", "caps", "EUR", "--daily", 1, "--unset", "daily")


@pytest.mark.parametrize(("kind", "name"), [("agent", "ops"), ("payee", "nord")])
def test_a_monitor_raises_a_risk_level_and_only_the_owner_lowers_it(account, kind, name):
    monitor = ("--token", ok("token", "issue", "fraud", "--role", "monitor"))

    ok(kind, "risk", name, "high", *monitor)
    assert "high" in ok(kind, "show", name)
    assert run(*DRY_RUN).code == 3

    refused(kind, "risk", name, "normal", *monitor)
    ok(kind, "risk", name, "normal")
    assert run(*DRY_RUN).code == 0


def test_a_dry_run_shows_the_plan_and_makes_no_payment(account):
    shown = ok(*account.pay("trial", "120"), "--dry-run")

    assert all(part in shown for part in ("awaiting_approval", "Nord Logistics", "1 person"))
    assert as_json("payment", "list")["items"] == []
    assert run("pay", "nord", "20", "EUR", "--token", account.agent_token).code == 2


def test_a_payment_shows_who_has_signed_and_how_many_must(account):
    Path("two.yaml").write_text(
        "{currency: EUR, per_payment: 9, payees: [nord], approval_above: 0, approvals_required: 2}"
    )
    ok("policy", "apply", "two.yaml", "--agent", "ops", "--yes")
    ok("approver", "enrol", "maria")

    assert "2 different people required; signed so far: nobody" in ok(*account.pay("big", "9"))
    assert "2 different people required; signed so far: maria" in ok("approve", "big", "--yes")
