"""A payment as the API shows it.

These views are made for every payment, from values that are already checked. So they are plain
classes, which Pydantic describes and need not validate, and which msgspec can write.
"""

import json
from dataclasses import dataclass
from typing import Annotated, Final, Literal, NotRequired, Self, cast

import msgspec
from pydantic import BaseModel, Field
from typing_extensions import TypedDict  # Before Python 3.12, Pydantic reads only this one.

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.documents.intent import Grounds
from paylatch_schemas.events import SendBasis
from paylatch_schemas.money import format_amount
from paylatch_schemas.payments import Check, Figures
from paylatch_schemas.settling import Result
from paylatch_schemas.signed_statements import Verdict
from paylatch_schemas.times import format_time
from paylatch_services.operations.payments import advice
from paylatch_services.operations.payments.briefing import BriefingView
from paylatch_services.operations.payments.purchase import PurchaseView
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import Attempt, Payment, Signing
from paylatch_streams.core.payments.waiting import Wait
from paylatch_streams.core.policy.approvals import approval_deadline_ms
from paylatch_streams.ledger.clock import wall_ms

PublicStatus = Literal[
    "denied",
    "awaiting_approval",
    "authorized",
    "processing",
    "unknown",
    "settled",
    "failed",
    "cancelled",
    "returned",
]


def time_or_none(ms: int | None) -> str | None:
    return None if ms is None else format_time(ms)


class CheckView(TypedDict):
    rule: str
    outcome: Literal["pass", "escalate", "deny"]
    detail: str
    signals: NotRequired[
        Annotated[dict[str, int] | None, Field(description="On `risk`: each signal's points.")]
    ]


def _shown(checks: list[Check], figures: Figures) -> list[CheckView]:
    signals = {signal.name: signal.points for signal in figures.risk_signals}
    return [
        {"rule": check.rule, "outcome": check.outcome, "detail": check.detail}
        if check.rule != "risk"
        else {"rule": "risk", "outcome": check.outcome, "detail": check.detail, "signals": signals}
        for check in checks
    ]


@dataclass(slots=True)
class AttemptView:
    """One permit to send, and what the rail answered to that very request."""

    permit: int
    key: str
    basis: SendBasis
    at: str
    result: Result | None

    @classmethod
    def of(cls, payment: Payment, attempt: Attempt) -> Self:
        results = [
            seen.evidence.answer.result
            for seen in payment.observations
            if seen.evidence.source in ("send", "timer") and seen.evidence.permit == attempt.permit
        ]
        return cls(
            permit=attempt.permit,
            key=attempt.key,
            basis=attempt.basis,
            at=format_time(attempt.at_ms),
            result=results[-1] if results else None,
        )


class ApprovalView(BaseModel):
    approver: str
    device: str
    verdict: Verdict
    at: str
    signature: str
    voided: bool = Field(description="People were asked again since, so it no longer counts.")

    @classmethod
    def of(cls, payment: Payment, signing: Signing) -> Self:
        return cls(
            approver=signing.signed.approver,
            device=signing.signed.device,
            verdict=signing.verdict,
            at=format_time(signing.at_ms),
            signature=signing.signed.signature,
            voided=payment.approval is not None and signing.round < payment.approval.number,
        )


