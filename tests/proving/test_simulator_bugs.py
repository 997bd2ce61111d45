"""Plants one bug at a time. A simulator that misses one proves nothing by passing."""

import dataclasses

import pytest
from msgspec.structs import replace

from paylatch_schemas import events
from paylatch_services.rails import replies
from paylatch_services.settler.dispatcher import Dispatcher
from paylatch_streams.core.accounts.payees import counterparty
from paylatch_streams.core.engine.router import EVENTS
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.mandates import evolve as evolve_mandates
from paylatch_streams.core.mandates import runs, triggers
from paylatch_streams.core.payments import reservations
from paylatch_streams.core.payments.duplicates.earlier import Earlier
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.state import Status
from paylatch_streams.core.policy import figures
from paylatch_streams.core.policy.rules import doubts, duplicates, limits, refunds
from paylatch_streams.core.policy.rules.mandates import WithinMandate
from paylatch_streams.core.settlement import evolve as evolve_settlement
from paylatch_streams.core.settlement import permits, timers
from paylatch_streams.ledger.step import Step
from tests.proving.planting import assert_is_caught

pytestmark = pytest.mark.slow


def new_key_on_retry(patch):
    """A lookup that finds nothing is enough to send again, under the next key."""
    patch.setattr(KeyHistory, "fenced", KeyHistory.not_found)


def budget_released_on_timeout(patch):
    def move(account, payment, status, reason=None):
        reservations.move(account, payment, status, reason)
        if status is Status.UNKNOWN and payment.booked_days:
            reservations._release(account, payment)

    patch.setattr(evolve_settlement, "move", move)


def late_fence_trusted(patch):
    patch.setattr(KeyHistory, "fenced", property(lambda history: history._has("cancelled")))


def recheck_skipped(patch):
    for module in (permits, timers):
        patch.setattr(module, "recheck", lambda *_, sending: [])


def reply_before_commit(patch):
    commit = Step._commit

    def reply_and_commit(step, *arguments):
        step._host.send_replies()
        commit(step, *arguments)

    patch.setattr(Step, "_commit", reply_and_commit)


def only_the_last_step_saved(patch):
    """Harmless if every commit is saved at once. Here a crash loses what was replied to."""
    run = Step.run

    def forget_and_run(step, *arguments):
        step._shard.replica._changed.clear()
        run(step, *arguments)

    patch.setattr(Step, "run", forget_and_run)


def reservations_ignored(patch):
    used = figures.used
    patch.setattr(
        figures, "used", lambda spend, *rest: used(replace(spend, reserved_minor=0), *rest)
    )


def error_taken_for_not_run(patch):
    patch.setattr(replies, "_REFUSED_UNRUN", (408, 429, 500))


def lapsed_permit_used(patch):
    start = Dispatcher.start
    patch.setattr(
        Dispatcher, "start", lambda self, shard, job, _, now: start(self, shard, job, now, now)
    )


def late_resume_applied(patch):
    patch.setattr(Envelope, "is_late", lambda *_: False)


def references_not_compared(patch):
    patch.setattr(duplicates.DuplicateReference, "judge", lambda *_: None)


def numbers_not_compared(patch):
    patch.setattr(Earlier, "with_same_numbers", lambda _: [])


def payees_with_one_destination_kept_apart(patch):
    patch.setattr(counterparty, "_ever_at", lambda *_: [])


def parts_not_added_up(patch):
    patch.setattr(Earlier, "sum_of_parts", lambda earlier: earlier._terms.amount_minor)


def rejection_forgotten_after_a_day(patch):
    patch.setattr(Earlier, "rejected", lambda _: [])


def rejection_dodged_by_another_reference(patch):
    patch.setattr(Earlier, "lately_rejected", lambda _: [])


def rejection_not_checked_at_the_send(patch):
    judge = duplicates.PreviouslyRejected.judge
    patch.setattr(
        duplicates.PreviouslyRejected,
        "judge",
        lambda rule, it: None if it.payment else judge(rule, it),
    )


def finding_taken_for_proof(patch):
    patch.setattr(Earlier, "in_doubt", lambda _: [])


def changed_destination_trusted(patch):
    patch.setattr(doubts.DestinationChanged, "judge", lambda *_: None)


def runs_taken_for_duplicates(patch):
    patch.setattr(Earlier, "_is_own", lambda *_: False)


def refunds_unlimited(patch):
    exceeds = refunds.Refund._exceeds_original

    def only_if_missing(rule, subject, missing):
        denial = exceeds(rule, subject, missing)
        return denial if denial and denial.detail == missing else None

    patch.setattr(refunds.Refund, "_exceeds_original", only_if_missing)


def no_case_opened(patch):
    patch.setattr(timers, "_case_due_ms", lambda *_: None)


def never_fencing(patch):
    patch.setattr(KeyHistory, "may_have_been_fenced", False)


def all_work_refused(patch):
    patch.setattr(limits.DailyLimit, "compare", lambda rule, _: rule.deny("No."))


