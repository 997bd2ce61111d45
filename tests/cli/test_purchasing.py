"""Due dates, holds, delegations and requests for payees, from the command line."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.terminal import as_json, ok, refused, run
from tests.sdk.support import bank_of

LONG_WAIT = ("--wait", "--timeout", 3600)


@pytest.fixture
def day():
    return (datetime.now(UTC) + timedelta(days=5)).date()


def words(text):
    return " ".join(text.split())


def at_bank(stack, intent_id):
    with bank_of(stack) as bank:
        return [(each.destination, each.amount_minor) for each in bank.transfers(intent_id)]


def test_a_scheduled_payment_is_neither_paid_nor_failed(account, stack, day):
    ok("approver", "enrol", "maria")
    pay = (*account.pay(account.id, "120"), "--metadata", "team=a=\u202eb", "--execute-at", day)
    assert "00:00 UTC" in run(*pay, "--dry-run").err  # The account's zone.
    assert as_json("payment", "list") == {"items": []}

    asked = run(*pay, "--timezone", "America/Lima")
    signed = run("approve", account.id, "--yes", *LONG_WAIT)
    again = run(*pay, "--timezone", "America/Lima", *LONG_WAIT)

    assert (asked.code, signed.code, again.code) == (0, 4, 4)
    assert f"Due {day:%A} {day.day} {day:%B %Y}, 00:00 America/Lima" in asked.err
    assert f"Due {day}T05:00:00Z" in words(signed.err)
    assert "authorized, waits for its due date" in again.out and r"team=a=\u202eb" in again.out
    assert f"Scheduled, EUR {day} 120.00" in words(ok("agent", "budget", "ops"))
    assert account.id in ok("payment", "list", "--metadata", "team=a=\u202eb")
    assert ok("payment", "list", "--metadata", "team=a") == ""
    assert ok("payment", "list", "--reference", "088") == ""
    assert at_bank(stack, account.id) == []


def test_a_hold_is_approved_up_to_its_amount_and_paid_at_its_final_price(account, stack):
    ok("approver", "enrol", "maria")
    assert "up to 120.00 EUR" in ok(*account.pay(account.id, "120"), "--hold")
    signed = run("approve", account.id, *LONG_WAIT, typed="y\n")
    capture = ("payment", "capture", account.id, "--token", account.agent_token, "--wait")

    assert signed.code == 4 and "Capture by" in signed.out
    assert "Amount up to 120.00 EUR" in words(signed.err) and "this hold of up to" in signed.err
    assert "at most the 120.00 EUR" in refused(*capture, "120.01")
    assert "Amount 97.50 EUR Hold 120.00 EUR" in words(ok(*capture, "97.50"))
    assert "payment captured: 97.50 EUR" in ok("payment", "show", account.id)
    assert at_bank(stack, account.id) == [("DE89", 97_50)]


@pytest.mark.parametrize("pairs", [["team"], ["=x"], ["team=a", "team=b"]])
def test_metadata_that_is_not_plain_pairs_is_refused_before_any_request(pairs):
    flags = [f"--metadata={pair}" for pair in pairs]

    ran = run("pay", "nord", 5, "EUR", "--id=a", "--url=http://127.0.0.1", "--token=t", *flags)

    assert ran.code == 2 and "--metadata" in ran.err


def test_a_delegates_token_works_until_it_is_revoked(account, stack, day):
    create = ("delegation", "create", "trip", "--total", 60, "--expires-at", day, "--timezone=UTC")
    sub = ("--token", ok(*create, "--payee", "nord", "--token", account.agent_token))

    assert "Delegation trip" in words(ok("whoami", *sub))
    assert "settled" in ok("pay", "nord", 45, "EUR", "--id", account.id, "--wait", *sub)
    assert run("pay", "nord", 20, "EUR", "--dry-run", *sub).code == 3
    assert "Remaining 15.00" in words(ok("agent", "budget", *sub))
    assert "Delegation trip" in words(ok("payment", "show", account.id, *sub))
    assert "trip" in ok("explain", account.id, *sub)
    assert account.id in ok("payment", "list", "--delegation", "trip")
    assert "Payees nord Origins none" in words(ok("delegation", "show", "trip", *sub))

    ok("delegation", "revoke", "trip")

    assert "has ended" in refused("pay", "nord", 1, "EUR", "--id", "late", *sub)
    assert "trip ops - revoked 60.00 EUR 45.00 0.00" in words(ok("delegation", "list"))
    assert at_bank(stack, account.id) == [("DE89", 45_00)]


def test_a_person_judges_an_agents_words_against_what_is_saved(account, stack):
    ok("approver", "enrol", "maria")
    twin = ("payee", "request", "nord2", "--name", "N\u043erd Logistics", "--to", "sandbox=XX01")
    agent = ("--token", account.agent_token)
    approver = ("--token", ok("token", "issue", "m", "--role", "approver"))
    assert "may_request_payees" in refused(*twin, *agent)
    policy = ok("policy", "set", "ops", "--may-request-payees")
    assert "May ask for new payees yes" in words(policy)

    assert "DE89" not in ok(*twin, *agent)
    assert "looks like nord" in ok("payee", "requests", "list", *approver)
    for shown in (
        ok("payee", "requests", "show", "nord2", *approver),
        refused("payee", "requests", "approve", "nord2", typed="n\n"),
    ):
        assert "Nobody has checked them" in shown and r"spelled N\u043erd" in shown
        assert 'nord, by a similar name: "Nord Logistics", paid at "DE89"' in shown
    ok("payee", "requests", "reject", "nord2", "-y", "--approver=maria", "--note=A twin", *approver)
    repeated = run(*twin, *agent)
    assert repeated.code == 3 and "A twin" in repeated.out

    ok("payee", "request", "nord", "--name", "Nord BV", "--to", "sandbox=NL91", *agent)
    moved = run("payee", "requests", "approve", "nord", typed="y\n")

    assert moved.code == 0 and 'Name saved today "Nord Logistics"' in words(moved.err)
    assert '"NL91" Saved today on sandbox "DE89", which this REPLACES' in words(moved.err)
    ok(*account.pay(account.id, "45"), "--wait")
    assert at_bank(stack, account.id) == [("NL91", 45_00)]