@dataclass(slots=True, kw_only=True)
class PaymentView:
    intent_id: str
    agent: str
    payee: str | None
    refund_of: str | None
    reverses: str | None
    amount: Annotated[
        str, Field(description="Of a hold: the most, and once captured the final price.")
    ]
    currency: str
    reference: str | None
    invoice_total: str | None
    run: str | None
    task: str | None
    execute_at: str | None
    capture: Literal["automatic", "manual"]
    hold_amount: Annotated[str | None, Field(description="What is held, or was.")]
    captured_amount: str | None
    delegation: str | None
    metadata: dict[str, str]
    purchase: Annotated[PurchaseView | None, Field(description="If it pays for a request.")] = None
    description: str | None
    expires_at: str | None
    confidence: int | None
    evidence: Grounds | None
    status: PublicStatus
    reason: str | None
    frozen: bool
    waits_for: Wait | None
    waits_until: Annotated[
        str | None, Field(description="When it is sent, or expires if that comes first.")
    ]
    retry: advice.Retry
    next_step: str
    policy_version: int
    checks: list[CheckView]
    approval_expires_at: str | None
    approvals_required: int
    approvals: list[ApprovalView]
    rail: str | None
    funding: str | None
    attempts: list[AttemptView]
    provider_ref: str | None
    duplicate_of: str | None
    rejection_note: Annotated[str | None, Field(description="From the person who rejected it.")] = (
        None
    )
    provider_message: Annotated[
        str | None, Field(description="The provider's latest words on it. Not for agents.")
    ] = None
    briefing: Annotated[
        BriefingView | None, Field(description="Why a person is asked. Not for agents.")
    ] = None
    case: str | None
    created_at: str
    updated_at: str

    @classmethod
    def of(cls, snapshot: Snapshot, attachment: Attachment | None) -> Self:
        payment, terms = snapshot.payment, snapshot.payment.terms
        checks, total = snapshot.checks(), terms.invoice_total_minor
        now_ms, held_minor = wall_ms(), payment.proposed_terms.amount_minor
        amount = format_amount(terms.amount_minor, terms.currency)
        deadline_ms = approval_deadline_ms(snapshot.agent, payment, now_ms)
        frozen, wait = snapshot.frozen, snapshot.waits_for(now_ms)
        return cls(
            intent_id=payment.intent_id,
            agent=terms.agent,
            payee=terms.payee,
            refund_of=terms.refund_of,
            reverses=terms.reverses,
            amount=amount,
            currency=terms.currency,
            reference=terms.reference,
            invoice_total=None if total is None else format_amount(total, terms.currency),
            run=terms.run,
            task=terms.task,
            execute_at=time_or_none(terms.execute_at_ms),
            capture="manual" if terms.is_hold else "automatic",
            hold_amount=format_amount(held_minor, terms.currency) if terms.is_hold else None,
            captured_amount=amount if payment.captured_minor else None,
            delegation=terms.delegation,
            metadata=dict(payment.claims.metadata),
            purchase=PurchaseView.of(payment, attachment, now_ms),
            description=attachment.description if attachment else None,
            expires_at=time_or_none(payment.claims.expires_at_ms),
            confidence=payment.claims.confidence,
            evidence=_grounds(attachment) if attachment else None,
            status=cast("PublicStatus", payment.status.value),
            reason=payment.reason,
            frozen=frozen,
            waits_for=wait,
            waits_until=time_or_none(snapshot.waits_until_ms(now_ms)) if wait else None,
            retry=advice.retry(payment),
            next_step=advice.next_step(snapshot),
            policy_version=payment.decision.policy_version,
            checks=_shown(checks, payment.decision.figures),
            approval_expires_at=None if frozen else time_or_none(deadline_ms),
            approvals_required=snapshot.approvals_required,
            approvals=[ApprovalView.of(payment, signing) for signing in payment.signings],
            rail=payment.route.rail if payment.route else None,
            funding=payment.route.funding if payment.route else None,
            attempts=[AttemptView.of(payment, attempt) for attempt in payment.attempts],
            provider_ref=payment.provider_ref,
            duplicate_of=next((check.duplicate_of for check in checks if check.duplicate_of), None),
            case=payment.case.id if payment.case else None,
            created_at=format_time(payment.created_at_ms),
            updated_at=format_time(payment.updated_at_ms),
        )


def _by_pydantic(model: BaseModel) -> msgspec.Raw:
    return msgspec.Raw(model.model_dump_json())


# The same bytes as Pydantic would write, for views or for lists and dicts of them.
to_json: Final = msgspec.json.Encoder(enc_hook=_by_pydantic).encode


def _grounds(attachment: Attachment) -> Grounds | None:
    calls = attachment.tool_calls_json
    if attachment.instruction is None and attachment.reasoning is None and calls is None:
        return None
    return Grounds(
        instruction=attachment.instruction,
        reasoning=attachment.reasoning,
        tool_calls=None if calls is None else json.loads(calls),
    )
