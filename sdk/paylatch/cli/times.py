"""Times as people type and read them. A local time is the account's, never this machine's."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Final

import typer

from paylatch_schemas.times import format_time, parse_time, to_datetime, to_ms, zone_named

Timezone = Annotated[
    str | None,
    typer.Option(
        metavar="ZONE",
        envvar="PAYLATCH_TIMEZONE",
        help="That of a bare date or a local time, such as Europe/Amsterdam. "
        "Default: the account's.",
    ),
]

_TYPED: Final = re.compile(
    r"\d{4}-\d\d-\d\d(?P<clock>[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)


def read_time(
    text: str, timezone: str | None, option: str, otherwise: Callable[[], str | None] = lambda: None
) -> datetime:
    """A bare date is the start of that day. `otherwise` is asked only if a zone is missing."""
    try:
        moment = _read(text, timezone, otherwise)
        parse_time(as_sent(moment))
    except (ValueError, OverflowError) as error:
        raise typer.BadParameter(str(error), param_hint=option) from None
    return moment


def _read(text: str, timezone: str | None, otherwise: Callable[[], str | None]) -> datetime:
    if (typed := _TYPED.fullmatch(text.upper())) is None:
        raise ValueError(
            f"write 2027-01-29, 2027-01-29T09:00 or 2027-01-29T09:00:00+01:00, not {text!r}"
        )
    if (moment := datetime.fromisoformat(typed[0])).tzinfo is not None:
        return moment
    if timezone is None and (timezone := otherwise()) is None:
        raise ValueError(f"{text} has no zone; add --timezone, such as Europe/Amsterdam or UTC")
    try:
        zone = zone_named(timezone)
    except LookupError:
        raise ValueError(f"{timezone!r} is not a time zone such as Europe/Amsterdam") from None
    early, late = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if typed["clock"] and early.utcoffset() != late.utcoffset():
        raise ValueError(
            f"the clocks change in {timezone}, so {text} comes twice or never; "
            f"add its offset, as in {early.isoformat()}"
        )
    return early.astimezone(UTC).astimezone(zone)


def as_sent(moment: datetime) -> str:
    return format_time(to_ms(moment))


def in_words(moment: datetime) -> str:
    clock = f"{moment:%H:%M:%S}".removesuffix(":00")
    return f"{moment:%A} {moment.day} {moment:%B %Y}, {clock} {moment.tzinfo}"


def echo(moment: datetime) -> str:
    return f"{in_words(moment)} ({as_sent(moment)})"


def with_local(time: str | None) -> str | None:
    """The gateway's time is in UTC, where it may be another day than for the reader."""
    if time is None:
        return None
    return f"{time} ({in_words(to_datetime(parse_time(time)).astimezone())})"
