"""A policy as an owner writes it."""

from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from paylatch_schemas.documents.fields import (
    Amount,
    Currency,
    Document,
    Id,
    Line,
    Seconds,
    Threshold,
    Time,
    exact_threshold,
    wrong_field,
)
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_schemas.policy import MAX_APPROVALS, MAX_RATE, Hours, Policy, Rate, Refunds, Risk
from paylatch_schemas.times import format_minute, format_time, parse_minute, parse_time

TimeOfDay = Annotated[
    str,
    Field(json_schema_extra={"pattern": "^[0-9]{1,2}:[0-5][0-9]$"}),
    AfterValidator(lambda text: format_minute(parse_minute(text))),
]


class HoursDocument(Document):
    """In the account's time zone. `from` counts and `to` does not; they may span midnight."""

    start: TimeOfDay = Field(alias="from")
    to: TimeOfDay

    @model_validator(mode="after")
    def _is_not_ambiguous(self) -> Self:
        if self.start in (self.to, "24:00"):
            raise wrong_field(
                "from", "must be before 24:00 and differ from `to`; for any time, leave `hours` out"
            )
        return self


class RateDocument(Document):
    count: int = Field(ge=1, le=MAX_RATE)
    per_s: Seconds


class RiskDocument(Document):
    review_at: int = Field(40, ge=1, le=1000, description="From this score, a person must sign.")
    deny_at: int = Field(80, ge=1, le=1000, description="From this score, it is denied.")
    high_risk_categories: list[Line] = Field(["crypto", "gambling", "gift-cards", "money-transfer"])

    @model_validator(mode="after")
    def _reviews_before_it_denies(self) -> Self:
        if self.review_at > self.deny_at:
            raise wrong_field("review_at", f"must not be above deny_at, which is {self.deny_at}")
        return self


class RefundsDocument(Document):
    approval_above: Threshold | None = Field(None, description="Larger refunds need a signature.")


