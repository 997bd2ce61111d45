"""A mandate's schedule and its next runs, in words."""

import re
import shlex
from datetime import UTC, datetime
from typing import Final

from babel.dates import format_datetime, get_day_names
from cronsim import CronSim

from paylatch_schemas.documents.schedule import CronDocument, MonthlyDocument
from paylatch_schemas.mandates import LAST
from paylatch_services.console.language import N_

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
        return _cron_in_words(schedule.cron)
    monthly, time = schedule.to_trigger(), {"time": schedule.time}
    if monthly.weekday is not None:
        from_monday = get_day_names(locale=language.replace("-", "_"))
        return _ON_WEEKDAY[monthly.nth], time | {"weekday": from_monday[(monthly.weekday - 1) % 7]}
    if monthly.nth == LAST:
        return N_("On the last day of every month at %(time)s"), time
    values = time | {"day": str(monthly.nth)}
    if monthly.nth > _IN_EVERY_MONTH:
        return N_("On day %(day)s of every month, or its last day, at %(time)s"), values
    return _ON_DAY, values


def _cron_in_words(cron: str) -> Words:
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
    return CronSim(cron, datetime.now(UTC)).explain(), {}


def as_options(schedule: CronDocument | MonthlyDocument) -> str:
    """As `paylatch mandate set` takes it."""
    fields = schedule.model_dump().items()
    return " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in fields)


def run_in_words(due_at: str, language: str) -> str:
    """On the schedule's own clock, which the time's offset gives."""
    local = datetime.fromisoformat(due_at).replace(tzinfo=None)
    pattern = _RUN_TIME[language] + (":ss" if local.second else "")
    return format_datetime(local, pattern, locale=language.replace("-", "_"))
