"""A policy as the journal holds it."""

import unicodedata
from typing import Annotated, Final, Literal

from msgspec import Meta, structs

from paylatch_schemas.origins import AllowedOrigin
from paylatch_schemas.record import Amount, Count, Currency, Id, Instant, Label, Percent, Record

MAX_SECONDS: Final = 366 * 86_400
MAX_RATE: Final = 10_000
MAX_APPROVALS: Final = 10
MAX_PAYEES: Final = 5_000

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


class Budget(Record, frozen=True):
    """An agent's limits in a currency beside its policy's own."""

    currency: Currency
    per_payment_minor: Amount
    daily_minor: Amount | None = None
    monthly_minor: Amount | None = None
    approval_above_minor: Count | None = None
    new_payee_cap_minor: Count | None = None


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
    origins: tuple[AllowedOrigin, ...] = ()
    other_currencies: tuple[Budget, ...] = ()
    may_request_payees: bool = False

    @property
    def currencies(self) -> tuple[str, ...]:
        return self.currency, *(budget.currency for budget in self.other_currencies)

    def with_payee(self, payee: str, *, allowed: bool) -> "Policy":
        others = tuple(each for each in self.payees if each != payee)
        return structs.replace(self, payees=(*others, payee) if allowed else others)

    def without_payees(self) -> "Policy":
        """For whoever needs only the limits. The list can be a thousand times their size."""
        return structs.replace(self, payees=())

    def in_currency(self, currency: str) -> "Policy":
        """The policy as it reads in one of its other currencies. In any other, it is itself."""
        for budget in self.other_currencies:
            if budget.currency == currency:
                limits = structs.asdict(budget)
                if self.approval_above_minor == 0 and budget.approval_above_minor is None:
                    limits["approval_above_minor"] = 0  # "Always" means the same in any currency.
                # These two cannot be converted, so a person signs whatever they might cover.
                if self.new_payee_cap_minor is not None and budget.new_payee_cap_minor is None:
                    limits["new_payee_cap_minor"] = 0
                if self.refunds and self.refunds.approval_above_minor is not None:
                    limits["refunds"] = Refunds(approval_above_minor=0)
                return structs.replace(self, **limits, other_currencies=())
        return self


def category_key(name: str) -> str:
    """Categories are compared without regard to case, outer spaces or how accents are encoded."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
