"""When an agent may pay, found by reading the account's clock minute by minute."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Final
from zoneinfo import ZoneInfo

from paylatch_schemas.policy import Hours

_MINUTE_MS: Final = 60_000
_MINUTES_A_DAY: Final = 1440


@dataclass(frozen=True, slots=True)
class OpeningHours:
    hours: Hours | None
    zone: ZoneInfo
    set_at_ms: int

    def are_open(self, at_ms: int) -> bool:
        return self.hours is None or _is_open(self.hours, self.zone, at_ms // _MINUTE_MS)

    def stay_open(self, from_ms: int, until_ms: int) -> bool:
        return all(map(self.are_open, (*range(from_ms, until_ms, _MINUTE_MS), until_ms)))

    def next_open_ms(self, at_ms: int) -> int:
        if self.hours is None:
            return at_ms
        return max(at_ms, _first_open(self.hours, self.zone, at_ms // _MINUTE_MS) * _MINUTE_MS)


def _is_open(hours: Hours, zone: ZoneInfo, minute: int) -> bool:
    clock = datetime.fromtimestamp(minute * 60, zone)
    since_opening = (clock.hour * 60 + clock.minute - hours.from_minute) % _MINUTES_A_DAY
    return since_opening < (hours.to_minute - hours.from_minute) % _MINUTES_A_DAY


@lru_cache(maxsize=1024)
def _first_open(hours: Hours, zone: ZoneInfo, minute: int) -> int:
    return next(each for each in count(minute) if _is_open(hours, zone, each))
