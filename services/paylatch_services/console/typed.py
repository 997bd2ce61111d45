"""Amounts, numbers and times as people type them, turned into what the API's documents take.

Text that makes no sense is passed on as it is, so that the document names the mistake.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime
from typing import Final

from paylatch_schemas.times import format_time, parse_time, to_ms, zone_named
from paylatch_streams.core.budgets.windows import local_time

_LOCAL_TIME: Final = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d)?", re.ASCII)
_AMOUNT: Final = re.compile(
    r"(?P<whole>\d+|[1-9]\d{0,2}(?P<gap>[ ',.])\d{3}(?:(?P=gap)\d{3})*)"
    r"(?:(?P<point>[,.])(?P<fraction>\d+))?",
    re.ASCII,
)
# A thousand and a half in one country, and one and a half in the next.
_AMBIGUOUS: Final = re.compile(r"[1-9]\d{0,2},\d{3}", re.ASCII)


def _plain(text: str) -> str:
    """Without the full-width digits of a Chinese keyboard, or the spaces that group thousands."""
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'").strip()


def amount(text: str) -> str:
    """`150,00`, `1.500,00` and `1,500.00` all mean what they say."""
    found = _AMOUNT.fullmatch(plain := _plain(text))
    if not found or _AMBIGUOUS.fullmatch(plain) or (found["gap"] or "") == found["point"]:
        return plain
    whole = re.sub(r"\D", "", found["whole"])
    return f"{whole}.{found['fraction']}" if found["fraction"] else whole


def number(text: str) -> int | str:
    return int(plain) if re.fullmatch(r"[0-9]{1,18}", plain := _plain(text)) else text


def seconds(count: str, unit: str) -> int | str:
    match number(count), number(unit):
        case int(so_many), int(unit_s):
            return so_many * unit_s
    return count


def instant(text: str, timezone: str) -> str:
    """A time without an offset is in the account's zone."""
    if _LOCAL_TIME.fullmatch(plain := _plain(text)):
        with suppress(ValueError, OverflowError):
            local = datetime.fromisoformat(plain).replace(tzinfo=zone_named(timezone))
            return format_time(to_ms(local))
    return text


def time_text(time: str, timezone: str) -> str:
    """The local minute, unless that would lose seconds or name an hour that comes twice."""
    with suppress(OverflowError):
        text = f"{local_time(timezone, parse_time(time)):%Y-%m-%d %H:%M}"
        if instant(text, timezone) == time:
            return text
    return time
