"""When a send is lost and the rail has not seen it, money goes out again only on evidence."""

import pytest
from msgspec.structs import replace

from tests.core.harness import BARE, DAY, DEDUPLICATING, FENCING, HOUR, MINUTE, Ledger


def lost_on(rail, **terms):
    """A ledger in which the send of payment "a" got no answer and was then not found."""
    ledger = Ledger.ready(rail=rail, **terms)
    ledger.propose("a")
    send = ledger.work("send", "no_answer")
    ledger.work("inquire", "not_found")
    return ledger, send


def only_inquiries_follow(ledger, result="not_found"):
    jobs = []
    for _ in range(4):
        jobs.append(ledger.next_job())
        ledger.report(jobs[-1], result)
    return {job.action for job in jobs} == {"inquire"} and ledger.status("a") == "unknown"


@pytest.mark.parametrize("rail", [FENCING, replace(FENCING, key_retention_ms=0)])
def test_a_fence_leads_to_the_next_key(rail):
    ledger, first = lost_on(rail)

    ledger.work("fence", "cancelled")
    assert ledger.status("a") == "authorized"
    second = ledger.work("send", "succeeded")

    assert second.order.key != first.order.key
    assert replace(second.order, key=first.order.key) == first.order
    assert (ledger.status("a"), ledger.used()) == ("settled", ("40.00", "40.00"))


def test_a_fence_that_finds_the_payment_settles_it():
    ledger, _ = lost_on(FENCING)
    ledger.work("fence", "succeeded")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", None)


def test_a_fence_that_gets_no_answer_alternates_with_lookups():
    ledger, _ = lost_on(FENCING)
    ledger.work("fence", "no_answer")

    for action in ("fence", "inquire", "fence", "inquire"):
        ledger.work(action, "no_answer")

    assert ledger.status("a") == "unknown"


def test_a_fence_that_answers_about_another_amount_proves_nothing():
    ledger, _ = lost_on(FENCING)
    ledger.work("fence", "cancelled", amount_minor=1)

    assert ledger.status("a") == "unknown"


def test_a_lookup_may_bring_the_answer_that_a_fence_lost():
    ledger, send = lost_on(FENCING)
    ledger.next_job()
    ledger.work("inquire", "cancelled")

    assert ledger.next_job().order.key != send.order.key


def test_a_fence_after_the_rail_may_have_forgotten_the_key_leads_to_a_case():
    ledger, _ = lost_on(replace(FENCING, key_retention_ms=MINUTE))
    ledger.advance(MINUTE)

    ledger.work("fence", "cancelled")

    assert ledger.case("a") == "late_fence"
    assert only_inquiries_follow(ledger, "cancelled")


def test_a_late_fence_is_no_failure_even_if_its_lookup_is_missing_from_the_journal():
    ledger = Ledger.ready()
    ledger.propose("a")
    send = ledger.work("send", "no_answer")
    ledger.advance(DAY)

    ledger.report(replace(send, action="fence"), "cancelled")

    assert ledger.status("a") == "unknown"


def test_a_rail_that_keeps_no_keys_can_be_fenced_at_any_time():
    ledger, _ = lost_on(replace(FENCING, key_retention_ms=0))
    ledger.advance(30 * DAY)
    ledger.work("fence", "cancelled")

    assert ledger.status("a") == "authorized"


@pytest.mark.parametrize("result", ["failed", "cancelled", "not_run", "not_found", "pending"])
def test_a_report_about_an_earlier_key_cannot_end_or_repeat_the_present_send(result):
    ledger, first = lost_on(FENCING)
    ledger.work("fence", "cancelled")
    ledger.next_job()

    ledger.report(first, result)

    assert ledger.status("a") == "processing"


@pytest.mark.parametrize("order", [1, -1], ids=["earlier key first", "present key first"])
def test_a_rail_that_pays_a_fenced_key_too_is_caught(order):
    ledger, first = lost_on(FENCING)
    ledger.work("fence", "cancelled")

    for job in [first, ledger.next_job()][::order]:
        ledger.callback(job, "succeeded")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", "paid_twice")


