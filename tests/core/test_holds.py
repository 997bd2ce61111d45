"""A quote is held, and only its final price is spent."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.payments import Destination, Funding
from paylatch_schemas.rail_limits import AmountLimits, RailLimits
from tests.core.harness import (
    DAY,
    FUNDING,
    HOUR,
    MINUTE,
    OPERATOR,
    OWNER,
    Ledger,
    account_caps,
    bearer,
    refusal,
)
from tests.core.mandates import coffee, with_first_run
from tests.core.test_restoring import restore
from tests.replay.journals import replayed, save


@pytest.fixture
def ledger():
    ledger = Ledger.ready(daily="100")
    ledger.propose("ride", "60", hold=True)
    return ledger


@pytest.mark.parametrize("upset", [lambda _: None, Ledger.restart, Ledger.rebuild])
def test_nothing_is_sent_until_the_capture_and_then_only_that(ledger, upset):
    ledger.do(account_caps(daily="100"))
    ledger.advance(2 * DAY)
    assert (ledger.sent(), ledger.case("ride"), ledger.used()[0]) == ([], None, "60.00")
    assert ledger.snapshot("ride").waits_for(ledger.now_ms) == "capture"
    assert ledger.decide("41") == "denied: daily_limit"

    ledger.capture("ride", "18.40")
    upset(ledger)
    assert (ledger.used()[0], ledger.case("ride")) == ("18.40", None)
    job = ledger.work("send", "succeeded")

    assert (job.order.amount_minor, ledger.status("ride")) == (1840, "settled")
    assert ledger.balances() == {"payee:nord": 1840, "funding:main": -1840}
    assert [ledger.decide("81.61"), ledger.decide("81.60")] == ["denied: daily_limit", "authorized"]


def test_the_capture_and_the_intent_are_safe_to_repeat(ledger):
    assert ledger.capture("ride", "18.40").appended
    ledger.work("send", "succeeded")
    seq = ledger.seq

    assert refusal(ledger.capture("ride", "18.40")) is None
    assert refusal(ledger.send(ledger.intent("ride", "60", hold=True), bearer("ops"))) is None
    assert refusal(ledger.capture("ride", "20")) == "already_captured"
    assert refusal(ledger.send(ledger.intent("ride", "60"), bearer("ops"))) == "intent_conflict"
    assert (ledger.seq, ledger.sent()) == (seq, [])


def test_it_is_captured_at_no_more_than_was_held(ledger):
    refused = ledger.capture("ride", "60.01").refused

    assert (refused.kind, refused.field) == ("invalid", "amount")
    assert ledger.capture("ride", "60").appended
    assert ledger.next_job().order.amount_minor == 6000


def test_a_price_that_the_rail_cannot_carry_leaves_the_hold_in_place(ledger):
    limits = RailLimits(amounts=(AmountLimits("EUR", least_minor=50),))
    ledger.do(c.NoteRailLimits("bank", limits), OPERATOR)

    assert "no less than 0.50 EUR" in ledger.capture("ride", "0.49").refused.detail
    assert ledger.capture("ride", "0.50").appended


def test_only_its_agent_or_the_owner_captures_it_and_only_a_hold(ledger):
    ledger.add_agent("other")
    ledger.propose("plain", "5")

    assert refusal(ledger.capture("ride", "10", by=bearer("other"))) == "not_found"
    assert refusal(ledger.capture("plain", "5")) == "not_a_hold"
    assert ledger.capture("ride", "10", by=OWNER).appended


def test_the_approval_covers_up_to_the_hold_and_says_so():
    ledger = Ledger.ready(approval_above="10")
    ledger.propose("hotel", "120", hold=True)
    statement = ledger.statement("hotel")
    assert (statement.capture, statement.covers) == ("manual", "any final price up to 120.00 EUR")
    assert refusal(ledger.capture("hotel", "99")) == "awaiting_approval"

    ledger.sign("hotel")
    ledger.capture("hotel", "99")

    assert ledger.next_job().order.amount_minor == 9900


def test_a_round_after_the_capture_signs_the_final_price(ledger):
    ledger.capture("ride", "18.40")
    ledger.save_payee("nord", "elsewhere")

    assert (ledger.statement("ride").amount, ledger.statement("ride").covers) == ("18.40", None)


@pytest.mark.parametrize(("claims", "life_ms"), [({}, 7 * DAY), ({"expires_at_ms": 1}, 30 * DAY)])
def test_one_that_is_never_captured_expires_and_frees_its_budget(claims, life_ms):
    ledger = Ledger.ready()
    ledger.propose("a", hold=True, **dict.fromkeys(claims, ledger.now_ms + life_ms))
    assert ledger.snapshot("a").waits_until_ms(ledger.now_ms) == ledger.now_ms + life_ms

    ledger.advance(life_ms - 1)
    assert ledger.status("a") == "authorized"
    ledger.advance(1)

    assert (ledger.status("a"), ledger.used()) == ("cancelled: expired", ("0.00", "0.00"))
    assert refusal(ledger.capture("a", "1")) == "too_late"


def test_a_capture_that_overtakes_the_timer_is_too_late(ledger):
    ledger.now_ms += 7 * DAY

    assert refusal(ledger.capture("ride", "1")) == "too_late"


def test_a_capture_during_a_pause_sends_nothing_until_the_resume(ledger):
    ledger.pause()
    ledger.capture("ride", "10")
    assert ledger.sent() == []

    ledger.resume()
    assert ledger.sent() == ["ride"]


def test_the_cap_of_the_day_of_the_send_applies_to_the_final_price(ledger):
    ledger.propose("other", "40", hold=True)
    ledger.set_policy(daily="20")
    assert ledger.status("ride") == "authorized"

    assert refusal(ledger.capture("ride", "20.01")) == "daily_limit"
    ledger.capture("ride", "20")
    ledger.capture("other", "1")

    assert (ledger.sent(), ledger.status("other")) == (["ride"], "cancelled: daily_limit")


@pytest.mark.parametrize("hour", ["08", "10"])
def test_it_and_an_invoice_that_fills_a_day_are_both_paid(ledger, hour):
    ledger.propose("invoice", "90", execute_at="2026-03-11T09:00:00Z")
    ledger.advance_to(f"2026-03-11T{hour}:00:00Z")
    sent = ledger.sent()

    assert refusal(ledger.capture("ride", "55")) == "daily_limit"

    ledger.advance_to("2026-03-11T23:59:00Z")
    sent += ledger.sent()
    ledger.advance(MINUTE)
    ledger.capture("ride", "55")
    assert sent + ledger.sent() == ["invoice", "ride"]


def test_a_lower_price_takes_the_rail_of_its_hold():
    ledger = Ledger()
    ledger.open_account(funding=(Funding("fast", "instant", "x"), *FUNDING))
    both = (Destination("bank", "b"), Destination("instant", "i"))
    ledger.do(c.SavePayee("nord", "Nord", both))
    ledger.add_agent("ops")
    limits = RailLimits(amounts=(AmountLimits("EUR", most_minor=2000),))
    ledger.do(c.NoteRailLimits("instant", limits), OPERATOR)
    ledger.propose("ride", "25", hold=True)

    ledger.capture("ride", "18.40")

    assert ledger.next_job().order.destination == "b"


def test_under_a_run_it_says_that_it_ends_with_the_run():
    ledger = with_first_run()
    ledger.propose("a", "5", run="run-1", hold=True)

    assert ledger.snapshot("a").waits_until_ms(ledger.now_ms) == ledger.now_ms + HOUR


def test_an_approval_of_the_quote_covers_no_duplicate_that_only_the_final_price_has():
    ledger = Ledger.ready()
    ledger.pay("equal", "18.40", reference="Invoice 88")
    ledger.pay("shown", "30", reference="INV-88")
    ledger.propose("a", "25", hold=True, reference="INV-88")
    ledger.sign("a")

    ledger.capture("a", "18.40")

    assert (ledger.sent(), ledger.payment("a").approval.escalations[0].duplicate_of) == (
        [],
        "equal",
    )


def test_once_captured_it_gets_a_case_if_nobody_sends_it(ledger):
    ledger.advance(DAY)
    ledger.capture("ride", "10")

    ledger.advance(15 * MINUTE - 1)
    assert ledger.case("ride") is None
    ledger.advance(1)
    assert ledger.case("ride") == "unresolved"


def test_a_hold_with_a_due_date_waits_for_both():
    ledger = Ledger.ready()
    ledger.propose("a", hold=True, execute_at=ledger.now_ms + 30 * DAY)
    ledger.advance(29 * DAY)
    ledger.capture("a", "10")

    assert (ledger.sent(), ledger.snapshot("a").waits_for(ledger.now_ms)) == ([], "due_date")
    assert list(ledger.allowance().spend.due_by_day.values()) == [1000]
    ledger.advance(DAY)
    assert ledger.sent() == ["a"]


def test_a_mandate_counts_the_final_price_and_does_not_take_it_for_a_change():
    ledger = with_first_run(expected_amount="6", total="100")
    ledger.propose("a", "6", run="run-1", hold=True)

    ledger.capture("a", "4")

    assert (ledger.sent(), coffee(ledger).spent_minor) == (["a"], 400)


@pytest.mark.parametrize("amount", ["60", "18.40"])
@pytest.mark.parametrize(
    ("reference", "again", "status"),
    [
        ("RIDE-7", "RIDE-7", "denied: duplicate_reference"),
        ("RIDE-7", "Trip 7", "awaiting_approval: possible_duplicate"),
        (None, None, "awaiting_approval: possible_duplicate"),
    ],
)
def test_a_repeat_is_known_by_the_quote_and_by_the_final_price(amount, reference, again, status):
    ledger = Ledger.ready()
    ledger.propose("ride", "60", hold=True, reference=reference)
    ledger.capture("ride", "18.40")
    ledger.work("send", "succeeded")

    assert ledger.decide(amount, reference=again) == status


def test_a_captured_hold_that_has_failed_hinders_nothing():
    ledger = Ledger.ready()
    ledger.propose("ride", "60", hold=True, reference=None)
    ledger.capture("ride", "18.40")
    ledger.work("send", "failed")

    assert {ledger.decide(amount, reference=None) for amount in ("60", "18.40")} == {"authorized"}


def test_a_final_price_that_was_paid_directly_meanwhile_goes_to_a_person():
    ledger = Ledger.ready()
    ledger.propose("ride", "60", hold=True, reference=None)
    ledger.pay("direct", "18.40", reference=None)
    ledger.advance(DAY)

    ledger.capture("ride", "18.40")

    assert (ledger.sent(), ledger.status("ride")) == ([], "awaiting_approval: possible_duplicate")
    ledger.sign("ride")
    assert ledger.sent() == ["ride"]


@pytest.mark.parametrize("other", [{"refund_of": "order-7"}, {"expires_at_ms": 4_000_000_000_000}])
def test_a_hold_is_for_a_payee_and_for_a_year_at_most(ledger, other):
    reply = ledger.send(ledger.intent("a", hold=True, **other), bearer("ops"))

    assert refusal(reply) == "invalid_input"


@pytest.mark.parametrize("first", ["succeeded", "pending"])
def test_a_capture_that_a_restore_lost_is_learnt_from_the_rail(ledger, first):
    backed_up = ledger.seq
    ledger.capture("ride", "18.40")
    ledger.work("send", "succeeded")
    restore(ledger, backed_up)
    assert refusal(ledger.capture("ride", "20")) == "being_looked_up"

    if first == "pending":
        ledger.work("inquire", "pending")
    ledger.work("inquire", "succeeded", amount_minor=1840)

    assert (ledger.status("ride"), ledger.case("ride")) == ("settled", None)
    assert (ledger.balances()["payee:nord"], ledger.used()[0]) == (1840, "18.40")
    assert ledger.ask_for_work(within_ms=MINUTE) == []


def test_a_bank_statement_can_show_a_lost_capture_too(ledger, tmp_path):
    backed_up = ledger.seq
    ledger.capture("ride", "18.40")
    sent = ledger.work("send", "succeeded")
    restore(ledger, backed_up)
    lookup = ledger.next_job()

    ledger.do(c.ReconcileLine(StatementLine("debit", 1840, "EUR", "2026-03-10", sent.order.key)))
    ledger.report(lookup, "succeeded", amount_minor=1840)

    assert (ledger.status("ride"), ledger.case("ride")) == ("settled", None)
    assert ledger.balances() == {"payee:nord": 1840, "funding:main": -1840}
    assert replayed("--file", save(tmp_path, ledger.lines), "--redecide")["findings"] == []


def test_what_a_finding_has_booked_is_not_captured_afterwards(ledger):
    restore(ledger, ledger.seq)
    lookup = ledger.work("inquire", "succeeded", amount_minor=None)
    ledger.close_case(ledger.finding("ride", "paid", "r1"))

    ledger.callback(lookup, "succeeded", provider_ref="r1", amount_minor=1840)

    assert ledger.payment("ride").terms.amount_minor == ledger.balances()["payee:nord"] == 6000
    assert ledger.case("ride") == "conflicting_evidence"


def test_a_rail_that_shows_more_than_was_held_gets_a_case(ledger):
    restore(ledger, ledger.seq)

    ledger.work("inquire", "succeeded", amount_minor=6001)

    assert ledger.case("ride") == "conflicting_evidence"
    assert ledger.payment("ride").awaits_capture


def test_a_hold_that_the_rail_never_saw_goes_on_after_a_restore(ledger):
    restore(ledger, ledger.seq)
    ledger.work("inquire", "not_found")
    ledger.advance(HOUR)
    assert ledger.sent() == []

    ledger.capture("ride", "5")
    assert ledger.sent() == ["ride"]
