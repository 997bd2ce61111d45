"""A policy as an owner writes it."""

from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator

from paylatch_schemas.documents.fields import (
    Amount,
    Currency,
    Document,
    Id,
    Seconds,
    Threshold,
    exact_threshold,
    wrong_field,
)
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_schemas.policy import Policy, Refunds


class RefundsDocument(Document):
    approval_above: Threshold | None = Field(None, description="Larger refunds need a signature.")


class PolicyDocument(Document):
    """The box that one agent may spend in. An amount equal to a cap passes."""

    currency: Currency
    per_payment: Amount
    daily: Amount | None = None
    monthly: Amount | None = None
    payees: list[Id]
    approval_above: Threshold | None = Field(None, description="Larger payments need a signature.")
    approval_ttl_s: Seconds = 86_400
    recovery: Literal["auto", "manual"] = Field(
        "auto", description="Under `manual`, nothing is sent again after an unknown outcome."
    )
    refunds: RefundsDocument | None = Field(None, description="No refunds unless this is set.")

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

    def to_policy(self) -> Policy:
        def minor(amount: str | None) -> int | None:
            return None if amount is None else parse_amount(amount, self.currency, allow_zero=True)

        return Policy(
            currency=self.currency,
            per_payment_minor=parse_amount(self.per_payment, self.currency),
            payees=tuple(dict.fromkeys(self.payees)),
            daily_minor=minor(self.daily),
            monthly_minor=minor(self.monthly),
            approval_above_minor=minor(self.approval_above),
            approval_ttl_s=self.approval_ttl_s,
            recovery=self.recovery,
            refunds=Refunds(minor(self.refunds.approval_above)) if self.refunds else None,
        )

    @classmethod
    def of(cls, policy: Policy) -> Self:
        def amount(minor: int | None) -> str | None:
            return None if minor is None else format_amount(minor, policy.currency)

        return cls(
            currency=policy.currency,
            per_payment=format_amount(policy.per_payment_minor, policy.currency),
            daily=amount(policy.daily_minor),
            monthly=amount(policy.monthly_minor),
            payees=list(policy.payees),
            approval_above=amount(policy.approval_above_minor),
            approval_ttl_s=policy.approval_ttl_s,
            recovery=policy.recovery,
            refunds=RefundsDocument(approval_above=amount(policy.refunds.approval_above_minor))
            if policy.refunds
            else None,
        )
