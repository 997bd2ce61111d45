"""A mandate's schedule as an owner writes it: a cron expression, or one day of every month."""

from typing import Annotated, Final, Self

from pydantic import AfterValidator, BeforeValidator, Field

from paylatch_schemas.documents.fields import Document, Line, suggest, wrong_field
from paylatch_schemas.mandates import LAST, Monthly, Schedule
from paylatch_schemas.times import format_minute, parse_minute

_WEEKDAYS: Final = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")

# There is no fifth, since most months have none.
_ORDINALS: Final = {"first": 1, "second": 2, "third": 3, "fourth": 4, "last": LAST}

# Each way to name a day, with its `nth` and `weekday`.
_DAYS: Final[dict[int | str, tuple[int, int | None]]] = {
    **{day: (day, None) for day in range(1, 32)},
    "last day": (LAST, None),
    **{
        f"{ordinal} {name}": (nth, weekday)
        for ordinal, nth in _ORDINALS.items()
        for weekday, name in enumerate(_WEEKDAYS)
    },
}
_NAMES: Final = {day: name for name, day in _DAYS.items()}


def _day_of_month(value: object) -> int | str:
    if type(value) in (int, str):
        words = " ".join(str(value).lower().split()).lstrip("0")
        for name in _DAYS:
            if words == str(name):
                return name
    raise ValueError(
        'write a day from 1 to 31, "last day", or first, second, third, fourth or last '
        'with a weekday, as in "first monday"'
    )


def _time_of_day(text: str) -> str:
    if (minute := parse_minute(text)) == 24 * 60:
        raise ValueError("must be before 24:00; a day starts at 00:00")
    return format_minute(minute)


class CronDocument(Document):
    cron: Line = Field(description="Minute, hour, day, month, weekday. Day `L` is a month's last.")
    timezone: Line

    def to_trigger(self) -> Schedule:
        return Schedule(self.cron, self.timezone)


class MonthlyDocument(Document):
    monthly: Annotated[int | str, BeforeValidator(_day_of_month)] = Field(
        description="A day from 1 to 31, or its name. A month that is too short uses its last day.",
        examples=[31, "last day", "first monday", "last friday"],
    )
    time: Annotated[str, AfterValidator(_time_of_day)] = Field(examples=["09:00"])
    timezone: Line

    @classmethod
    def of(cls, trigger: Monthly) -> Self:
        return cls(
            monthly=_NAMES[trigger.nth, trigger.weekday],
            time=format_minute(trigger.minute_of_day),
            timezone=trigger.timezone,
        )

    def to_trigger(self) -> Monthly:
        nth, weekday = _DAYS[self.monthly]
        return Monthly(nth, parse_minute(self.time), self.timezone, weekday)


def _in_its_form(value: object) -> object:
    """Chooses the form first, so that an error is about that form alone."""
    if isinstance(value, CronDocument | MonthlyDocument):
        return value
    if not isinstance(value, dict):
        return CronDocument.model_validate(value)  # It says what is wrong.
    if "cron" in value and "monthly" in value:
        raise wrong_field("monthly", "give cron or monthly, not both")
    if "cron" in value:
        return CronDocument.model_validate(value)
    if "monthly" in value:
        return MonthlyDocument.model_validate(value)
    for name in value:
        if name not in MonthlyDocument.field_names():
            field = str(name)[:128]
            raise wrong_field(field, f"unknown field; {suggest(field, ('cron', 'monthly'))}")
    raise wrong_field("cron", "is required, or else monthly and time")


ScheduleDocument = Annotated[CronDocument | MonthlyDocument, BeforeValidator(_in_its_form)]
