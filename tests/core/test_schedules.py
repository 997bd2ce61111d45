"""Monthly schedules, judged by a calendar that shares no code with the core or its cron library."""

import calendar
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import pytest
from pydantic import ValidationError

from paylatch_schemas.documents.errors import field_error
from paylatch_schemas.documents.mandate import MandateTermsDocument
from paylatch_schemas.record import canonical
from paylatch_schemas.times import format_time, zone_named
from paylatch_services.operations.schedules import warnings_of
from paylatch_streams.core.mandates.triggers import due_times_ms, next_due_ms
from tests.core.harness import DAY, Ledger
from tests.core.mandates import cron, due_times, mandate, monthly, runs
from tests.replay.journals import replayed

AMSTERDAM = "Europe/Amsterdam"
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1}
EVERY_FORM = [*range(1, 32), "last day", *(f"{n} {day}" for n in PLACES for day in WEEKDAYS)]
RELEASED = Path(__file__).parents[1] / "fixtures" / "journal-cron-mandates.jsonl"


def day_meant(form, year, month):
    days = range(1, calendar.monthrange(year, month)[1] + 1)
    if isinstance(form, int):
        return days[:form][-1]
    place, name = form.split()
    such = [day for day in days if name in ("day", WEEKDAYS[calendar.weekday(year, month, day)])]
    return such[PLACES[place]]


@cache
def first_shown(reading, timezone):
    """Watches the zone's clocks, a quarter of an hour at a time, until they reach the reading."""
    moment = reading.replace(tzinfo=UTC) - timedelta(hours=15)
    while moment.astimezone(zone_named(timezone)).replace(tzinfo=None) < reading:
        moment += timedelta(minutes=15)
    return f"{moment:%Y-%m-%dT%H:%M}"


def meant(form, time, timezone, years):
    dates = (f"{y}-{m:02}-{day_meant(form, y, m):02}" for y in years for m in range(1, 13))
    return [first_shown(datetime.fromisoformat(f"{date}T{time}"), timezone) for date in dates]


def due_in(years, fields):
    timezone = fields["schedule"]["timezone"]
    start, end = (
        datetime(year, 1, 1, tzinfo=zone_named(timezone)).isoformat()
        for year in (years.start, years.stop)
    )
    terms = mandate(valid_from=start, valid_until=end, **fields).terms
    return [format_time(ms)[:16] for ms in due_times_ms(terms, next_due_ms(terms, 0))]


@pytest.mark.parametrize(
    ("timezone", "time", "years"),
    [
        (AMSTERDAM, "02:30", range(2027, 2033)),  # Skipped in March, and repeated in October.
        ("America/New_York", "01:30", range(2027, 2033)),
        ("America/Santiago", "00:00", range(2027, 2033)),  # Midnight is skipped.
        ("America/Nuuk", "23:30", range(2027, 2033)),  # The gap ends on the next day.
        ("Australia/Lord_Howe", "02:15", range(2027, 2033)),  # The clocks move by half an hour.
        ("Pacific/Kiritimati", "00:00", range(2099, 2102)),  # 2100 is no leap year.
    ],
)
def test_every_monthly_form_is_due_once_a_month_when_the_calendar_says(timezone, time, years):
    for form in EVERY_FORM:
        due = due_in(years, monthly(form, time, timezone))

        assert due == meant(form, time, timezone, years), form


@pytest.mark.parametrize("form", [29, 30, 31, "last sunday"])
def test_the_ledger_opens_those_runs_across_rebuilds_and_amendments(form):
    ledger, fields = Ledger.ready("2027-01-01T00:00:00Z"), monthly(form, "02:30", AMSTERDAM)
    for year in (2027, 2028, 2029):
        ledger.do(mandate(per_run=str(year), **fields))
        ledger.advance_to(f"{year + 1}-01-01T00:00:00Z")
        ledger.rebuild()

    assert due_times(ledger) == meant(form, "02:30", AMSTERDAM, range(2027, 2030))


def test_day_31_runs_on_the_last_day_of_a_shorter_month():
    ledger = Ledger.ready("2027-01-01T00:00:00Z")
    ledger.do(mandate(**monthly(31)))
    ledger.advance(125 * DAY)

    assert due_times(ledger) == [
        f"2027-{day}T09:00" for day in ("01-31", "02-28", "03-31", "04-30")
    ]


def test_every_form_reads_back_as_it_was_written():
    for form in EVERY_FORM:
        fields = MandateTermsDocument.fields_of(mandate(**monthly(form)).terms)

        assert MandateTermsDocument(**fields).model_dump()["schedule"] == monthly(form)["schedule"]


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        ("05", b'{"minute_of_day":540,"nth":5,"timezone":"UTC","type":"monthly"}'),
        ("last day", b'{"minute_of_day":540,"nth":0,"timezone":"UTC","type":"monthly"}'),
        (
            " First  SUNDAY",
            b'{"minute_of_day":540,"nth":1,"timezone":"UTC","type":"monthly","weekday":0}',
        ),
    ],
)
def test_what_the_journal_holds_never_changes(form, stored):
    assert canonical(mandate(**monthly(form, "9:00")).terms.trigger) == stored


