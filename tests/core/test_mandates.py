"""A mandate's life: versions, what belongs to its ID, late commands and restarts."""

import random

import pytest

from paylatch_schemas import commands as c
from paylatch_streams.core.mandates import lifecycle
from paylatch_streams.core.tables import MemoryRows
from tests.core.harness import DAY, HOUR, MINUTE, Ledger, bearer, refusal, replay
from tests.core.mandates import coffee, cron, mandate, runs, statuses, when, with_first_run

SUSPEND, RESUME = c.SuspendMandate("coffee"), c.ResumeMandate("coffee")
REVOKE = c.RevokeMandate("coffee")


def test_each_version_is_in_the_journal():
    ledger = Ledger.ready()
    for per_run in ("6", "7"):
        ledger.do(mandate(per_run=per_run))

    written = [entry.events[-1] for entry in ledger.entries[-2:]]
    assert [(each.version, each.terms.per_run_minor) for each in written] == [(1, 600), (2, 700)]


def test_what_was_spent_and_the_last_firing_outlive_an_amendment():
    ledger = with_first_run(total="10")
    ledger.pay("first", "6", run="run-1")

    ledger.do(mandate(total="11"))

    assert (coffee(ledger).spent_minor, coffee(ledger).last_due_ms) == (600, ledger.now_ms)
    ledger.advance(DAY)
    assert statuses(ledger) == ["paid", "open"]
    assert ledger.decide("5.01", run="run-2") == "denied: mandate"
    assert ledger.decide("5.00", run="run-2") == "authorized"


def test_an_amendment_handled_just_before_the_timer_does_not_lose_the_run():
    ledger = Ledger.ready()
    ledger.do(mandate())
    ledger.now_ms += HOUR + 1

    ledger.do(mandate(per_run="7"))

    assert statuses(ledger) == ["open"]


@pytest.mark.parametrize("change", [{"agent": "other"}, {"currency": "USD"}])
def test_a_mandate_keeps_its_agent_and_currency(change):
    ledger = with_first_run()
    ledger.add_agent("other")

    assert refusal(ledger.send(mandate(**change))) == "cannot_amend"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"agent": "nobody"}, "agent"),
        ({"funding": ["main", "missing"]}, "funding"),
        ({"valid_until": "2026-03-10T09:00:00Z"}, "valid_until"),
        ({"valid_from": "2040-01-01T00:00:00Z"}, "valid_until"),
        ({"at": "2040-01-01T00:00:00Z"}, "at"),
        (when("lte", "cheap"), "when.value"),
        (cron("0 10 * * *", "Mars/Olympus"), "schedule.timezone"),
    ],
)
def test_bad_terms_are_refused_by_field(fields, field):
    ledger = Ledger.ready()

    assert ledger.send(mandate(**fields)).refused.field == field
    assert ledger.account.mandates.get("coffee") is None


def test_suspension_cancels_the_run_survives_an_amendment_and_is_not_made_up_for():
    ledger = with_first_run()
    ledger.do(SUSPEND)
    ledger.do(mandate(per_run="7"))
    ledger.advance(2 * DAY + MINUTE)

    ledger.do(RESUME)

    assert statuses(ledger) == ["cancelled"]
    ledger.advance(DAY)
    assert statuses(ledger) == ["cancelled", "open"]


def test_revocation_is_final():
    ledger = with_first_run()
    ledger.do(REVOKE)

    assert [refusal(ledger.send(each)) for each in (mandate(), RESUME)] == ["revoked"] * 2
    assert not any(ledger.do(each).appended for each in (REVOKE, SUSPEND))
    ledger.advance(3 * DAY)
    assert (coffee(ledger).status, statuses(ledger)) == ("revoked", ["cancelled"])
    assert ledger.shard.next_wake_ms() is None


def test_a_mandate_expires_with_its_run_and_can_be_renewed():
    ledger = with_first_run(valid_until="2026-03-10T10:30:00Z")
    ledger.advance(30 * MINUTE - 1)
    assert (coffee(ledger).status, statuses(ledger)) == ("active", ["open"])
    ledger.advance(1)
    assert (coffee(ledger).status, statuses(ledger)) == ("expired", ["expired"])
    assert (ledger.shard.next_wake_ms(), refusal(ledger.send(RESUME))) == (None, "expired")

    ledger.advance(3 * DAY)
    ledger.do(mandate())
    ledger.advance(DAY)

    assert statuses(ledger) == ["expired", "open"]


@pytest.mark.parametrize("late", [RESUME, mandate(per_run="100")])
def test_a_late_command_cannot_undo_a_later_suspension(late):
    ledger = with_first_run()
    ledger.do(SUSPEND)
    seen_seq = ledger.seq
    ledger.do(SUSPEND)

    assert refusal(ledger.send(late, seen_seq=seen_seq)) == "changed_meanwhile"
    assert (coffee(ledger).status, coffee(ledger).version) == ("suspended", 1)


def test_a_late_copy_makes_no_version_and_a_run_makes_no_command_late():
    ledger = Ledger.ready()
    before = ledger.seq
    registered = ledger.do(mandate()).seq
    ledger.advance(HOUR)

    assert not ledger.do(mandate(), seen_seq=before).appended
    assert ledger.do(mandate(per_run="7"), seen_seq=registered).appended


@pytest.mark.parametrize("stop", [SUSPEND, REVOKE])
def test_a_stop_is_never_too_late(stop):
    ledger = with_first_run()
    ledger.do(stop, seen_seq=1)

    assert statuses(ledger) == ["cancelled"]


def test_only_mandates_in_force_count_toward_the_limit(monkeypatch):
    monkeypatch.setattr(lifecycle, "MAX_LIVE_MANDATES", 1)
    ledger = with_first_run()

    assert refusal(ledger.send(mandate("tea"))) == "too_many"
    ledger.do(mandate(per_run="7"))
    ledger.do(REVOKE)
    ledger.do(mandate("tea"))


@pytest.mark.parametrize("seed", range(6))
def test_any_history_keeps_the_limits_and_is_rebuilt_from_the_journal_alone(seed):
    rng, ledger = random.Random(seed), Ledger.ready()
    terms = {"total": "40", "expected_amount": "4", "tolerance_percent": 30, **cron("*/20 * * * *")}
    with_first_run(ledger, **terms)
    paid = []

    def propose():
        intent = ledger.intent(f"i{ledger.seq}", rng.choice("3456"), run=runs(ledger)[-1].id)
        ledger.do(intent, bearer("ops"))

    def settle():
        for job in ledger.ask_for_work():
            result = rng.choice(["succeeded", "succeeded", "failed", "no_answer"])
            ledger.report(job, result)
            if result == "succeeded":
                paid.append(ledger.payment(job.order.intent_id).terms)

    steps = [propose, settle, lambda: ledger.advance(15 * MINUTE)] * 4 + [
        lambda: ledger.outage(2 * HOUR),
        lambda: ledger.do(mandate(**terms)),
        lambda: ledger.send(c.SkipRun(rng.choice(runs(ledger)).id)),
        lambda: (ledger.do(SUSPEND), ledger.do(RESUME)),
    ]
    for _ in range(120):
        rng.choice(steps)()

    assert 0 < sum(each.amount_minor for each in paid) <= coffee(ledger).spent_minor <= 40_00
    assert len({each.run for each in paid}) == len(paid)
    assert len({run.due_at_ms for run in runs(ledger)}) == len(runs(ledger))
    rebuilt = MemoryRows()
    replay(ledger.lines, rebuilt)
    assert vars(rebuilt) == vars(ledger.rows)