class PolicyDocument(Document):
    """The box that one agent may spend in. An amount equal to a cap passes."""

    currency: Currency
    per_payment: Amount
    daily: Amount | None = None
    monthly: Amount | None = None
    payees: list[Id]
    categories: list[Line] | None = Field(None, description="The payee must be in one of these.")
    blocked_categories: list[Line] | None = None
    hours: HoursDocument | None = None
    rate: RateDocument | None = Field(None, description="At most `count` payments in `per_s`.")
    valid_from: Time | None = None
    valid_until: Time | None = None
    approval_above: Threshold | None = Field(None, description="Larger payments need a signature.")
    approvals_required: int = Field(1, ge=1, le=MAX_APPROVALS, description="Different people.")
    approval_ttl_s: Seconds = 86_400
    split_window_s: Seconds | None = Field(
        None, description="Payments to one payee in this time add up toward `approval_above`."
    )
    min_confidence: int | None = Field(None, ge=0, le=100, description="A whole percentage.")
    new_payee_cap: Threshold | None = Field(
        None, description="A larger first payment needs a signature."
    )
    risk: RiskDocument | None = Field(
        None, description="Off unless set. `true` takes the defaults."
    )
    refunds: RefundsDocument | None = Field(None, description="No refunds unless this is set.")
    require_run: bool = Field(False, description="Pay only through a mandate's run.")
    require_task: bool = Field(False, description="Pay only through the context gate.")
    cosmetic_fields: list[Line] | None = Field(
        None, description="All that a task may call cosmetic. Unless set, anything."
    )
    recovery: Literal["auto", "manual"] = Field(
        "auto", description="Under `manual`, nothing is sent again after an unknown outcome."
    )
    auto_pause: RateDocument | None = Field(
        None, description="After `count` denials in `per_s`, the watch pauses the agent."
    )

    @field_validator("risk", mode="before", json_schema_input_type=RiskDocument | bool | None)
    @classmethod
    def _on_or_off(cls, risk: Any) -> Any:
        return ({} if risk else None) if isinstance(risk, bool) else risk

    @field_validator("refunds")
    @classmethod
    def _in_the_policys_currency(
        cls, refunds: RefundsDocument | None, info: ValidationInfo
    ) -> RefundsDocument | None:
        if refunds is None or refunds.approval_above is None:
            return refunds
        try:
            return RefundsDocument(approval_above=exact_threshold(refunds.approval_above, info))
        except ValueError as error:
            raise wrong_field("approval_above", str(error)) from None

    @model_validator(mode="after")
    def _begins_before_it_ends(self) -> Self:
        starts, ends = self.valid_from, self.valid_until
        if starts and ends and parse_time(starts) >= parse_time(ends):
            raise wrong_field("valid_until", "must be later than valid_from")
        return self

    @model_validator(mode="after")
    def _splits_have_a_threshold(self) -> Self:
        if self.split_window_s is not None and self.approval_above is None:
            raise wrong_field("split_window_s", "does nothing without approval_above; set both")
        return self

    def to_policy(self) -> Policy:
        def minor(amount: str | None) -> int | None:
            return None if amount is None else parse_amount(amount, self.currency, allow_zero=True)

        def rate(document: RateDocument | None) -> Rate | None:
            return Rate(document.count, document.per_s) if document else None

        hours, risk = self.hours, self.risk
        return Policy(
            currency=self.currency,
            per_payment_minor=parse_amount(self.per_payment, self.currency),
            daily_minor=minor(self.daily),
            monthly_minor=minor(self.monthly),
            payees=tuple(dict.fromkeys(self.payees)),
            categories=None if self.categories is None else tuple(self.categories),
            blocked_categories=tuple(self.blocked_categories or ()),
            hours=Hours(parse_minute(hours.start), parse_minute(hours.to)) if hours else None,
            rate=rate(self.rate),
            valid_from_ms=parse_time(self.valid_from) if self.valid_from else None,
            valid_until_ms=parse_time(self.valid_until) if self.valid_until else None,
            approval_above_minor=minor(self.approval_above),
            approvals_required=self.approvals_required,
            approval_ttl_s=self.approval_ttl_s,
            split_window_s=self.split_window_s,
            min_confidence=self.min_confidence,
            new_payee_cap_minor=minor(self.new_payee_cap),
            risk=Risk(risk.review_at, risk.deny_at, tuple(risk.high_risk_categories))
            if risk
            else None,
            refunds=Refunds(minor(self.refunds.approval_above)) if self.refunds else None,
            require_run=self.require_run,
            require_task=self.require_task,
            cosmetic_fields=None if self.cosmetic_fields is None else tuple(self.cosmetic_fields),
            recovery=self.recovery,
            auto_pause=rate(self.auto_pause),
        )

    @classmethod
    def of(cls, policy: Policy) -> Self:
        def amount(minor: int | None) -> str | None:
            return None if minor is None else format_amount(minor, policy.currency)

        def time(ms: int | None) -> str | None:
            return None if ms is None else format_time(ms)

        hours, refunds = policy.hours, policy.refunds
        fields = {
            **msgspec.json.decode(msgspec.json.encode(policy)),
            "per_payment": amount(policy.per_payment_minor),
            "daily": amount(policy.daily_minor),
            "monthly": amount(policy.monthly_minor),
            "approval_above": amount(policy.approval_above_minor),
            "new_payee_cap": amount(policy.new_payee_cap_minor),
            "valid_from": time(policy.valid_from_ms),
            "valid_until": time(policy.valid_until_ms),
            "hours": hours
            and {"from": format_minute(hours.from_minute), "to": format_minute(hours.to_minute)},
            "refunds": refunds and {"approval_above": amount(refunds.approval_above_minor)},
        }
        return cls.model_validate(
            {name: fields[name] for name in cls.field_names() if name in fields}
        )
