"""When a policy's `hours` are open, in the account's time zone."""

from typing import Final

from paylatch_schemas.policy import Hours
from paylatch_streams.core.budgets.windows import local_time

_MINUTE_MS: Final = 60_000
_MINUTES_A_DAY: Final = 1440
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
    latest_ms = at_ms + _MOST_DAYS_CLOSED * _MINUTES_A_DAY * _MINUTE_MS
    while hours is not None and at_ms < latest_ms and not is_open_at(hours, timezone, at_ms):
        at_ms -= at_ms % _MINUTE_MS
        minutes = (hours.from_minute - minute_at(timezone, at_ms) - 1) % _MINUTES_A_DAY + 1
        # A change of the clocks can itself open the hours, so no step may pass over one.
        offset = local_time(timezone, at_ms).utcoffset()
        while (
            minutes > 1 and local_time(timezone, at_ms + minutes * _MINUTE_MS).utcoffset() != offset
        ):
            minutes //= 2
        at_ms += minutes * _MINUTE_MS
    return at_ms
