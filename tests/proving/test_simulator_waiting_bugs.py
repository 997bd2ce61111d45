"""Plants one bug at a time in due dates, hours and holds."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands, events
from paylatch_streams.core.budgets import hours
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.payments import waiting
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.policy import approvals, capture, checkout, recheck
from paylatch_streams.core.policy.rules import eligibility, limits, scope
from paylatch_streams.core.policy.rules.base import Subject
from paylatch_streams.core.settlement import permits, timers
from paylatch_streams.core.settlement.dispatch import Dispatcher
from tests.proving.planting import assert_is_caught
from tests.proving.test_simulator_purchase_bugs import OUTSIDE, STUCK, replace_decision

pytestmark = pytest.mark.slow


def hide_from_the_timetable(patch, **terms):
    def hiding(method):
        def call(timetable, payment, at_ms):
            return method(timetable, replace(payment, terms=replace(payment.terms, **terms)), at_ms)

        return call

    patch.setattr(Timetable, "waits_for", hiding(Timetable.waits_for))
    patch.setattr(Timetable, "ready_ms", hiding(Timetable.ready_ms))


def due_date_ignored(patch):
    hide_from_the_timetable(patch, execute_at_ms=None)


def hold_sent_without_its_capture(patch):
    hide_from_the_timetable(patch, is_hold=False)


def hours_not_checked_at_the_send(patch):
    judge = scope.OpeningHours.judge
    patch.setattr(Timetable, "of", lambda account, _: Timetable(None, account.setup.timezone))
    patch.setattr(
        scope.OpeningHours, "judge", lambda rule, it: None if it.payment else judge(rule, it)
    )


def cancelled_as_the_hours_close(patch):
    judge = scope.OpeningHours.judge
    patch.setattr(
        scope.OpeningHours, "judge", lambda rule, it: judge(rule, replace(it, sending=True))
    )


def opening_that_the_clocks_skip_is_missed(patch):
    """It counts the minutes to the opening as if the clocks never changed."""

    def next_open_ms(span, zone, at_ms):
        if hours.is_open_at(span, zone, at_ms):
            return at_ms
        return (at_ms // 60_000 + (span.from_minute - hours.minute_at(zone, at_ms)) % 1440) * 60_000

    patch.setattr(waiting, "next_open_ms", next_open_ms)


def forgotten_once_it_waits(patch):
    plan = Dispatcher._plan_send

    def plan_only_if_free(dispatcher, account, payment, at_ms):
        is_later = (payment.terms.execute_at_ms or 0) > (at_ms or 0)
        plan(dispatcher, account, payment, None if is_later else at_ms)

    patch.setattr(Dispatcher, "_plan_send", plan_only_if_free)


def wait_counts_towards_a_case(patch):
    patch.setattr(timers, "late_ms", lambda _, it, span_ms, __: it.authorized_at_ms + span_ms)


def purchase_abandoned_while_the_hours_are_closed(patch):
    late_ms = checkout.late_ms

    def as_if_open(account, payment, span_ms, now_ms):
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(waiting, "next_open_ms", lambda _, __, at_ms: at_ms)
            return late_ms(account, payment, span_ms, now_ms)

    patch.setattr(checkout, "late_ms", as_if_open)


def reservation_counts_before_its_day(patch):
    patch.setattr(Payment, "due_day", None)


def reservations_for_later_days_ignored(patch):
    reserved_in = Spend.reserved_in
    patch.setattr(
        Spend, "reserved_in", lambda it, day, today: reserved_in(it, day, today) * (day <= today)
    )


def caps_not_checked_on_the_day_of_the_send(patch):
    compare = limits.WindowLimit.compare

    def only_once_if_due(rule, it):
        return None if it.payment and it.terms.execute_at_ms else compare(rule, it)

    patch.setattr(limits.WindowLimit, "compare", only_once_if_due)


def todays_caps_cancel_what_waits(patch):
    patch.setattr(Subject, "is_deferred", False)


def cancelled_when_its_payee_moves(patch):
    patch.setattr(recheck, "_rerouted_while_waiting", lambda *_: ())


def due_date_left_out_of_the_statement(patch):
    statement_of_round = approvals.statement_of_round

    def without_due_date(account, payment, *rest):
        undated = replace(payment, terms=replace(payment.terms, execute_at_ms=None))
        return statement_of_round(account, undated, *rest)

    patch.setattr(approvals, "statement_of_round", without_due_date)


def whole_hold_paid(patch):
    order_for = permits.order_for
    patch.setattr(
        permits,
        "order_for",
        lambda account, it: order_for(account, replace(it, terms=it.proposed_terms)),
    )


def capture_may_pass_the_hold(patch):
    reduce_to = capture.reduce_to

    def capture_any(account, command, envelope):
        payment = account.payments[command.intent_id]
        if payment.awaits_capture and payment.status is Status.AUTHORIZED:
            return [events.PaymentCaptured(command.intent_id, command.amount_minor)]
        return capture.capture_payment(account, command, envelope)

    def change_to(account, payment, amount_minor):
        reduce_to(account, payment, min(amount_minor, payment.terms.amount_minor))

    replace_decision(patch, commands.CapturePayment, capture_any)
    patch.setattr(capture, "reduce_to", change_to)


def second_price_acknowledged(patch):
    def capture_or_agree(account, command, envelope):
        is_captured = account.payments[command.intent_id].captured_minor
        return [] if is_captured else capture.capture_payment(account, command, envelope)

    replace_decision(patch, commands.CapturePayment, capture_or_agree)


def rest_of_a_hold_stays_reserved(patch):
    reduce_to = capture.reduce_to

    def reduce_and_keep(*arguments):
        with pytest.MonkeyPatch.context() as inner:
            inner.setattr(Spend, "reserve", lambda *_: None)
            reduce_to(*arguments)

    patch.setattr(capture, "reduce_to", reduce_and_keep)


def final_price_not_compared(patch):
    patch.setattr(capture, "_ask_if_paid_already", lambda *_: [])


def due_dates_outlive_a_rotation(patch):
    judge = eligibility.KeyRevoked.judge
    patch.setattr(
        eligibility.KeyRevoked, "judge", lambda rule, it: judge(rule, replace(it, payment=None))
    )


def hold_never_expires(patch):
    patch.setattr(timers, "hold_ends_ms", lambda _: None)


def hold_expires_in_an_hour(patch):
    patch.setattr(waiting, "HOLD_LIFE_MS", 3_600_000)


# A seed only says where the search starts, so that it is short today.
BUGS = [
    (due_date_ignored, 1, f"{OUTSIDE} while it waits for due_date"),
    (hold_sent_without_its_capture, 1, f"{OUTSIDE} while it waits for capture"),
    (hours_not_checked_at_the_send, 1, f"{OUTSIDE} while it waits for hours"),
    (cancelled_as_the_hours_close, 1, f"{STUCK} wrongly stopped as hours"),
    (opening_that_the_clocks_skip_is_missed, 43, f"{STUCK} is (free to go|late and has no case)"),
    (forgotten_once_it_waits, 7, f"{STUCK} is free to go and has not been sent"),
    (wait_counts_towards_a_case, 1, f"{STUCK} has a case for merely waiting"),
    (purchase_abandoned_while_the_hours_are_closed, 3, f"{STUCK} wrongly stopped as expired"),
    (reservation_counts_before_its_day, 1, f"{STUCK} wrongly stopped as (daily|monthly)_limit"),
    (reservations_for_later_days_ignored, 3, f"{OUTSIDE} (reserved|authorized) despite daily"),
    (caps_not_checked_on_the_day_of_the_send, 11, f"{OUTSIDE} may be sent despite daily_limit"),
    (todays_caps_cancel_what_waits, 2, f"{STUCK} wrongly stopped as (daily|monthly)_limit"),
    (cancelled_when_its_payee_moves, 20, f"{STUCK} wrongly stopped as no_route"),
    (due_date_left_out_of_the_statement, 1, f"{OUTSIDE} is signed without its due date"),
    (whole_hold_paid, 1, f"{OUTSIDE} is sent as"),
    (capture_may_pass_the_hold, 2, f"{OUTSIDE} is captured above its hold"),
    (second_price_acknowledged, 1, "never twice: .* is said to be captured at"),
    (rest_of_a_hold_stays_reserved, 1, f"{STUCK} wrongly stopped as (daily|monthly)_limit"),
    (final_price_not_compared, 4, "never twice: .* is captured at another's price"),
    (due_dates_outlive_a_rotation, 6, "never stale: .* nobody was told of key_revoked"),
    (hold_never_expires, 3, f"{STUCK} has run out of time and is not cancelled"),
    (hold_expires_in_an_hour, 3, f"{STUCK} wrongly stopped as expired"),
]


@pytest.mark.parametrize(("plant", "seed", "cause"), BUGS, ids=[bug[0].__name__ for bug in BUGS])
def test_a_planted_bug_is_caught(monkeypatch, plant, seed, cause):
    plant(monkeypatch)

    assert_is_caught(seed, cause)
