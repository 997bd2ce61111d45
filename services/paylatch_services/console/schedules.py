"""A mandate's schedule and its next runs, in words."""

import re
from datetime import UTC, datetime
from typing import Final

from babel.dates import format_datetime, get_day_names, get_month_names
from babel.lists import format_list
from cronsim import CronSim

from paylatch_schemas.documents.schedule import CronDocument, MonthlyDocument
from paylatch_schemas.mandates import LAST
from paylatch_schemas.times import parse_time
from paylatch_services.console.formats import locale_of
from paylatch_services.console.language import N_
from paylatch_services.console.schedule_form import INTERVALS, Form, choices_of
from paylatch_services.operations.mandates import MandateView
from paylatch_streams.core.budgets.windows import local_time

_FIXED_TIME: Final = re.compile(r"(\d+) (\d+) (\*|\d+) \* (\*|1-5)")
_IN_EVERY_MONTH: Final = 28
_RUN_TIME: Final = {"en": "EEE d MMM y, HH:mm", "zh-Hans": "y年M月d日 EEE HH:mm"}
_ON_DAY: Final = N_("On day %(day)s of every month at %(time)s")
_ON_WEEKDAY: Final = {
    1: N_("On the first %(weekday)s of every month at %(time)s"),
    2: N_("On the second %(weekday)s of every month at %(time)s"),
    3: N_("On the third %(weekday)s of every month at %(time)s"),
    4: N_("On the fourth %(weekday)s of every month at %(time)s"),
    LAST: N_("On the last %(weekday)s of every month at %(time)s"),
}

Words = tuple[str, dict[str, str]]


def schedule_in_words(schedule: CronDocument | MonthlyDocument, language: str) -> Words:
    """A message and its values. Only the usual schedules are translated, and have values."""
    if isinstance(schedule, CronDocument):
        return _cron_in_words(schedule, language)
    monthly, time = schedule.to_trigger(), {"time": schedule.time}
    if monthly.weekday is not None:
        weekday = weekday_names(language)[str(monthly.weekday)]
        return _ON_WEEKDAY[monthly.nth], time | {"weekday": weekday}
    if monthly.nth == LAST:
        return N_("On the last day of every month at %(time)s"), time
    values = time | {"day": str(monthly.nth)}
    if monthly.nth > _IN_EVERY_MONTH:
        return N_("On day %(day)s of every month, or its last day, at %(time)s"), values
    return _ON_DAY, values


def _cron_in_words(schedule: CronDocument, language: str) -> Words:
    if (cron := schedule.cron) in INTERVALS:
        return INTERVALS[cron], {"cron": cron}
    if fixed := _FIXED_TIME.fullmatch(cron):
        minute, hour, day, weekday = fixed.groups()
        values = {"time": f"{int(hour):02}:{int(minute):02}", "day": day}
        if day == weekday == "*":
            return N_("Every day at %(time)s"), values
        if day == "*":
            return N_("Monday to Friday at %(time)s"), values
        if weekday == "*" and int(day) > _IN_EVERY_MONTH:
            return N_("On day %(day)s of each month that has one, at %(time)s"), values
        if weekday == "*":
            return _ON_DAY, values
    chosen = Form(choices_of(schedule))

    def listed(name: str, names: dict[str, str]) -> dict[str, str]:
        ticked = [words for number, words in names.items() if number in chosen.getlist(name)]
        return {name: format_list(ticked, locale=locale_of(language)), "time": chosen["time"]}

    if chosen["trigger"] == "weekly":
        return N_("Every %(weekdays)s at %(time)s"), listed("weekdays", weekday_names(language))
    if chosen["trigger"] == "yearly":
        values = listed("months", month_names(language)) | {"day": chosen["day"]}
        if chosen["day"] == "L":
            return N_("On the last day of %(months)s at %(time)s"), values
        return N_("On day %(day)s of %(months)s at %(time)s"), values
    return CronSim(cron, datetime.now(UTC)).explain(), {}


def weekday_names(language: str) -> dict[str, str]:
    """From Monday, by their numbers in cron."""
    names = get_day_names(locale=locale_of(language))
    return {str((day + 1) % 7): names[day] for day in range(7)}


def month_names(language: str) -> dict[str, str]:
    names = get_month_names(locale=locale_of(language))
    return {str(month): names[month] for month in range(1, 13)}


def coming(mandate: MandateView) -> list[tuple[int, bool]]:
    """The times of its next runs and of those that are skipped, and which each is."""
    runs = mandate.next_runs or ([mandate.next_run_at] if mandate.next_run_at else [])
    return sorted(
        [(parse_time(each), False) for each in runs]
        + [(parse_time(each), True) for each in mandate.skipped_runs]
    )


def run_in_words(due_ms: int, timezone: str, language: str) -> str:
    local = local_time(timezone, due_ms).replace(tzinfo=None)
    pattern = _RUN_TIME[language] + (":ss" if local.second else "")
    return format_datetime(local, pattern, locale=locale_of(language))
