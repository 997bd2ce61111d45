"""When a trigger fires."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Final

from paylatch_schemas.mandates import (
    LAST,
    Condition,
    MandateTerms,
    Monthly,
    Once,
    Schedule,
    Trigger,
)
from paylatch_schemas.times import timezones, to_ms
from paylatch_streams.core.budgets.windows import local_time
from paylatch_streams.core.refusals import invalid

_DECIMAL: Final = re.compile(r"\s*[+-]?[0-9]+(\.[0-9]+)?\s*")

# The calendar cannot be searched right up to its own end.
_LAST_SEARCHED_MS: Final = 250_000_000_000_000


def check_trigger(trigger: Trigger, now_ms: int) -> None:
    if isinstance(trigger, Condition) and holds(trigger, trigger.value) is None:
        raise invalid("when.value", f"`{trigger.op}` compares decimals; write one such as 49.90")
    if isinstance(trigger, Schedule | Monthly) and trigger.timezone not in timezones():
        raise invalid("schedule.timezone", "use a known zone, such as Europe/Amsterdam")
    if isinstance(trigger, Monthly) and trigger.weekday is not None and trigger.nth > 4:
        raise invalid("schedule.monthly", "not every month has that weekday; use the last")
    if isinstance(trigger, Schedule):
        from cronsim import CronSimError

        try:
            next(_scheduled(trigger, now_ms))
        except (CronSimError, ValueError, StopIteration) as error:
            cause = str(error) or "It never fires"
            advice = "write minute, hour, day, month and weekday, as in `0 10 * * *`"
            raise invalid("schedule.cron", f"{cause}; {advice}") from None


def _as_cron(trigger: Schedule | Monthly) -> list[Schedule]:
    """It is due whenever one of these is. No single expression says "the 30th, or the last"."""
    if isinstance(trigger, Schedule):
        return [trigger]
    nth, weekday = trigger.nth, trigger.weekday
    if weekday is not None:
        dates = [f"* * {weekday}L" if nth == LAST else f"* * {weekday}#{nth}"]
    elif nth in (LAST, 31):
        dates = ["L * *"]
    elif nth in (29, 30):
        dates = [f"{nth} * *", "L FEB *"]
    else:
        dates = [f"{nth} * *"]
    hour, minute = divmod(trigger.minute_of_day, 60)
    return [Schedule(f"{minute} {hour} {each}", trigger.timezone) for each in dates]


def _scheduled(schedule: Schedule, after_ms: int) -> Iterator[int]:
    """A time that daylight saving skips fires as the gap ends; one that it repeats fires once."""
    from cronsim import CronSim  # Here, since a replay on the base install needs no calendar.

    start = local_time(schedule.timezone, after_ms)
    moments: Iterator[datetime]
    if any(field.startswith("*") for field in schedule.cron.split()[-5:-3]):  # Minute and hour.
        moments = CronSim(schedule.cron, start)
    else:  # CronSim would do this itself, but only for expressions without seconds.
        readings = CronSim(schedule.cron, start.replace(tzinfo=None))
        moments = (_first_reached(reading, start.tzinfo) for reading in readings)
    for moment in moments:
        if (due_ms := to_ms(moment)) > after_ms:  # Not so from within a repeated hour.
            yield due_ms


def _first_reached(reading: datetime, zone: tzinfo | None) -> datetime:
    """When the zone's clocks first show this reading, or jump past it."""
    moment = reading.replace(tzinfo=zone, fold=0)
    while moment.astimezone(UTC).astimezone(zone) != moment:
        moment = moment.replace(second=0) + timedelta(minutes=1)
    return moment


def next_due_ms(terms: MandateTerms, after_ms: int) -> int | None:
    after_ms, due_ms = max(after_ms, terms.valid_from_ms - 1), None
    if isinstance(terms.trigger, Schedule | Monthly) and 0 <= after_ms < _LAST_SEARCHED_MS:
        firsts = (next(_scheduled(each, after_ms), None) for each in _as_cron(terms.trigger))
        due_ms = min((first for first in firsts if first is not None), default=None)
    elif isinstance(terms.trigger, Once) and terms.trigger.at_ms > after_ms:
        due_ms = terms.trigger.at_ms
    return due_ms if due_ms is not None and due_ms < terms.valid_until_ms else None


def due_times_ms(terms: MandateTerms, first_ms: int | None) -> Iterator[int]:
    """The time that is due next and each one after it, as the ledger will reach them."""
    due_ms = first_ms
    while due_ms is not None:
        yield due_ms
        due_ms = next_due_ms(terms, due_ms)


def is_due_at(terms: MandateTerms, time_ms: int) -> bool:
    return next_due_ms(terms, time_ms - 1) == time_ms


def holds(condition: Condition, value: str) -> bool | None:
    """None if the value cannot be compared, which neither fires the condition nor rearms it."""
    if condition.op == "eq":
        return value == condition.value
    if not (_DECIMAL.fullmatch(value) and _DECIMAL.fullmatch(condition.value)):
        return None
    if condition.op == "lte":
        return Decimal(value) <= Decimal(condition.value)
    return Decimal(value) >= Decimal(condition.value)