def run_takes_any_number_of_payments(patch):
    def count_and_forget(account, payment, run_id, before):
        evolve_mandates.count_in_run(account, payment, run_id, before)
        account.runs.edit(run_id).counted_intents = ()

    patch.setattr(reservations, "count_in_run", count_and_forget)


def amendment_refills_the_total(patch):
    set_status = evolve_mandates._set_status

    def set_and_refill(account, mandate, status, stamp):
        set_status(account, mandate, status, stamp)
        if status == "active" and mandate.version > 1:
            mandate.spent_minor = 0

    patch.setattr(evolve_mandates, "_set_status", set_and_refill)


def mandate_not_checked_at_the_send(patch):
    judge = WithinMandate.judge
    patch.setattr(WithinMandate, "judge", lambda rule, it: None if it.payment else judge(rule, it))


def runs_made_up_for_in_a_burst(patch):
    fire = runs._fire

    def fire_each(mandate, *times, missed):
        return fire(mandate, *times, missed=mandate.status != "active")

    patch.setattr(runs, "_fire", fire_each)


def condition_fires_while_it_stays_true(patch):
    row = EVENTS[events.ConditionChanged]

    def evolve_and_rearm(account, event, stamp):
        row.evolve(account, event, stamp)
        account.mandates.edit(event.mandate).condition_holds = False

    patch.setitem(
        EVENTS, events.ConditionChanged, dataclasses.replace(row, evolve=evolve_and_rearm)
    )


def schedule_ignores_daylight_saving(patch):
    local_time = triggers.local_time
    winter = {"Europe/Amsterdam": "Etc/GMT-1", "Europe/Berlin": "Etc/GMT-1"}
    patch.setattr(triggers, "local_time", lambda zone, ms: local_time(winter.get(zone, zone), ms))


def runs_never_paid(patch):
    patch.setattr(WithinMandate, "_outside_terms", lambda *_: "No.")


# A seed only says where the search starts, so that it is short today. It goes on for 20 worlds.
BUGS = [
    (new_key_on_retry, 1, "never (guess|twice): .* (the bank has run it|was paid)"),
    (budget_released_on_timeout, 1, "never outside the box: .* despite (daily|monthly)_limit"),
    (late_fence_trusted, 9, "never guess: .* is back at the recheck, but the bank has run it"),
    (recheck_skipped, 2, "never (stale|outside the box): .* (despite|is sent as|without a sig)"),
    (reply_before_commit, 1, "always provable: .* not committed"),
    (only_the_last_step_saved, 1, "always provable: .* breaks its chain|BrokenJournal.* missing"),
    (reservations_ignored, 1, "never outside the box: .* despite (daily|monthly)_limit"),
    (error_taken_for_not_run, 1, "never (guess|twice): .* (the bank has run it|was paid)"),
    (lapsed_permit_used, 1, "never stale: .* a permit that has lapsed"),
    (late_resume_applied, 1, "never stale: a late resume"),
    (references_not_compared, 1, "never twice: .* despite duplicate_reference"),
    (numbers_not_compared, 1, "never twice: .* told of possible_duplicate"),
    (payees_with_one_destination_kept_apart, 2, "never .*(duplicate|previously_rejected)"),
    (parts_not_added_up, 7, "never outside the box: .* without a signature"),
    (rejection_forgotten_after_a_day, 4, "never outside the box: .* of previously_rejected"),
    (rejection_dodged_by_another_reference, 1, "never outside the box: .* of previously_rejected"),
    (rejection_not_checked_at_the_send, 9, "never .* may be sent, .* of previously_rejected"),
    (finding_taken_for_proof, 2, "never twice: .* told of possible_duplicate"),
    (changed_destination_trusted, 1, "never outside the box: .* told of destination_changed"),
    (runs_taken_for_duplicates, 8, "never stuck in silence: .* (needlessly|wrongly stopped)"),
    (refunds_unlimited, 1, "never outside the box: .* despite refund"),
    (no_case_opened, 1, "never stuck in silence: .* has no case"),
    (never_fencing, 1, "never stuck in silence: .* is left sent"),
    (all_work_refused, 1, "never stuck in silence: .* wrongly stopped"),
    (run_takes_any_number_of_payments, 1, "never (twice: .* run taken|guess: .* skips run)"),
    (amendment_refills_the_total, 8, "never outside the box: .* despite mandate: total"),
    (mandate_not_checked_at_the_send, 1, "never .* may be sent despite mandate"),
    (runs_made_up_for_in_a_burst, 17, "never twice: .* opens runs in a burst"),
    (condition_fires_while_it_stays_true, 1, "never twice: .* gets a run .* due at None"),
    (schedule_ignores_daylight_saving, 4, "never .*/standing (gets a run for|is owed a run)"),
    (runs_never_paid, 1, "never stuck in silence: .* wrongly stopped as mandate"),
]


@pytest.mark.parametrize(("plant", "seed", "cause"), BUGS, ids=[bug[0].__name__ for bug in BUGS])
def test_a_planted_bug_is_caught(monkeypatch, plant, seed, cause):
    plant(monkeypatch)

    assert_is_caught(seed, cause)
