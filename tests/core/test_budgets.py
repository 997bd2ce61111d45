"""Calendar windows, reservations, bookings and releases."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.times import format_time
from tests.core.harness import DEDUPLICATING, MINUTE, Ledger

BEFORE_MIDNIGHT = "2026-03-10T23:59:00Z"


@pytest.mark.parametrize(
    ("cap", "timezone", "start", "end"),
    [
        ("daily", "Asia/Shanghai", "2026-03-09T16:00:00Z", "2026-03-10T16:00:00Z"),
        ("daily", "Europe/Amsterdam", "2026-10-24T22:00:00Z", "2026-10-25T23:00:00Z"),  # 25 hours
        ("daily", "Europe/Amsterdam", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),  # 23 hours
        ("daily", "America/Santiago", "2026-09-05T04:00:00Z", "2026-09-06T04:00:00Z"),  # No 00:00
        ("monthly", "Asia/Shanghai", "2026-11-30T16:00:00Z", "2026-12-31T16:00:00Z"),
        ("monthly", "UTC", "2026-01-31T00:00:00Z", "2026-02-01T00:00:00Z"),
        ("monthly", "UTC", "2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"),
    ],
)
def test_a_cap_opens_again_when_the_accounts_window_ends(cap, timezone, start, end):
    ledger = Ledger.ready(at=start, timezone=timezone, **{cap: "100"})
    ledger.pay("all", "100")
    usage = ledger.allowance().daily_and_monthly(ledger.now_ms)[cap == "monthly"]
    assert format_time(usage.resets_at_ms) == end

    ledger.advance(usage.resets_at_ms - 1 - ledger.now_ms)
    assert ledger.propose("early", "0.01").reason == f"{cap}_limit"
    ledger.advance(1)
    assert ledger.propose("next", "100").status == "authorized"


def test_of_ten_payments_of_30_under_a_cap_of_100_three_pass():
    ledger = Ledger.ready(daily="100")

    statuses = [ledger.propose(f"p{n}", "30").status for n in range(10)]

    assert statuses == ["authorized"] * 3 + ["denied"] * 7
    assert ledger.used() == ("90.00", "90.00")


def test_waiting_for_a_person_reserves_until_it_is_withdrawn():
    ledger = Ledger.ready(daily="100", approval_above="50")
    ledger.propose("first", "80")

    assert ledger.propose("second", "80").reason == "daily_limit"
    ledger.do(c.CancelPayment("first"))
    assert ledger.propose("third", "80").status == "awaiting_approval"


def test_each_agent_has_its_own_budget():
    ledger = Ledger.ready(daily="100")
    ledger.add_agent("travel", daily="100")
    ledger.pay("a", "100")

    assert ledger.propose("b", "100", agent="travel").status == "authorized"


def test_a_reservation_follows_the_current_day():
    ledger = Ledger.ready(at=BEFORE_MIDNIGHT, daily="100")
    ledger.propose("a", "80")
    ledger.advance(2 * MINUTE)

    assert ledger.propose("b", "80").reason == "daily_limit"
    ledger.work("send", "succeeded")
    assert ledger.used() == ("80.00", "80.00")


def test_a_send_stays_in_its_own_day_however_late_it_settles():
    ledger = Ledger.ready(at=BEFORE_MIDNIGHT)
    ledger.propose("a", "80")
    job = ledger.work("send", "pending")
    ledger.advance(2 * MINUTE)

    ledger.callback(job, "succeeded")

    assert ledger.used() == ("0.00", "80.00")


@pytest.mark.parametrize("at", [BEFORE_MIDNIGHT, "2026-03-31T23:59:00Z"])
def test_a_release_credits_only_the_window_booked(at):
    ledger = Ledger.ready(at=at)
    ledger.propose("yesterday", "80")
    job = ledger.work("send", "pending")
    ledger.advance(2 * MINUTE)
    ledger.propose("today", "100")
    ledger.ask_for_work()

    ledger.callback(job, "failed")

    assert ledger.used() == ("100.00", "100.00")


def test_a_send_refused_before_midnight_counts_against_the_new_day():
    ledger = Ledger.ready(at=BEFORE_MIDNIGHT, daily="100")
    ledger.propose("a", "80")
    ledger.work("send", "not_run")
    ledger.advance(2 * MINUTE)

    ledger.work("send", "succeeded")

    assert ledger.used() == ("80.00", "80.00")


def test_a_booking_that_turns_back_into_a_reservation_meets_the_new_days_cap():
    ledger = Ledger.ready(at=BEFORE_MIDNIGHT, daily="100")
    ledger.propose("yesterday", "80")
    job = ledger.next_job()
    ledger.advance(2 * MINUTE)
    ledger.propose("today", "80")
    ledger.ask_for_work()

    ledger.report(job, "not_run")
    ledger.ask_for_work(within_ms=1000)

    assert ledger.status("yesterday") == "cancelled: daily_limit"
    assert ledger.used() == ("80.00", "80.00")


def test_a_resend_after_midnight_counts_in_both_days_and_once_in_the_month():
    ledger = Ledger.ready(at=BEFORE_MIDNIGHT, rail=DEDUPLICATING, daily="100", monthly="100")
    ledger.propose("a", "80")
    ledger.work("send", "no_answer")
    ledger.advance(2 * MINUTE)
    ledger.work("inquire", "not_found")

    ledger.work("send", "pending")
    assert ledger.used() == ("80.00", "80.00")
    ledger.work("inquire", "failed")
    assert ledger.used() == ("0.00", "0.00")


def test_money_that_comes_back_does_not_refill_a_cap():
    ledger = Ledger.ready(daily="100")
    ledger.callback(ledger.pay("a", "100"), "returned")

    assert ledger.propose("b", "1").reason == "daily_limit"


def test_changing_the_currency_and_back_does_not_reset_a_budget():
    ledger = Ledger.ready(daily="100")
    ledger.pay("a", "100")

    ledger.set_policy(currency="JPY", daily="100")
    assert ledger.pay("yen", "80", currency="JPY").order.amount_minor == 80
    ledger.set_policy(daily="100")
    assert ledger.propose("b", "1").reason == "daily_limit"


def test_under_a_lowered_cap_the_earliest_reservations_go_through():
    ledger = Ledger.ready(daily="300")
    for intent_id in ("c", "b", "a"):
        ledger.propose(intent_id, "100")

    ledger.set_policy(daily="200")

    assert [job.order.intent_id for job in ledger.ask_for_work()] == ["c", "b"]
    assert ledger.status("a") == "cancelled: daily_limit"
