"""Authority is checked again before every send: the kill switch, and all else that can change."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination, Funding
from paylatch_schemas.policy import Risk
from tests.core.harness import (
    DAY,
    DEDUPLICATING,
    FUNDING,
    HOUR,
    MINUTE,
    OPERATOR,
    OWNER,
    Ledger,
    account_caps,
    bearer,
    digest,
    policy,
)

CHANGES = [
    (c.SetPolicy("ops", policy(payees=[])), "cancelled: payee_not_allowed"),
    (c.SetPolicy("ops", policy(currency="USD")), "cancelled: currency"),
    (c.SetPolicy("ops", policy(per_payment="39.99")), "cancelled: per_payment_limit"),
    (c.SetPolicy("ops", policy(daily="39.99")), "cancelled: daily_limit"),
    (c.SetPolicy("ops", policy(monthly="39.99")), "cancelled: monthly_limit"),
    (c.SetPolicy("ops", policy(approval_above="10")), "awaiting_approval: approval_threshold"),
    (
        c.SavePayee("nord", "Nord", (Destination("bank", "new-iban"),)),
        "awaiting_approval: destination_changed",
    ),
    (c.SavePayee("nord", "Nord", ()), "cancelled: no_route"),
    (c.RevokeCredential("ops/first"), "cancelled: key_revoked"),
    (c.SetPolicy("ops", policy(categories=("food",))), "cancelled: category"),
    (c.SetPolicy("ops", policy(valid_until_ms=1)), "cancelled: expired"),
    (c.SetPolicy("ops", policy(valid_from_ms=2 * 10**12)), "cancelled: expired"),
    (c.SetPolicy("ops", policy(min_confidence=1)), "awaiting_approval: low_confidence"),
    (c.SetPolicy("ops", policy(new_payee_cap="39.99")), "awaiting_approval: new_payee"),
    (c.SetPolicy("ops", policy(risk=Risk(20, 21, ()))), "awaiting_approval: risk"),
    (c.SetPolicy("ops", policy(risk=Risk(20, 20, ()))), "cancelled: risk"),
    (account_caps(daily="39.99"), "cancelled: daily_limit"),
    (account_caps(monthly="39.99"), "cancelled: monthly_limit"),
    (c.SetRiskLevel("agent", "ops", "elevated"), "awaiting_approval: risk"),
    (c.SetRiskLevel("payee", "nord", "elevated"), "awaiting_approval: risk"),
    (c.SetRiskLevel("agent", "ops", "high"), "cancelled: risk"),
    (c.SetRiskLevel("payee", "nord", "high"), "cancelled: risk"),
]


def test_a_pause_denies_what_is_new_and_freezes_what_waits():
    ledger = Ledger.ready()
    ledger.propose("waiting")

    ledger.pause()

    assert ledger.propose("new").reason == "agent_paused"
    assert ledger.ask_for_work(within_ms=MINUTE) == []
    assert (ledger.status("waiting"), ledger.snapshot("waiting").frozen) == ("authorized", True)
    assert ledger.used() == ("40.00", "40.00")


def test_a_pause_stops_one_agent_only():
    ledger = Ledger.ready()
    ledger.add_agent("travel")
    ledger.propose("a")
    ledger.propose("b", agent="travel")

    ledger.pause()

    assert ledger.next_job().order.intent_id == "b"


def test_on_resume_the_queue_leaves_in_its_order():
    ledger = Ledger.ready()
    for intent_id in ("c", "a", "b"):
        ledger.propose(intent_id)
        ledger.advance(1)
    ledger.pause()
    ledger.rebuild()
    assert ledger.ask_for_work() == []

    ledger.resume()

    assert [job.order.intent_id for job in ledger.ask_for_work()] == ["c", "a", "b"]


def test_the_approval_clock_stops_during_each_pause():
    ledger = Ledger.ready(approval_above="10", approval_ttl_s=3600)
    ledger.propose("a")
    for _ in range(2):
        ledger.advance(20 * MINUTE)
        ledger.pause()
        ledger.advance(DAY)
        ledger.pause()
        ledger.advance(DAY)
        ledger.resume()

    ledger.advance(20 * MINUTE - 1)
    assert ledger.payment("a").status == "awaiting_approval"
    ledger.advance(1)
    assert ledger.status("a") == "cancelled: expired"


def test_a_signature_during_a_pause_is_kept_but_sends_nothing():
    ledger = Ledger.ready(approval_above="10")
    ledger.propose("a")
    ledger.pause()

    ledger.sign("a")

    assert (ledger.status("a"), ledger.ask_for_work()) == ("authorized", [])
    ledger.resume()
    assert ledger.next_job().action == "send"


@pytest.mark.parametrize("terms", [{}, {"approval_above": "10"}])
def test_a_quote_lapses_paused_or_not(terms):
    ledger = Ledger.ready(**terms)
    ledger.propose("a", expires_at_ms=ledger.now_ms + HOUR)
    ledger.pause()

    ledger.advance(HOUR)

    assert (ledger.status("a"), ledger.used()) == ("cancelled: expired", ("0.00", "0.00"))


def test_a_pause_lets_recovery_go_on_but_no_send_follow():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.pause()

    ledger.work("inquire", "not_found")
    ledger.work("fence", "cancelled")

    assert ledger.ask_for_work(within_ms=MINUTE) == []
    assert ledger.snapshot("a").frozen


@pytest.mark.parametrize(("change", "status"), CHANGES)
def test_a_change_reaches_what_is_unsent_before_any_settler_asks(change, status):
    ledger = Ledger.ready()
    ledger.propose("a")

    ledger.do(change)

    assert ledger.status("a") == status


@pytest.mark.parametrize(("change", "status"), CHANGES)
@pytest.mark.parametrize(
    ("pause", "resume"),
    [(c.PauseAgent("ops"), c.ResumeAgent("ops")), (c.PauseAccount(), c.ResumeAccount())],
)
def test_what_was_frozen_goes_through_the_gate_on_resume(pause, resume, change, status):
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.do(pause)
    ledger.do(change)
    is_at_once = status.endswith(("key_revoked", "payee_not_allowed")) or "awaiting" in status
    assert ledger.status("a") == (status if is_at_once else "authorized")

    ledger.do(resume)

    assert (ledger.status("a"), ledger.ask_for_work()) == (status, [])


@pytest.mark.parametrize(("change", "status"), [*CHANGES, (c.PauseAgent("ops"), "authorized")])
def test_a_send_meets_a_change_that_no_review_has_seen_yet(change, status, monkeypatch):
    ledger = Ledger.ready()
    ledger.propose("a")
    monkeypatch.setattr(ledger.shard, "fire_timers", lambda _: None)
    monkeypatch.setattr(ledger.shard, "next_wake_ms", lambda: None)

    ledger.do(change)

    assert ledger.ask_for_work() == []
    assert ledger.status("a") == status


@pytest.mark.parametrize("change", [c.PauseAgent("ops"), *(change for change, _ in CHANGES)])
def test_a_resend_that_the_gate_refuses_stays_unknown(change):
    ledger = Ledger.ready(rail=DEDUPLICATING)
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.do(change, OWNER)

    for _ in range(3):
        ledger.work("inquire", "not_found")

    assert ledger.status("a") == "unknown"
    assert ledger.account.spend_of("ops", "EUR").day.booked_minor == 40_00


def test_another_rail_is_never_a_retry_even_with_a_signature():
    ledger = Ledger.ready(approval_above="10")
    ledger.do(c.SetFunding((*FUNDING, Funding("card", "card", "4242"))), OPERATOR)
    ledger.propose("a")
    ledger.sign("a")

    ledger.save_payee("nord", rail="card")

    assert ledger.status("a") == "cancelled: no_route"


def test_revoking_a_key_stops_only_what_that_key_proposed():
    ledger = Ledger.ready()
    ledger.do(c.IssueAgentKey("ops", "second", digest("second")))
    ledger.propose("a")
    ledger.do(ledger.intent("b"), bearer("second"))

    ledger.do(c.RevokeCredential("ops/first"))

    assert [job.order.intent_id for job in ledger.ask_for_work()] == ["b"]
