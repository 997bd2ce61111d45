"""When a policy's `hours` are open, in the account's time zone."""

from datetime import datetime, time, timedelta
from typing import Final

from paylatch_schemas.policy import Hours
from paylatch_schemas.times import to_ms
from paylatch_streams.core.budgets.windows import local_time

_MOST_DAYS_CLOSED: Final = 4


def minute_at(timezone: str, at_ms: int) -> int:
    local = local_time(timezone, at_ms)
    return local.hour * 60 + local.minute


def is_open_at(hours: Hours | None, timezone: str, at_ms: int) -> bool:
    if hours is None:
        return True
    minute = minute_at(timezone, at_ms)
    has_begun, has_not_ended = minute >= hours.from_minute, minute < hours.to_minute
    spans_midnight = hours.from_minute > hours.to_minute
    return (has_begun or has_not_ended) if spans_midnight else (has_begun and has_not_ended)


def next_open_ms(hours: Hours | None, timezone: str, at_ms: int) -> int:
    """This very time if they are open, and else when they next are."""
    if hours is None or is_open_at(hours, timezone, at_ms):
        return at_ms
    local = local_time(timezone, at_ms)
    start = datetime.combine(local.date(), time(), local.tzinfo)
    start += timedelta(minutes=hours.from_minute)
    # When the clocks change, a start can come twice, or never.
    starts = (
        to_ms((start + timedelta(days=days)).replace(fold=fold))
        for days in range(_MOST_DAYS_CLOSED)
        for fold in (0, 1)
    )
    opening = (ms for ms in starts if ms > at_ms and is_open_at(hours, timezone, ms))
    return next(opening, at_ms + _MOST_DAYS_CLOSED * 86_400_000)
