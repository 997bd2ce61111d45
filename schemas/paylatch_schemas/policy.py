"""A policy as the journal holds it."""

from typing import Literal

from paylatch_schemas.record import Amount, Count, Currency, Id, Record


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
