"""Replays and backtests of due dates, holds, hours, delegations and requests for payees."""

import pytest
from msgspec.structs import replace

from paylatch_common.books.reading import read_books
from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.money import format_amount
from paylatch_schemas.payments import Destination
from paylatch_schemas.policy import Hours
from paylatch_streams.replay.backtest import backtest
from tests.audit.journals import find, forged
from tests.audit.purchasing import (
    BUSY_POLICY,
    busy_weeks,
    with_a_lost_capture,
)
from tests.core.harness import DAY, HOUR, Ledger, bearer, digest, policy
from tests.replay.journals import permit, planted
from tests.replay.test_backtest import changes
from tests.replay.test_live_views import Gateway, judged
from tests.replay.test_redecide import authorize_the_denied, found, redecided  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def ledger():
    ledger = Ledger.ready(may_request_payees=True, hours=Hours(8 * 60, 20 * 60))
    ledger.add_agent("other")
    ledger.do(c.IssueToken("desk", "approver", digest("desk")))
    ledger.delegate("trip", "60", life_ms=HOUR)
    ledger.propose("ride", "25", hold=True)
    return ledger


@pytest.mark.parametrize("seed", range(3))
def test_honest_weeks_give_no_finding_the_same_decisions_and_the_same_books(redecided, seed):
    ledger, _ = busy_weeks(seed)
    happened = {type(event) for entry in ledger.entries for event in entry.events}
    assert {e.PaymentCaptured, e.Delegated, e.PayeeRequestGranted} <= happened

    replayed = redecided(ledger.lines)

    assert (replayed["intact"], replayed["findings"]) == (True, [])
    assert replayed["redecided"]["sends"] > 10
    [books] = read_books(ledger.lines).trial_balance()
    assert replayed["balances"]["EUR"] == {
        name: format_amount(minor, "EUR") for name, minor in books.balances.items()
    }
    granted_ms = ledger.account.payee_requests["sud"].created_at_ms
    draft = policy(payees=("nord", "sud"), **BUSY_POLICY)
    for each in backtest(ledger.entries, "ops", draft):
        assert each.would_be == each.was or (each.policy_version == 1 and each.at_ms <= granted_ms)


@pytest.mark.parametrize("result", ["succeeded", "pending", "cancelled"])
def test_a_capture_that_a_restore_lost_is_no_finding(redecided, result):
    ledger = with_a_lost_capture(result)

    assert ledger.payment("ride").captured_minor == 18_40
    assert redecided(ledger.lines)["findings"] == []


def test_a_send_before_its_due_date_is_found(ledger, found):
    ledger.propose("rent", execute_at=ledger.now_ms + DAY)

    assert found(planted(ledger, permit(ledger, "rent"))) == (
        "send_without_authority: it was not due until 2026-03-11T09:00:00Z"
    )


def test_a_send_outside_the_hours_is_found(ledger, found):
    ledger.propose("a")
    ledger.now_ms += 12 * HOUR

    assert "the recheck stops it (hours)" in found(planted(ledger, permit(ledger, "a")))


def test_a_send_of_a_hold_that_is_not_captured_is_found(ledger, found):
    assert "had not been captured" in found(planted(ledger, permit(ledger, "ride")))


def test_a_send_of_more_than_was_captured_is_found(ledger, found):
    of_the_hold = permit(ledger, "ride")
    ledger.capture("ride", "18.40")

    assert "amount_minor is 2500, not 1840" in found(planted(ledger, of_the_hold))


@pytest.mark.parametrize(("minor", "cause"), [(25_01, "does not cover"), (20_00, "second time")])
def test_a_capture_above_the_hold_or_a_second_one_ends_the_replay(ledger, redecided, minor, cause):
    if cause == "second time":
        ledger.capture("ride", "18.40")

    replayed = redecided(planted(ledger, e.PaymentCaptured("ride", minor), actor="agent:ops/first"))

    assert (replayed["intact"], replayed["seq"]) == (False, ledger.seq + 1)
    assert cause in replayed["reason"]


@pytest.mark.parametrize("actor", ["agent:other/first", "delegate:trip"])
@pytest.mark.parametrize("fact", [e.PaymentCaptured("ride", 1), e.PaymentCancelled("ride", "x")])
def test_a_change_to_anothers_payment_is_found(ledger, redecided, actor, fact):
    first, *_ = redecided(planted(ledger, fact, actor=actor))["findings"]

    assert (first["kind"], first["detail"]) == (
        "wrong_actor",
        f"{actor} may not change payment ride, which is another's",
    )


def test_a_capture_without_evidence_or_after_the_holds_end_is_found(ledger, found):
    captured = e.PaymentCaptured("ride", 18_40)
    assert "settler role may not" in found(planted(ledger, captured, actor="settler:one"))

    ledger.now_ms += 8 * DAY
    assert "nothing is held any more" in found(planted(ledger, captured, actor="agent:ops/first"))


def test_a_capture_that_skips_the_question_about_a_duplicate_is_found(ledger, found):
    ledger.pay("earlier", "18.40", reference=None)
    ledger.propose("again", "26", hold=True, reference=None)

    lines = planted(ledger, e.PaymentCaptured("again", 18_40), actor="agent:ops/first")

    assert found(lines).endswith("the ledger gives payment_captured, approval_requested")


def handed_down(ledger, by, total_minor, life_ms=HOUR, parent=...):
    terms = DelegationTerms("EUR", total_minor, ledger.now_ms + life_ms)
    made = e.Delegated("sub", "ops", "ops/first", terms, by if parent is ... else parent)
    token = e.DelegateTokenAdded("sub", digest("sub"))
    return planted(ledger, made, token, actor=f"delegate:{by}")


