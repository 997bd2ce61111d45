"""Points out a cron expression that seldom means what its writer meant."""

import re
from datetime import UTC, datetime
from typing import Final, Literal

from cronsim import CronSim
from pydantic import BaseModel, Field

from paylatch_schemas.documents.schedule import CronDocument, MonthlyDocument
from paylatch_schemas.mandates import LAST, Monthly, Schedule, Trigger

WarningCode = Literal["skips_months", "either_day"]

_DETAILS: Final[dict[WarningCode, str]] = {
    "skips_months": "This schedule names a day that some months lack, and skips it in those.",
    "either_day": "This schedule names both a day of the month and a weekday, so it runs "
    "whenever either one matches, not only when both do. Write * for one of them.",
}

_FEWEST_DAYS: Final = {2: 28, 4: 30, 6: 30, 9: 30, 11: 30}  # Of each month that lacks a 31st.

# What people write in the day field, beside one weekday, when they mean the nth such weekday.
_NTH_MEANT: Final = {
    **dict.fromkeys(("1", "1-7"), 1),
    "8-14": 2,
    "15-21": 3,
    "22-28": 4,
    **dict.fromkeys(("L", "24-31", "25-31"), LAST),
}


class ScheduleWarning(BaseModel):
    code: WarningCode
    detail: str
    instead: CronDocument | MonthlyDocument | None = Field(
        description="The `schedule` that was probably meant, if one can tell."
    )


class _Cron:
    """An expression's fields as they were written, and the values that they stand for."""

    def __init__(self, schedule: Schedule) -> None:
        self.timezone = schedule.timezone
        *self.clock, self.day, self.month, self.weekday = schedule.cron.upper().split()
        self.values = CronSim(schedule.cron, datetime.fromtimestamp(0, UTC))
        self.shortest_month = min(_FEWEST_DAYS.get(month, 31) for month in self.values.months)

    def with_days(self, day: str, weekday: str) -> CronDocument:
        cron = " ".join((*self.clock, day, self.month, weekday))
        # Not validated: advice that is a little too long must not make its mandate unreadable.
        return CronDocument.model_construct(cron=cron, timezone=self.timezone)

    def as_monthly(self, nth: int, weekday: int | None = None) -> MonthlyDocument | None:
        """None unless it runs in every month, at one time of day, on the minute."""
        values = self.values
        hours, minutes = values.hours, values.minutes
        if (values.seconds, len(minutes), len(hours), len(values.months)) != ({0}, 1, 1, 12):
            return None
        minute_of_day = min(hours) * 60 + min(minutes)
        return MonthlyDocument.of(Monthly(nth, minute_of_day, self.timezone, weekday))

    def on_nth_weekday(self, nth: int, weekday: int) -> CronDocument | MonthlyDocument:
        field = f"{weekday}L" if nth == LAST else f"{weekday}#{nth}"
        return self.as_monthly(nth, weekday) or self.with_days("*", field)


def warnings_of(trigger: Trigger) -> list[ScheduleWarning]:
    if not isinstance(trigger, Schedule):
        return []
    cron = _Cron(trigger)
    warning = _either_day(cron) or _late_day(cron) or _fifth_weekday(cron)
    return [warning] if warning else []


def _warning(code: WarningCode, instead: CronDocument | MonthlyDocument | None) -> ScheduleWarning:
    return ScheduleWarning(code=code, detail=_DETAILS[code], instead=instead)


def _either_day(cron: _Cron) -> ScheduleWarning | None:
    if cron.values.day_and:
        return None
    nth, (weekday, *others) = _NTH_MEANT.get(cron.day), cron.values.weekdays
    if nth is None or others or not isinstance(weekday, int):
        return _warning("either_day", None)
    return _warning("either_day", cron.on_nth_weekday(nth, weekday % 7))


def _late_day(cron: _Cron) -> ScheduleWarning | None:
    """Days that only end a longer stretch, as in `25-31`, or that `L` backs up, are no surprise."""
    days, terms = cron.values.days, cron.day.split(",")
    late = [
        term
        for term in terms
        if (first := re.match(r"\d+", term)) and int(first[0]) > cron.shortest_month
    ]
    if not late or "L" in cron.day or {cron.shortest_month, cron.shortest_month + 1} <= days:
        return None
    monthly = cron.as_monthly(min(days)) if len(days) == 1 and cron.weekday == "*" else None
    kept = [term for term in terms if term not in late]
    return _warning("skips_months", monthly or cron.with_days(",".join((*kept, "L")), cron.weekday))


def _fifth_weekday(cron: _Cron) -> ScheduleWarning | None:
    weekdays = cron.values.weekdays
    fifths = [each[0] % 7 for each in weekdays if isinstance(each, tuple) and each[1] == 5]
    if not fifths:
        return None
    is_alone = len(weekdays) == 1 and cron.day == "*"
    return _warning("skips_months", cron.on_nth_weekday(LAST, fifths[0]) if is_alone else None)
