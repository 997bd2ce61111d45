"""A policy as the journal holds it."""

import unicodedata
from typing import Annotated, Final, Literal

from msgspec import Meta

from paylatch_schemas.record import Amount, Count, Currency, Id, Instant, Label, Percent, Record

MAX_SECONDS: Final = 366 * 86_400
MAX_RATE: Final = 10_000
MAX_APPROVALS: Final = 10

Seconds = Annotated[int, Meta(ge=1, le=MAX_SECONDS)]
MinuteOfDay = Annotated[int, Meta(ge=0, le=24 * 60)]
RiskLevel = Literal["normal", "elevated", "high"]


class Hours(Record, frozen=True):
    """In the account's zone; the start counts and the end does not. It may span midnight."""

    from_minute: MinuteOfDay
    to_minute: MinuteOfDay


class Rate(Record, frozen=True):
    count: Annotated[int, Meta(ge=1, le=MAX_RATE)]
    per_s: Seconds


class Risk(Record, frozen=True):
    review_at: Count
    deny_at: Count
    high_risk_categories: tuple[Label, ...]


class Caps(Record, frozen=True):
    """What all of an account's agents together may spend in one currency."""

    currency: Currency
    daily_minor: Amount | None = None
    monthly_minor: Amount | None = None


class Refunds(Record, frozen=True):
    approval_above_minor: Count | None = None


class Policy(Record, frozen=True):
    """The box that one agent may spend in."""

    currency: Currency
    per_payment_minor: Amount
    payees: tuple[Id, ...]
    daily_minor: Amount | None = None
    monthly_minor: Amount | None = None
    approval_above_minor: Count | None = None
    approval_ttl_s: Count = 86_400
    recovery: Literal["auto", "manual"] = "auto"
    refunds: Refunds | None = None
    approvals_required: Annotated[int, Meta(ge=1, le=MAX_APPROVALS)] = 1
    categories: tuple[Label, ...] | None = None
    blocked_categories: tuple[Label, ...] = ()
    hours: Hours | None = None
    rate: Rate | None = None
    min_confidence: Percent | None = None
    new_payee_cap_minor: Count | None = None
    split_window_s: Seconds | None = None
    risk: Risk | None = None
    valid_from_ms: Instant | None = None
    valid_until_ms: Instant | None = None
    auto_pause: Rate | None = None  # So many denials in so long let the watch pause the agent.
    require_run: bool = False
    require_task: bool = False
    cosmetic_fields: tuple[Label, ...] | None = None  # All that a task may call cosmetic.


def category_key(name: str) -> str:
    """Categories are compared without regard to case, outer spaces or how accents are encoded."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
