"""A standing mandate as the journal holds it. The user's own words are its attachment."""

from typing import Annotated, Final, Literal

from msgspec import Meta

from paylatch_schemas.policy import Seconds
from paylatch_schemas.record import Amount, Count, Currency, Id, Instant, Label, Record

LAST: Final = 0  # In place of a number: the last of its month.


class Schedule(Record, frozen=True, tag_field="type", tag="schedule"):
    cron: Label
    timezone: Label


class Monthly(Record, frozen=True, tag_field="type", tag="monthly"):
    """The nth day of every month, or its last if it has fewer. With `weekday`, the nth of those."""

    nth: Annotated[int, Meta(ge=LAST, le=31)]
    minute_of_day: Annotated[int, Meta(ge=0, lt=24 * 60)]
    timezone: Label
    weekday: Annotated[int, Meta(ge=0, le=6)] | None = None  # From Sunday, as in cron.


class Once(Record, frozen=True, tag_field="type", tag="once"):
    at_ms: Instant


class Condition(Record, frozen=True, tag_field="type", tag="condition"):
    signal: Id
    op: Literal["eq", "lte", "gte"]
    value: Label


Trigger = Schedule | Monthly | Once | Condition


class MandateTerms(Record, frozen=True):
    agent: Id
    payees: tuple[Id, ...]
    currency: Currency
    per_run_minor: Amount
    valid_until_ms: Instant
    trigger: Trigger
    valid_from_ms: Instant = 0
    total_minor: Amount | None = None
    expected_minor: Amount | None = None
    tolerance_basis_points: Count = 0
    funding: tuple[Id, ...] = ()  # In order of priority. Empty: the account's, in its order.
    run_ttl_s: Seconds = 3600
    confirm: bool = False  # Whether the owner confirms each run before the agent may use it.
