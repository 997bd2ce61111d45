"""Why a person is asked, as the API and webhooks give it."""

from typing import Self

from pydantic import BaseModel, Field

from paylatch_schemas.money import format_amount
from paylatch_schemas.times import format_time
from paylatch_streams.core.accounts.payees.state import DestinationChange
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.policy.briefing import Briefing
from paylatch_streams.publisher.feed import as_code


class EarlierPaymentView(BaseModel):
    intent_id: str
    agent: str
    payee: str | None
    reference: str | None
    amount: str
    currency: str
    created_at: str
    status: str
    reason: str | None
    in_doubt: bool = Field(description="It has ended unpaid, and yet money may have moved.")
    delivered: bool | None = Field(description="Null unless it is a purchase that has a response.")

    @classmethod
    def of(cls, payment: Payment) -> Self:
        terms = payment.terms
        return cls(
            intent_id=payment.intent_id,
            agent=terms.agent,
            payee=terms.payee,
            reference=terms.reference,
            amount=format_amount(terms.amount_minor, terms.currency),
            currency=terms.currency,
            created_at=format_time(payment.created_at_ms),
            status=payment.status.value,
            reason=as_code(payment.reason),
            in_doubt=payment.is_in_doubt,
            delivered=payment.is_delivered if payment.response else None,
        )


class DestinationChangeView(BaseModel):
    rail: str
    old: str | None = Field(description="Null if the payee had no destination on this rail.")
    new: str
    changed_by: str = Field(description="The actor of the journal's entry.")
    changed_at: str

    @classmethod
    def of(cls, change: DestinationChange) -> Self:
        return cls(
            rail=change.rail,
            old=change.old,
            new=change.new,
            changed_by=change.actor,
            changed_at=format_time(change.at_ms),
        )


class VoidedRoundView(BaseModel):
    causes: list[str] = Field(
        description="A rule that newly objects, or `destination_changed`, `funding_changed`, "
        "`more_approvals_required` or `approver_revoked`."
    )
    destination: str | None = Field(description="What that round was asked to approve.")
    funding: str


class SellerView(BaseModel):
    paid: int = Field(description="The account's settled purchases from this seller.")
    undelivered: int = Field(description="How many of those were not delivered.")


class BriefingView(BaseModel):
    earlier_payments: list[EarlierPaymentView]
    destination_change: DestinationChangeView | None
    voided_round: VoidedRoundView | None
    seller: SellerView | None = Field(description="Null unless it is a purchase.")

    @classmethod
    def of(cls, briefing: Briefing) -> Self:
        earlier, change, voided, seller = briefing
        voided_round = None
        if voided is not None:
            voided_round = VoidedRoundView(
                causes=list(voided.causes),
                destination=voided.route.destination,
                funding=voided.route.funding,
            )
        return cls(
            earlier_payments=[EarlierPaymentView.of(each) for each in earlier],
            destination_change=DestinationChangeView.of(change) if change else None,
            voided_round=voided_round,
            seller=SellerView(paid=seller.paid, undelivered=seller.undelivered) if seller else None,
        )
