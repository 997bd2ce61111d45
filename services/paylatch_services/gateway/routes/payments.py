"""Trying, proposing, reading, withdrawing and approving payments."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from paylatch_schemas.commands import AnswerApproval, CancelPayment, CapturePayment, ProposePayment
from paylatch_schemas.documents.fields import Amount, Document, Id
from paylatch_schemas.documents.intent import IntentDocument
from paylatch_schemas.signed_statements import Verdict
from paylatch_services.gateway.access import (
    Giving,
    InQuery,
    OwnerOrPayer,
    Paylatch,
    PaymentReader,
    ReaderOrPayer,
    ReaderOrSigner,
    Signer,
)
from paylatch_services.gateway.routes.approvers import SignedDocument, StatementView
from paylatch_services.gateway.shortcut import PROPOSER, answer_proposal, answer_reading
from paylatch_services.operations.paging import Page, QueryModel
from paylatch_services.operations.payments.actions import (
    PaymentsQuery,
    answer_request,
    capture_hold,
    find_payments,
    withdraw_payment,
)
from paylatch_services.operations.payments.approval_request import (
    ApprovalRequestView,
    read_approval_request,
)
from paylatch_services.operations.payments.dry_run import DryRun, TrialDocument, dry_run
from paylatch_services.operations.payments.explanation import Explanation, explain, without_messages
from paylatch_services.operations.payments.view import PaymentView, to_json
from paylatch_streams.core.account import find_payment
from paylatch_streams.core.policy.approvals import approval_statement
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter(tags=["payments"])


class WaitQuery(QueryModel):
    wait: float = Field(
        0,
        ge=0,
        allow_inf_nan=False,
        description="Seconds to wait, at most 60, while it is on its way to an outcome.",
    )


class AgentQuery(QueryModel):
    agent: Id | None = Field(None, description="Whose intent it would be. An owner must say.")


class VerdictQuery(QueryModel):
    verdict: Verdict


class CaptureDocument(Document):
    amount: Amount = Field(description="The final price: at most what is held.")


class AnswerDocument(SignedDocument):
    note: str | None = Field(
        None, description="With a rejection: what the agent is told, in up to 2,000 characters."
    )


@router.post(
    "/payments",
    status_code=201,
    response_model=PaymentView,
    responses={
        200: {
            "model": PaymentView,
            "description": "A retry of an earlier intent.",
            "headers": {"Idempotent-Replayed": {"schema": {"type": "string", "const": "true"}}},
        }
    },
)
async def propose_payment(
    body: IntentDocument, request: Request, who: Giving[ProposePayment], backend: Paylatch
) -> Response:
    """A new intent answers 201, also when it is denied. Look at `status` and `next_step`."""
    response = await answer_proposal(backend, who, body)
    request.scope[PROPOSER] = who
    return response


@router.post("/payments/dry-run")
async def try_payment(
    body: TrialDocument, query: InQuery[AgentQuery], who: OwnerOrPayer, backend: Paylatch
) -> DryRun:
    """The decision that the intent would get now. It reserves nothing and promises nothing."""
    return await dry_run(backend, who, body, query.agent)


@router.get("/payments", response_model=Page[PaymentView])
async def list_payments(
    query: InQuery[PaymentsQuery], who: PaymentReader, backend: Paylatch
) -> Response:
    """Newest first. An agent sees its own, and an approver those that wait for approval."""
    page = await find_payments(backend, who, query)
    return Response(to_json(dict(page)), media_type="application/json")


@router.get("/payments/{intent_id}", response_model=PaymentView)
async def get_payment(
    intent_id: Id, query: InQuery[WaitQuery], who: PaymentReader, backend: Paylatch
) -> Response:
    return await answer_reading(backend, who, intent_id, query.wait)


@router.get("/payments/{intent_id}/explain")
async def explain_payment(intent_id: Id, who: ReaderOrPayer, backend: Paylatch) -> Explanation:
    """What was authorized, why each send was allowed, and what proves the outcome."""
    snapshot = await backend.payment(who, intent_id)
    findings = snapshot.payment.findings if who.agent is None else ()
    notes = {each.case: (await backend.texts(who, each.attachment)).note for each in findings}
    told = explain(snapshot, notes)
    return told if who.agent is None else without_messages(told)


@router.post("/payments/{intent_id}/cancel")
async def cancel_payment(
    intent_id: Id, who: Giving[CancelPayment], backend: Paylatch
) -> PaymentView:
    """Answers 409 once money may have moved."""
    return await withdraw_payment(backend, who, intent_id)


@router.post("/payments/{intent_id}/capture")
async def capture_payment(
    intent_id: Id, body: CaptureDocument, who: Giving[CapturePayment], backend: Paylatch
) -> PaymentView:
    """Sends this much of a hold, and frees the rest. It is safe to repeat."""
    return await capture_hold(backend, who, intent_id, body.amount)


@router.get("/payments/{intent_id}/approval")
async def get_approval_request(
    intent_id: Id, who: ReaderOrSigner, backend: Paylatch
) -> ApprovalRequestView:
    """All that a person should see before they sign. 404 if nobody was ever asked."""
    return await read_approval_request(backend, who, intent_id)


@router.get("/payments/{intent_id}/statement")
async def get_approval_statement(
    intent_id: Id, query: InQuery[VerdictQuery], who: Signer, backend: Paylatch
) -> StatementView:
    statement = await backend.read(
        who,
        lambda a: approval_statement(a, find_payment(a, intent_id), query.verdict, wall_ms()),
    )
    return StatementView(statement=statement.text)


@router.post("/payments/{intent_id}/approvals")
async def answer_approval(
    intent_id: Id, body: AnswerDocument, who: Giving[AnswerApproval], backend: Paylatch
) -> PaymentView:
    """A statement works once. While the agent is paused, an approved payment stays frozen."""
    command = AnswerApproval(intent_id, body.to_signed())
    return await answer_request(backend, who, command, body.note)
