"""When runs open: schedules, single instants, conditions and outages."""

import pytest

from paylatch_schemas import commands as c
from paylatch_streams.core.mandates.runs import MAX_OPEN_RUNS
from tests.core.harness import DAY, HOUR, MINUTE, SECOND, Ledger
from tests.core.mandates import coffee, cron, due_times, mandate, runs, statuses, when

AMSTERDAM = "Europe/Amsterdam"  # 02:00 to 03:00 is skipped on 29 March, and repeated on 25 October.
HALF_PAST_TWO = ["30 2 * * *", "0 30 2 * * *"]


def started(at="2026-03-10T09:00", **fields):
    ledger = Ledger.ready(f"{at}:00Z")
    ledger.do(mandate(**fields))
    return ledger


def signal(ledger, *values, name="price"):
    for value in values:
        ledger.do(c.ReportSignal(f"report-{ledger.seq}", name, value))


def test_a_trigger_opens_a_run_on_time_and_pays_nothing():
    ledger = started()
    ledger.advance(HOUR - 1)
    assert statuses(ledger) == []
    ledger.advance(1)
    assert (statuses(ledger), ledger.sent()) == (["open"], [])


@pytest.mark.parametrize(
    ("day", "dates"),
    [("L", ["01-31", "02-29", "03-31", "04-30"]), ("31", ["01-31", "03-31"])],
)
def test_month_ends(day, dates):
    ledger = started("2028-01-01T00:00", **cron(f"0 10 {day} * *"))
    ledger.advance_to("2028-05-02T00:00:00Z")

    assert due_times(ledger) == [f"2028-{date}T10:00" for date in dates]


@pytest.mark.parametrize("expression", HALF_PAST_TWO)
def test_a_skipped_time_fires_as_the_gap_ends(expression):
    ledger = started("2026-03-28T00:00", **cron(expression, AMSTERDAM))
    ledger.advance(3 * DAY)

    assert due_times(ledger) == ["2026-03-28T01:30", "2026-03-29T01:00", "2026-03-30T00:30"]


@pytest.mark.parametrize("expression", HALF_PAST_TWO)
@pytest.mark.parametrize("event", ["nothing", "amend", "reword", "resume", "restart", "rebuild"])
def test_a_repeated_time_fires_once_whatever_happens_in_the_repeated_hour(expression, event):
    ledger = started("2026-10-24T00:00", **cron(expression, AMSTERDAM))
    ledger.advance_to("2026-10-25T01:10:00Z")

    {
        "nothing": lambda: None,
        "amend": lambda: ledger.do(mandate(per_run="7", **cron(expression, AMSTERDAM))),
        "reword": lambda: ledger.do(mandate(**cron(expression[:-1] + "0-6", AMSTERDAM))),
        "resume": lambda: [ledger.do(do("coffee")) for do in (c.SuspendMandate, c.ResumeMandate)],
        "restart": ledger.restart,
        "rebuild": ledger.rebuild,
    }[event]()
    ledger.advance(DAY + HOUR)

    assert due_times(ledger) == ["2026-10-24T00:30", "2026-10-25T00:30", "2026-10-26T01:30"]


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
def test_an_hourly_schedule_follows_real_time(day):
    ledger = started(f"{day}T00:00", **cron("30 * * * *", AMSTERDAM))
    ledger.advance(3 * HOUR)

    assert due_times(ledger) == [f"{day}T0{hour}:30" for hour in range(3)]


@pytest.mark.parametrize(
    "expression",
    [
        *("daily", "@daily", "0 10 * *", "0 0 0 1 1 * 2030", "60 * * * *", "*/0 * * * *"),
        *("5-1 * * * *", "² * * * *", "0 0 L-3 * *", "0 0 L/2 * 1#", "0 0 * * 1#6", "0,,1 * * * *"),
        "0 0 30 2 *",
        "0 0 */31 * 1#5",  # The first of a month is never its fifth Monday.
        "* * 2 */1 3 0L",  # Always in the hour that daylight saving skips.
    ],
)
def test_a_bad_or_never_firing_expression_is_refused(expression):
    reply = Ledger.ready().send(mandate(**cron(expression, AMSTERDAM)))

    assert reply.refused.field == "schedule.cron"


def test_a_rare_schedule_sleeps_until_it_is_due():
    ledger = started(valid_until="9999-01-01T00:00:00Z", **cron("0 10 * 2 1#5"))
    ledger.advance(ledger.shard.next_wake_ms() - ledger.now_ms)

    assert due_times(ledger) == ["2044-02-29T10:00"]


def test_nothing_fires_outside_the_validity_period():
    ledger = started(valid_from="2026-03-12T10:00:00Z", valid_until="2026-03-14T10:00:00Z")
    ledger.advance(9 * DAY)

    assert due_times(ledger) == ["2026-03-12T10:00", "2026-03-13T10:00"]