@pytest.mark.parametrize(
    ("schedule", "field", "advice"),
    [
        *(
            (monthly(form)["schedule"], "monthly", "from 1 to 31")
            for form in (0, 32, -1, True, 1.0, None, "", "monday", "fifth monday", ["1"])
        ),
        (monthly(1, "24:00")["schedule"], "time", "before 24:00"),
        (monthly(1, "9am")["schedule"], "time", "09:00"),
        ({"monthly": 1, "timezone": "UTC"}, "time", "is required"),
        ({"monthly": 1, "time": "09:00"}, "timezone", "is required"),
        ({"montly": 1, "time": "09:00", "timezone": "UTC"}, "montly", "did you mean 'monthly'"),
        ({"montly": 1, "timezone": "UTC"}, "montly", "did you mean 'monthly'"),
        ({"crn": "0 9 1 * *", "timezone": "UTC"}, "crn", "did you mean 'cron'"),
        ({"monthly": 1, "cron": "0 9 1 * *"}, "monthly", "not both"),
        ({"timezone": "UTC"}, "cron", "or else monthly"),
    ],
)
def test_a_wrong_schedule_names_its_field_and_the_fix(schedule, field, advice):
    with pytest.raises(ValidationError) as raised:
        mandate(schedule=schedule)

    [error] = map(field_error, raised.value.errors())
    assert (error.field, advice in error.detail) == (f"schedule.{field}", True), error


def test_an_unknown_zone_is_refused():
    reply = Ledger.ready().send(mandate(**monthly(1, timezone="Amsterdam")))

    assert reply.refused.field == "schedule.timezone"


def warned(fields):
    return [each.model_dump() for each in warnings_of(mandate(**fields).terms.trigger)]


@pytest.mark.parametrize(
    ("expression", "code", "instead"),
    [
        *((f"0 9 {day} * *", "skips_months", monthly(day)) for day in (29, 30, 31)),
        ("0 30 7 31 * *", "skips_months", monthly(31, "07:30")),
        ("0 9 15,30 * *", "skips_months", cron("0 9 15,L * *")),
        ("0 9 29-31 * *", "skips_months", cron("0 9 L * *")),
        ("0 9,17 31 * *", "skips_months", cron("0 9,17 L * *")),
        ("0 9 31 3,6,9,12 *", "skips_months", cron("0 9 L 3,6,9,12 *")),
        ("0 9 29 feb *", "skips_months", cron("0 9 L FEB *")),
        ("0 9 * * fri#5", "skips_months", monthly("last friday")),
        ("0 9 * * 1#1,1#5", "skips_months", None),
        ("0 9 1-7 * 1", "either_day", monthly("first monday")),
        ("0 9 1 * MON", "either_day", monthly("first monday")),
        ("0 9 15-21 * 7", "either_day", monthly("third sunday")),
        ("0 9 L * 5", "either_day", monthly("last friday")),
        ("0 9 8-14 1,7 2", "either_day", cron("0 9 * 1,7 2#2")),
        ("0 9 25-31 6 5", "either_day", cron("0 9 * 6 5L")),
        *((f"0 9 {days}", "either_day", None) for days in ("13 * 5", "1 * 1-5", "1 * 1#2")),
        ("0 9 31 * 1", "either_day", None),
    ],
)
def test_a_surprising_cron_is_pointed_out_with_a_form_that_is_not(expression, code, instead):
    [warning] = warned(cron(expression))

    assert (warning["code"], warning["instead"]) == (code, instead and instead["schedule"])
    if instead:
        Ledger.ready().do(mandate(**instead))
        assert warned(instead) == []


@pytest.mark.parametrize(
    "days",
    [
        *("* * *", "28 * *", "L * *", "LW * *", "*/2 * *", "1-31 * *", "25-31 * *", "30,L * *"),
        *("28,29,30,31 * *", "31 1,7 *", "30 3-12 *", "* * 1-5", "* * 1#4", "* * 5L", "*/2 * 1"),
    ],
)
def test_a_cron_that_means_what_it_says_gets_no_warning(days):
    assert warned(cron(f"0 9 {days}")) == []


def test_a_single_day_is_pointed_out_exactly_when_a_month_goes_without_a_run():
    for day in range(1, 32):
        fields = cron(f"0 9 {day} * *")

        assert bool(warned(fields)) == (len(due_in(range(2027, 2031), fields)) < 48), day


def test_a_released_cron_mandate_still_skips_months_and_fires_on_either_day():
    """Both the journal and the dates come from a release that had no `monthly`."""
    assert replayed("--file", RELEASED, "--redecide")["findings"] == []
    ledger = Ledger("2027-02-01T00:00:00Z")
    ledger.lines = RELEASED.read_bytes().splitlines()
    ledger.rebuild()
    ledger.advance_to("2027-04-02T00:00:00Z")

    def dates(name):
        return [format_time(run.due_at_ms)[5:13] for run in runs(ledger) if run.mandate == name]

    assert dates("rent") == ["01-31T08", "03-31T07"]
    assert dates("either") == [
        *(f"{month}-{day:02}T08" for month in ("02", "03") for day in (1, 8, 15, 22)),
        *("03-29T07", "04-01T07"),
    ]
