"""Amounts, times and periods as a person reads them, on a page or in an email."""

from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Final

from babel.dates import format_date, format_datetime
from babel.units import format_unit

from paylatch_schemas.money import format_amount
from paylatch_schemas.times import zone_named

_MOST_ISO_DECIMALS: Final = 4
_WHEN: Final = {"en": "d MMM y, HH:mm", "zh-Hans": "y年M月d日 HH:mm"}
_DAY: Final = {"en": "EEE d MMM y", "zh-Hans": "y年M月d日 EEE"}
_UNITS_S: Final = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


def locale_of(language: str) -> str:
    return language.replace("-", "_")


def money(amount: int | str, currency: str) -> str:
    """Minor units, or the API's decimal string. Of a token's six decimals, idle zeros go."""
    text = format_amount(amount, currency) if isinstance(amount, int) else amount
    whole, point, fraction = text.partition(".")
    if len(fraction) > _MOST_ISO_DECIMALS:
        fraction = fraction.rstrip("0").ljust(2, "0")
    sign = "-" if whole.startswith("-") else ""
    return f"{sign}{abs(int(whole)):,}{point}{fraction} {currency}"


def when(at_ms: int, language: str, timezone: str) -> str:
    local = datetime.fromtimestamp(at_ms // 1000, UTC)
    with suppress(OverflowError):  # The end of the year 9999 stays in UTC.
        local = local.astimezone(zone_named(timezone))
    return format_datetime(local, _WHEN[language], locale=locale_of(language))


def day(text: str, language: str) -> str:
    return format_date(date.fromisoformat(text), _DAY[language], locale=locale_of(language))


def period(seconds: int, language: str) -> str:
    """Never rounded: 5400 is "1 hour 30 minutes"."""
    parts: list[str] = []
    for unit, unit_s in _UNITS_S.items():
        count, seconds = divmod(seconds, unit_s)
        if count or (unit_s == 1 and not parts):
            parts.append(format_unit(count, f"duration-{unit}", locale=locale_of(language)))
    return " ".join(parts)
