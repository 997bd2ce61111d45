"""Skipping a run before it falls due. The harness starts on 10 March 2026, at 09:00 UTC."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.times import parse_time
from paylatch_streams.core.mandates.skips import MAX_SKIPS
from tests.core.harness import DAY, HOUR, MINUTE, Ledger, refusal
from tests.core.mandates import coffee, cron, mandate, statuses, when, with_first_run

TODAY = parse_time("2026-03-10T10:00:00Z")
SKIP, UNDO = c.PlanSkip("coffee", TODAY + DAY), c.UndoSkip("coffee", TODAY + DAY)


@pytest.fixture
def ledger():
    ledger = Ledger.ready()
    ledger.do(mandate())
    return ledger


def test_a_skipped_run_never_opens_and_the_others_do(ledger):
    ledger.do(SKIP)
    ledger.rebuild()
    ledger.advance(DAY + HOUR)
    assert ledger.decide("4", run="run-2") == "denied: mandate"

    ledger.advance(DAY)

    assert (statuses(ledger), coffee(ledger).skips_ms) == (["expired", "skipped", "open"], ())


@pytest.mark.parametrize(
    "changes",
    [
        [mandate(per_run="9")],
        [mandate(**cron("0 10 * * 1-5"))],
        [c.SuspendMandate("coffee"), c.ResumeMandate("coffee")],
        [mandate(valid_until="2026-03-11T00:00:00Z"), mandate()],
    ],
)
def test_a_skip_outlasts_other_changes(ledger, changes):
    for command in (SKIP, *changes):
        ledger.do(command)
    ledger.advance(DAY + HOUR)

    assert statuses(ledger) == ["expired", "skipped"]


def test_a_skipped_run_is_not_moved_to_a_time_at_which_it_would_be_paid(ledger):
    later = mandate(**cron("0 11 * * *"))
    ledger.do(SKIP)
    assert refusal(ledger.send(later)) == "has_skips"

    ledger.do(UNDO)
    assert refusal(ledger.send(later)) is None


def test_after_an_outage_it_is_skipped_and_not_missed(ledger):
    ledger.do(SKIP)
    ledger.outage(2 * DAY + HOUR)

    assert statuses(ledger) == ["missed", "skipped", "open"]


def test_an_undoing_lets_it_open_unless_it_is_late(ledger):
    seen = ledger.do(SKIP).seq
    ledger.do(SKIP)
    assert refusal(ledger.send(UNDO, seen_seq=seen)) == "changed_meanwhile"

    assert [ledger.do(UNDO).appended for _ in range(2)] == [True, False]
    ledger.advance(DAY + HOUR)
    assert statuses(ledger) == ["expired", "open"]


def test_once_its_time_has_passed_neither_is_possible(ledger):
    ledger.do(SKIP)
    ledger.advance(DAY + HOUR)

    for command in (UNDO, c.PlanSkip("coffee", TODAY)):
        assert refusal(ledger.send(command)) == "too_late"


def test_a_skip_that_arrives_just_after_its_run_opened_closes_that():
    ledger = with_first_run()
    ledger.propose("a", "4", run="run-1")

    ledger.do(c.PlanSkip("coffee", TODAY))

    assert (statuses(ledger), ledger.status("a")) == (["skipped"], "cancelled: mandate")


def test_a_time_at_which_nothing_is_due_is_refused(ledger):
    assert "2026-03-11T10:00" in ledger.send(c.PlanSkip("coffee", TODAY + MINUTE)).refused.detail
    assert refusal(ledger.send(c.UndoSkip("coffee", TODAY + MINUTE))) == "invalid_input"
    ledger.do(mandate(**when("eq", "in")))
    assert refusal(ledger.send(SKIP)) == "invalid_input"


@pytest.mark.parametrize(
    ("trigger", "due_at"),
    [
        ({"at": "2026-04-01T08:00:00.250Z"}, "2026-04-01T08:00:00.250Z"),
        (cron("30 2 29 3 *", "Europe/Amsterdam"), "2026-03-29T03:00:00+02:00"),
        (cron("30 2 25 10 *", "Europe/Amsterdam"), "2026-10-25T02:30:00+02:00"),
    ],
)
def test_a_single_instant_and_a_change_of_the_clocks_can_be_skipped(ledger, trigger, due_at):
    ledger.do(mandate(**trigger))
    ledger.do(c.PlanSkip("coffee", parse_time(due_at)))
    ledger.advance_to("2026-11-01T00:00:00Z")

    assert statuses(ledger) == ["skipped"]


def test_only_so_many_can_be_ahead(ledger):
    for day in range(MAX_SKIPS):
        ledger.do(c.PlanSkip("coffee", TODAY + day * DAY))

    assert refusal(ledger.send(c.PlanSkip("coffee", TODAY + MAX_SKIPS * DAY))) == "too_many"
    assert refusal(ledger.send(SKIP)) is None


def test_a_run_is_not_confirmed_on_terms_that_its_owner_has_not_seen():
    ledger = with_first_run(confirm=True)
    seen = ledger.seq
    ledger.do(mandate(confirm=True, per_run="60"))

    assert refusal(ledger.send(c.ConfirmRun("run-1"), seen_seq=seen)) == "changed_meanwhile"
    assert statuses(ledger) == ["unconfirmed"]
