"""A schedule chosen without knowing cron, and back. Any other cron is kept as it was written."""

import re
from typing import Final

from starlette.datastructures import ImmutableMultiDict

from paylatch_schemas.documents.schedule import CronDocument, MonthlyDocument
from paylatch_schemas.times import parse_minute
from paylatch_services.console.language import N_
from paylatch_streams.core.refusals import invalid

Form = ImmutableMultiDict[str, str]

INTERVALS: Final = {
    "*/15 * * * *": N_("Every 15 minutes"),
    "*/30 * * * *": N_("Every half hour"),
    "0 * * * *": N_("Every hour"),
    "0 */2 * * *": N_("Every two hours"),
    "0 */6 * * *": N_("Every six hours, from midnight"),
}

_WORKING_DAYS: Final = ["1", "2", "3", "4", "5"]
_AT_A_TIME: Final = re.compile(r"(\d+) (\d+) (\S+) (\S+) (\S+)", re.ASCII)
_WEEKDAYS: Final = re.compile(r"1-5|[0-6](,[0-6])*")
_MONTHS: Final = re.compile(r"([1-9]|1[0-2])(,([1-9]|1[0-2]))*")
_DAY_OF_ANY_MONTH: Final = re.compile(r"[1-9]|1[0-9]|2[0-8]|L")


def schedule_in(form: Form) -> dict[str, str]:
    """As the API takes it, but for its time zone."""
    kind = form.get("trigger", "")
    if kind in ("cron", "interval"):
        return {"cron": form.get(kind, "").strip()}
    time = form.get("time", "").strip()
    try:
        hour, minute = divmod(parse_minute(time), 60)
    except ValueError:
        hour = minute = 24
    if hour == 24:
        raise invalid("time", N_("Choose a time of day, such as 09:00."))
    if kind == "monthly":
        return {"monthly": form.get("monthly", ""), "time": time}
    dates = "* * *"
    if kind == "weekly":
        days = _ticked(form, "weekdays")
        dates = f"* * {'1-5' if days == _WORKING_DAYS else ','.join(days)}"
    elif kind == "yearly":
        dates = f"{form.get('day', '')} {','.join(_ticked(form, 'months'))} *"
    return {"cron": f"{minute} {hour} {dates}"}


def _ticked(form: Form, name: str) -> list[str]:
    if not (ticked := sorted(set(form.getlist(name)), key=lambda each: (len(each), each))):
        raise invalid(name, N_("Tick at least one."))
    return ticked


def choices_of(schedule: CronDocument | MonthlyDocument) -> list[tuple[str, str]]:
    """The inputs that give exactly this schedule again."""
    if isinstance(schedule, MonthlyDocument):
        return [("trigger", "monthly"), ("monthly", str(schedule.monthly)), ("time", schedule.time)]
    choices = _plain_choices(schedule.cron)
    if choices and schedule_in(Form(choices)) == {"cron": schedule.cron}:
        return choices
    return [("trigger", "cron"), ("cron", schedule.cron)]


def _plain_choices(cron: str) -> list[tuple[str, str]]:
    if cron in INTERVALS:
        return [("trigger", "interval"), ("interval", cron)]
    if (fields := _AT_A_TIME.fullmatch(cron)) is None:
        return []
    minute, hour, day, months, weekdays = fields.groups()
    time = ("time", f"{int(hour):02}:{int(minute):02}")
    if day == months == weekdays == "*":
        return [("trigger", "daily"), time]
    if day == months == "*" and _WEEKDAYS.fullmatch(weekdays):
        days = _WORKING_DAYS if weekdays == "1-5" else weekdays.split(",")
        return [("trigger", "weekly"), time, *(("weekdays", each) for each in days)]
    if weekdays == "*" and _DAY_OF_ANY_MONTH.fullmatch(day) and _MONTHS.fullmatch(months):
        ticked = (("months", each) for each in months.split(","))
        return [("trigger", "yearly"), time, ("day", day), *ticked]
    return []
