"""When a schedule is due, worked out from the manual and without the core's cron library."""

from bisect import bisect_right
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import product
from typing import Final
from zoneinfo import ZoneInfo

from paylatch_schemas.mandates import Schedule

_ONE_DAY: Final = timedelta(days=1)


def first_due_ms(schedule: Schedule, after_ms: int, before_ms: int) -> int | None:
    zone = ZoneInfo(schedule.timezone)
    day, last_day = (
        datetime.fromtimestamp(ms // 1000, zone).date() for ms in (after_ms, before_ms)
    )
    while day <= last_day:
        times = _due_on(schedule.cron, zone, day)
        if (index := bisect_right(times, after_ms)) < len(times):
            return times[index] if times[index] < before_ms else None
        day += _ONE_DAY
    return None


@cache
def _due_on(cron: str, zone: ZoneInfo, day: date) -> list[int]:
    """Knows the fields that owners here write: `*`, `*/N`, a number, and `L` for the day."""
    second, minute, hour, day_of_month, _, _ = f"0 {cron}".split()[-6:]
    is_last_day = (day + _ONE_DAY).day == 1
    if day_of_month not in ("*", str(day.day)) and not (day_of_month == "L" and is_last_day):
        return []
    follows_real_time = "*" in hour + minute
    due: set[int] = set()
    for clock in product(_values(hour, 24), _values(minute, 60), _values(second, 60)):
        wall = datetime.combine(day, time(*clock))
        if follows_real_time:
            due.update(_instants(wall, zone))
            continue
        while not (instants := _instants(wall, zone)):  # Skipped, so due as the gap ends.
            wall = wall.replace(second=0) + timedelta(minutes=1)
        due.add(min(instants))
    return sorted(due)


def _values(field: str, limit: int) -> range:
    if field.isdigit():
        return range(int(field), int(field) + 1)
    return range(0, limit, int(field.partition("/")[2] or 1))


def _instants(wall: datetime, zone: ZoneInfo) -> set[int]:
    """When the zone's clocks show this time: once, twice or never."""
    guesses = (int(wall.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    return {
        s * 1000 for s in guesses if datetime.fromtimestamp(s, zone).replace(tzinfo=None) == wall
    }