def test_a_rail_that_honours_the_key_gets_the_same_order_again():
    ledger, first = lost_on(DEDUPLICATING)

    second = ledger.next_job()
    assert (second.action, second.order, ledger.status("a")) == ("send", first.order, "unknown")
    ledger.report(second, "succeeded")
    assert (ledger.status("a"), ledger.used()) == ("settled", ("40.00", "40.00"))


@pytest.mark.parametrize("error", ["failed", "cancelled", "not_run", "no_answer"])
def test_an_error_on_a_resend_is_never_a_failure(error):
    ledger, _ = lost_on(DEDUPLICATING)

    ledger.work("send", error)

    assert (ledger.status("a"), ledger.next_job().action) == ("unknown", "inquire")


def test_each_resend_needs_a_lookup_made_after_the_last():
    ledger, first = lost_on(DEDUPLICATING)
    ledger.work("send", "no_answer")

    ledger.callback(first, "not_found")

    assert ledger.next_job().action == "inquire"


def test_the_payment_returns_to_the_gate_only_when_every_send_is_ruled_out():
    ledger = Ledger.ready(rail=DEDUPLICATING)
    ledger.propose("a")
    first = ledger.next_job()
    ledger.work("inquire", "not_found")

    ledger.work("send", "not_run")
    assert ledger.status("a") == "unknown"
    ledger.report(first, "not_run")
    assert ledger.status("a") == "authorized"


def test_a_resend_must_arrive_well_inside_the_retention():
    ledger, _ = lost_on(DEDUPLICATING)
    margin_starts_ms = ledger.payment("a").attempts[0].at_ms + 18 * HOUR
    ledger.advance(margin_starts_ms - 100 - ledger.now_ms)

    resend = ledger.work("send", "no_answer")

    assert (resend.not_after_ms, resend.life_ms) == (margin_starts_ms, 100)
    assert only_inquiries_follow(ledger)


@pytest.mark.parametrize(
    ("then", "now"), [(BARE, BARE), (BARE, DEDUPLICATING), (DEDUPLICATING, BARE), (BARE, FENCING)]
)
def test_nothing_is_resent_unless_the_rail_promised_enough_then_and_now(then, now):
    ledger, _ = lost_on(then)
    ledger.rail = now

    assert only_inquiries_follow(ledger)


def test_a_rail_that_loses_a_key_it_had_accepted_is_not_trusted_to_honour_it():
    ledger = Ledger.ready(rail=DEDUPLICATING)
    ledger.propose("a")
    ledger.work("send", "pending")

    assert only_inquiries_follow(ledger)


def test_no_resend_starts_after_the_quote_has_lapsed():
    ledger = Ledger.ready(rail=DEDUPLICATING)
    ledger.propose("a", expires_at_ms=ledger.now_ms + 1000)
    ledger.work("send", "no_answer")

    assert only_inquiries_follow(ledger)


def test_manual_recovery_resends_nothing():
    ledger, _ = lost_on(DEDUPLICATING, recovery="manual")

    assert only_inquiries_follow(ledger)


def test_manual_recovery_leaves_a_fenced_payment_to_a_person():
    ledger, _ = lost_on(FENCING, recovery="manual")
    ledger.work("fence", "cancelled")
    assert ledger.case("a") == "manual_recovery"
    assert only_inquiries_follow(ledger, "cancelled")

    ledger.set_policy(recovery="auto")
    ledger.work("send", "succeeded")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", None)


def test_manual_recovery_still_retries_what_was_never_in_doubt():
    ledger = Ledger.ready(recovery="manual")
    ledger.propose("a")
    ledger.work("send", "not_run")

    assert ledger.next_job().action == "send"


def test_turning_recovery_to_manual_stops_a_send_that_was_waiting():
    ledger, _ = lost_on(FENCING)
    ledger.work("fence", "cancelled")

    ledger.set_policy(recovery="manual")

    assert ledger.status("a") == "cancelled: recovery"
