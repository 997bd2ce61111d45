"""All that a person is shown before they sign a payment, in the console or a platform's app."""

from dataclasses import dataclass
from typing import Self, get_args

from pydantic import BaseModel, Field

from paylatch_schemas.signed_statements import ApprovalStatement, Verdict
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.payments.actions import show_payment
from paylatch_services.operations.payments.view import PaymentView, time_or_none
from paylatch_services.operations.payments.waiting import Waiting
from paylatch_streams.core.access.state import Approver
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import ApprovalRound, Payment, Signing
from paylatch_streams.core.payments.waiting import Wait
from paylatch_streams.core.policy.approvals import (
    approval_statement,
    people_approving,
    statement_of_round,
)
from paylatch_streams.core.policy.briefing import Briefing
from paylatch_streams.core.policy.rules import WHY_ASKED
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.ledger.clock import wall_ms


def find_asked(account: Account, intent_id: str) -> tuple[Payment, ApprovalRound]:
    payment = find_payment(account, intent_id)
    if payment.approval is None:
        raise not_found("payment", intent_id)
    return payment, payment.approval


@dataclass(frozen=True)
class ApprovalRequest:
    snapshot: Snapshot
    round: ApprovalRound
    facts: ApprovalStatement
    to_sign: dict[Verdict, str]  # Empty unless the request is open.
    answers: list[tuple[Approver, Signing]]  # Those that count.
    approving: set[str]
    payee_name: str | None
    briefing: Briefing
    waiting: Waiting | None

    @classmethod
    def of(cls, account: Account, intent_id: str) -> Self:
        (payment, asked), now_ms = find_asked(account, intent_id), wall_ms()
        try:
            verdicts = get_args(Verdict)
            statements = {v: approval_statement(account, payment, v, now_ms) for v in verdicts}
        except Refusal:
            statements = {}
        facts = statements.get("approve") or statement_of_round(
            account, payment, asked.number, "approve", now_ms
        )
        approving, answers = people_approving(account, payment), []
        for signing in payment.signings:
            signer = account.approvers[signing.signed.approver]
            if signing.round == asked.number and (not statements or signer.person in approving):
                answers.append((signer, signing))
        payee = account.payees.get(facts.payee) if facts.payee and not facts.url else None
        snapshot = Snapshot.of(account, payment)
        return cls(
            snapshot,
            asked,
            facts,
            {verdict: statement.text for verdict, statement in statements.items()},
            answers,
            approving,
            payee.name if payee else None,
            Briefing.of(account, payment),
            Waiting.of(snapshot, now_ms),
        )


class ReasonView(BaseModel):
    rule: str
    why: str = Field(description="The rule's reason for asking, in a sentence.")
    detail: str = Field(description="The same with this payment's figures.")


class AnswerView(BaseModel):
    person: str
    name: str
    device: str
    verdict: Verdict
    at: str


class WaitView(BaseModel):
    cause: Wait
    until: str = Field(description="When it is sent, or its hold expires.")
    outside_hours: bool
    expires_first_at: str | None = Field(description="If it is cancelled before the wait is over.")


class StatementsView(BaseModel):
    approve: str
    reject: str


class ApprovalRequestView(BaseModel):
    payment: PaymentView = Field(
        description="Its `reference`, `description`, `evidence` and `metadata` are the agent's "
        "own words. Show them as unchecked, and apart from the rest."
    )
    round: int
    payee_name: str | None
    rail: str
    destination: str | None
    original_ref: str | None = Field(description="What a refund or a reversal goes back to.")
    timezone: str = Field(description="The account's.")
    reasons: list[ReasonView]
    answers: list[AnswerView] = Field(description="Those that count in this round.")
    wait: WaitView | None = Field(description="If an approval does not send it at once.")
    statements: StatementsView | None = Field(description="To sign. Null unless it is open.")


async def read_approval_request(
    backend: Backend, who: Principal, intent_id: str
) -> ApprovalRequestView:
    request = await backend.read(who, lambda account: ApprovalRequest.of(account, intent_id))
    facts, waiting, to_sign = request.facts, request.waiting, request.to_sign
    wait = waiting and WaitView(
        cause=waiting.cause,
        until=format_time(waiting.until_ms),
        outside_hours=waiting.is_outside_hours,
        expires_first_at=time_or_none(waiting.expires_first_ms),
    )
    may_sign = bool(to_sign) and who.role != "auditor"
    return ApprovalRequestView(
        payment=await show_payment(backend, who, request.snapshot),
        round=request.round.number,
        payee_name=request.payee_name,
        rail=facts.rail,
        destination=facts.destination,
        original_ref=facts.original_ref,
        timezone=request.snapshot.timetable.timezone,
        reasons=[
            ReasonView(rule=each.rule, why=WHY_ASKED[each.rule], detail=each.detail)
            for each in request.round.escalations
        ],
        answers=[
            AnswerView(
                person=signer.person,
                name=signer.name,
                device=signer.device,
                verdict=signing.verdict,
                at=format_time(signing.at_ms),
            )
            for signer, signing in request.answers
        ],
        wait=wait or None,
        statements=StatementsView.model_validate(to_sign) if may_sign else None,
    )
