"""A mandate as an owner writes it."""

from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from paylatch_schemas.documents.fields import (
    Amount,
    Currency,
    Document,
    Id,
    Line,
    Seconds,
    Time,
    wrong_field,
)
from paylatch_schemas.documents.schedule import MonthlyDocument, ScheduleDocument
from paylatch_schemas.mandates import Condition, MandateTerms, Monthly, Once, Schedule, Trigger
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_schemas.times import format_time, parse_time


class ConditionDocument(Document):
    signal: Id
    op: Literal["eq", "lte", "gte"]
    value: Line


class MandateTermsDocument(Document):
    agent: Id
    payees: list[Id] = Field(min_length=1)
    currency: Currency
    per_run: Amount
    total: Amount | None = None
    expected_amount: Amount | None = None
    tolerance_percent: float | None = Field(None, ge=0, le=10_000)
    funding: list[Id] | None = Field(None, min_length=1, description="In order of priority.")
    valid_from: Time | None = None
    valid_until: Time
    schedule: ScheduleDocument | None = None
    at: Time | None = Field(None, description="In place of `schedule`: a single instant.")
    when: ConditionDocument | None = Field(None, description="In place of `schedule`.")
    run_ttl_s: Seconds = 3600
    confirm: bool = Field(False, description="The owner confirms each run before it can be used.")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.schedule, self.at, self.when).count(None) != 2:
            raise wrong_field("schedule", "exactly one of schedule, at and when is required")
        if self.tolerance_percent is not None and self.expected_amount is None:
            raise wrong_field("expected_amount", "is required with tolerance_percent")
        return self

    def to_terms(self) -> MandateTerms:
        def minor(amount: str | None) -> int | None:
            return None if amount is None else parse_amount(amount, self.currency)

        return MandateTerms(
            agent=self.agent,
            payees=tuple(dict.fromkeys(self.payees)),
            currency=self.currency,
            per_run_minor=parse_amount(self.per_run, self.currency),
            valid_until_ms=parse_time(self.valid_until),
            trigger=self._trigger(),
            valid_from_ms=parse_time(self.valid_from) if self.valid_from else 0,
            total_minor=minor(self.total),
            expected_minor=minor(self.expected_amount),
            tolerance_basis_points=int(Decimal(str(self.tolerance_percent or 0)) * 100),
            funding=tuple(dict.fromkeys(self.funding or ())),
            run_ttl_s=self.run_ttl_s,
            confirm=self.confirm,
        )

    def _trigger(self) -> Trigger:
        if self.schedule is not None:
            return self.schedule.to_trigger()
        if self.when is not None:
            return Condition(self.when.signal, self.when.op, self.when.value)
        return Once(parse_time(self.at or ""))

    @staticmethod
    def fields_of(terms: MandateTerms) -> dict[str, Any]:
        def amount(minor: int | None) -> str | None:
            return None if minor is None else format_amount(minor, terms.currency)

        trigger: dict[str, Any]
        match terms.trigger:
            case Schedule(cron, timezone):
                trigger = {"schedule": {"cron": cron, "timezone": timezone}}
            case Monthly():
                trigger = {"schedule": MonthlyDocument.of(terms.trigger)}
            case Condition(signal, op, value):
                trigger = {"when": {"signal": signal, "op": op, "value": value}}
            case Once(at_ms):
                trigger = {"at": format_time(at_ms)}
        return {
            "agent": terms.agent,
            "payees": list(terms.payees),
            "currency": terms.currency,
            "per_run": amount(terms.per_run_minor),
            "total": amount(terms.total_minor),
            "expected_amount": amount(terms.expected_minor),
            "tolerance_percent": terms.tolerance_basis_points / 100
            if terms.expected_minor
            else None,
            "funding": list(terms.funding) or None,
            "valid_from": format_time(terms.valid_from_ms) if terms.valid_from_ms else None,
            "valid_until": format_time(terms.valid_until_ms),
            "run_ttl_s": terms.run_ttl_s,
            "confirm": terms.confirm,
            **trigger,
        }


class MandateDocument(MandateTermsDocument):
    purpose: str = Field(pattern=r"\S", description="The user's own words.")