def test_a_delegation_that_is_wider_than_its_parent_is_found(ledger, found, redecided):
    assert redecided(handed_down(ledger, "trip", 60_00))["findings"] == []
    assert "at most 60.00 EUR" in found(handed_down(ledger, "trip", 60_01))
    assert "yours ends at" in found(handed_down(ledger, "trip", 10_00, DAY))
    assert "parent is None, not 'trip'" in found(handed_down(ledger, "trip", 10_00, parent=None))


def test_a_delegation_that_is_too_deep_is_found(ledger, found):
    ledger.delegate("second", "50", by="trip", life_ms=HOUR)
    ledger.delegate("third", "40", by="second", life_ms=HOUR)

    assert "handed down 3 times" in found(handed_down(ledger, "third", 10_00))


def test_a_token_for_anothers_delegation_is_found(ledger, found):
    token = e.DelegateTokenAdded("trip", digest("stolen"))

    assert "exists, on other terms" in found(planted(ledger, token, actor="agent:other/first"))


@pytest.mark.parametrize(("amount", "wait_ms"), [("60.01", 0), ("10", 2 * HOUR)])
def test_a_payment_beyond_or_after_its_delegation_is_found(ledger, found, amount, wait_ms):
    ledger.advance(wait_ms)
    ledger.propose("over", amount, delegation="trip")

    assert found(forged(ledger.lines, authorize_the_denied)).endswith("denied (delegation)")


def test_rules_that_had_no_delegations_excuse_none(ledger, found):
    ledger.propose("over", "60.01", delegation="trip")

    lines = forged(ledger.lines, lambda entries: authorize_the_denied(entries, rules_version=1))

    assert "version 1 had no" in found(lines)


def test_a_send_after_its_delegation_is_found(ledger, found):
    ledger.propose("taxi", delegation="trip")
    ledger.now_ms += HOUR

    assert "delegation trip had ended" in found(planted(ledger, permit(ledger, "taxi")))


@pytest.mark.parametrize("end", [c.RevokeDelegation("trip"), c.RevokeCredential("ops/first")])
def test_a_delegate_whose_delegation_has_ended_is_found(ledger, found, end):
    ledger.propose("taxi", delegation="trip")
    ledger.work("send", "no_answer")
    ledger.do(end)

    lines = planted(ledger, e.CaseClosed("taxi", "none"), actor="delegate:trip")

    assert found(lines) == "wrong_actor: delegate:trip is no delegation in force"


@pytest.mark.parametrize(
    "fact",
    [
        e.PayeeSaved("nord", "Nord", (Destination("bank", "thief-iban"),)),
        e.PolicySet("ops", 2, policy(per_payment="9000")),
    ],
)
def test_what_an_approver_saves_without_a_request_is_found(ledger, found, fact):
    assert found(planted(ledger, fact, actor="approver:desk")).startswith(
        "unjustified: nothing that was asked for or signed gives"
    )


def test_a_grant_that_nobody_signed_ends_the_replay(ledger, redecided):
    ledger.request_payee("sud")

    replayed = redecided(planted(ledger, e.PayeeRequestGranted("sud"), actor="approver:desk"))

    assert (replayed["intact"], "nobody signs it" in replayed["reason"]) == (False, True)


def test_a_grant_that_widens_the_policy_by_more_than_its_payee_is_found(ledger, found):
    ledger.request_payee("sud")
    ledger.sign_request("sud", by=bearer("desk"))

    def widen(entries):
        find(entries, type="policy_set", version=2)[1]["policy"]["per_payment_minor"] = 9000_00

    assert found(forged(ledger.lines, widen)).startswith("unjustified: in policy_set, policy is")


def test_a_request_by_an_agent_that_may_not_ask_is_found(ledger, found):
    ledger.request_payee("sud")
    asked = replace(ledger.entries[-1].events[-1], payee="ost", agent="other")

    assert "lacks `may_request_payees`" in found(planted(ledger, asked, actor="agent:other/first"))


@pytest.mark.parametrize(
    "change", [{"amount": "24.00"}, {"hold_amount": None}, {"metadata": {"a": "b"}}]
)
def test_a_view_that_misstates_a_hold_is_found(ledger, change):
    ledger.capture("ride", "18.40")
    gateway = Gateway(ledger, "ride")
    assert judged(ledger, gateway)[0] == []

    gateway.payments[0] |= change

    [finding] = judged(ledger, gateway)[0]
    assert f"{next(iter(change))} is" in finding


def test_a_backtest_holds_a_delegate_to_its_delegation():
    ledger = Ledger.ready(per_payment="30")
    ledger.delegate("trip", "60")
    ledger.propose("hotel", "50", delegation="trip")
    ledger.propose("taxi", "20", delegation="trip")

    assert changes(ledger, per_payment="50") == {"hotel": "authorized", "taxi": "delegation"}


def test_a_backtest_counts_a_hold_at_its_final_price_whoever_let_it_through():
    ledger = Ledger.ready(daily="100", approval_above="50")
    ledger.propose("hotel", "90", hold=True)
    ledger.sign("hotel")
    ledger.capture("hotel", "60")
    ledger.propose("fits", "40")
    ledger.propose("over", "1")

    assert changes(ledger, daily="100") == {"hotel": "authorized"}
    assert changes(ledger, daily="100", per_payment="80") == {
        "hotel": "per_payment_limit",
        "over": "authorized",
    }


def test_a_backtest_counts_what_would_now_pass_against_the_day_when_it_is_due():
    ledger = Ledger.ready(daily="100", per_payment="50")
    ledger.propose("rent", "90", execute_at=ledger.now_ms + DAY)
    for day in ("today", "due", "after"):
        ledger.pay(day, "50")
        ledger.advance(DAY)

    assert changes(ledger, daily="100") == {"rent": "authorized", "due": "daily_limit"}
