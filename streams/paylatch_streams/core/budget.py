"""Calendar windows, and what has been spent or reserved in them."""

from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from paylatch_schemas.times import to_datetime, to_ms
from paylatch_streams.core.tables import Row


@cache
def timezones() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text().split())


@cache
def _zone(timezone: str) -> ZoneInfo:
    # From the package, not the host, so that every ledger draws midnight in the same place.
    with files("tzdata").joinpath(f"zoneinfo/{timezone}").open("rb") as source:
        return ZoneInfo.from_file(source, key=timezone)


def local_time(timezone: str, at_ms: int) -> datetime:
    return to_datetime(at_ms).astimezone(_zone(timezone))


@lru_cache(maxsize=256)
def day_at(timezone: str, at_ms: int) -> str:
    """The local date as YYYY-MM-DD. Such names sort in order of time."""
    return local_time(timezone, at_ms).date().isoformat()


def month_of(day: str) -> str:
    return day[:7]


def _start_ms(timezone: str, day: date) -> int:
    return to_ms(datetime.combine(day, time(), _zone(timezone)))


def day_ends_ms(timezone: str, day: str) -> int:
    return _start_ms(timezone, date.fromisoformat(day) + timedelta(days=1))


def month_ends_ms(timezone: str, day: str) -> int:
    in_next_month = date.fromisoformat(day).replace(day=1) + timedelta(days=31)
    return _start_ms(timezone, in_next_month.replace(day=1))


class Window(Row):
    """The total booked in the latest window. Time never goes back, so no earlier one matters."""

    name: str = ""
    booked_minor: int = 0

    def booked_in(self, name: str) -> int:
        return self.booked_minor if name <= self.name else 0

    def book(self, name: str, amount_minor: int) -> None:
        self.booked_minor = self.booked_in(name) + amount_minor
        self.name = max(self.name, name)

    def release(self, name: str, amount_minor: int) -> None:
        if name == self.name:
            self.booked_minor -= amount_minor


class Spend(Row):
    """Totals in one currency. A reservation counts against whichever window is current."""

    day: Window
    month: Window
    reserved_minor: int = 0
    settled_count: int = 0
    settled_mean_minor: int = 0
    open_count: int = 0  # Kept for an agent, and not for the whole account.
    lost_by_day: dict[str, int] | None = None  # See `lost_payments.py`. Added when it is read.

    @classmethod
    def nothing(cls) -> "Spend":
        return cls(Window(), Window())