@pytest.mark.parametrize(
    ("time", "status"), [("09:30", "open"), ("08:59", "open"), ("07:00", "missed")]
)
def test_an_instant_fires_once(time, status):
    at = f"2026-03-10T{time}:00Z"
    ledger = Ledger.ready()
    ledger.do(mandate(at=at))
    ledger.advance(30 * MINUTE)
    ledger.do(mandate(at=at, per_run="7"))
    ledger.rebuild()

    assert statuses(ledger) == [status]
    assert coffee(ledger).next_due_ms is None


@pytest.mark.parametrize(
    ("op", "target", "values", "fired"),
    [
        ("eq", "in", ["out", "In"], 0),
        ("eq", "in", ["in", "in", "out", "in"], 2),
        ("lte", "49.90", ["49.91", "100"], 0),
        ("lte", "49.90", ["49.900", "9", "50", "-1"], 2),
        ("gte", "10", ["9.99", "10", "11"], 1),
        ("lte", "50", ["NaN", "1e1", "cheap"], 0),
        ("lte", "50", ["40", "unknown", "40"], 1),
    ],
)
def test_a_condition_fires_when_it_becomes_true(op, target, values, fired):
    ledger = started(**when(op, target))
    for value in values:
        signal(ledger, value)
        ledger.restart()

    assert statuses(ledger) == ["open"] * fired


def test_a_condition_starts_false_and_hears_only_new_reports_of_its_own_signal():
    ledger = Ledger.ready()
    ledger.do(c.ReportSignal("early", "price", "40"))
    ledger.do(mandate(**when("lte", "50")))
    ledger.do(mandate("tea", **when("lte", "45")))

    assert not ledger.do(c.ReportSignal("early", "price", "40")).appended
    signal(ledger, "40", name="other")
    assert runs(ledger) == []
    signal(ledger, "40")
    assert [run.mandate for run in runs(ledger)] == ["coffee", "tea"]


@pytest.mark.parametrize(("target", "fired"), [("50", 1), ("45", 1), ("35", 2)])
def test_an_amendment_rearms_a_condition_only_by_making_it_false(target, fired):
    ledger = started(**when("lte", "50"))
    signal(ledger, "40")
    ledger.do(mandate(**when("lte", target)))
    signal(ledger, "30")

    assert len(runs(ledger)) == fired


def test_a_condition_that_comes_true_during_a_suspension_is_missed():
    ledger = started(**when("lte", "50"))
    ledger.do(c.SuspendMandate("coffee"))
    signal(ledger, "40")
    ledger.do(c.ResumeMandate("coffee"))
    signal(ledger, "40")

    assert statuses(ledger) == ["missed"]


def test_open_runs_are_bounded():
    ledger = started(**cron("* * * * * *"))
    ledger.advance((MAX_OPEN_RUNS + 1) * SECOND)

    assert statuses(ledger) == ["open"] * MAX_OPEN_RUNS + ["missed"]


@pytest.mark.parametrize(
    ("down_ms", "fields", "expected"),
    [
        (2 * HOUR - 1, {}, ["open"]),
        (2 * HOUR, {}, ["missed"]),
        (3 * DAY + HOUR, {}, ["missed"] * 3 + ["open"]),
        (3 * DAY + HOUR, {"run_ttl_s": 7 * 86_400}, ["missed"] * 3 + ["open"]),
        (9 * DAY, {"valid_until": "2026-03-12T00:00:00Z"}, ["missed"] * 2),
    ],
)
def test_after_an_outage_runs_are_missed_and_never_come_in_a_burst(down_ms, fields, expected):
    ledger = started(**fields)
    ledger.outage(down_ms)
    ledger.restart()
    ledger.rebuild()

    assert statuses(ledger) == expected


def test_a_long_backlog_is_recorded_in_steps_so_that_requests_get_their_turn():
    ledger = started(**cron("* * * * * *"))
    ledger.now_ms += 1500 * SECOND

    ledger.shard.fire_timers(ledger.now_ms, limit=200)

    assert len(runs(ledger)) == 200
    ledger.advance(0)
    assert statuses(ledger) == ["missed"] * 1499 + ["open"]


def test_a_suspension_that_waited_out_an_outage_leaves_the_missed_runs_on_record():
    ledger = started(**cron("0 * * * *"))
    ledger.now_ms += 3 * HOUR + MINUTE  # No timer fires.

    ledger.do(c.SuspendMandate("coffee"))

    assert statuses(ledger) == ["missed", "missed", "cancelled"]


def test_an_instant_that_passed_during_a_suspension_is_not_made_up_for_by_an_amendment():
    ledger = started(at="2026-03-10T09:00")
    ledger.do(mandate(at="2026-03-10T09:30:00Z"))
    ledger.do(c.SuspendMandate("coffee"))
    ledger.advance(40 * MINUTE)
    ledger.do(c.ResumeMandate("coffee"))

    ledger.do(mandate(at="2026-03-10T09:30:00Z", per_run="7"))

    assert statuses(ledger) == []
