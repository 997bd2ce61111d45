"""An agent asks for a payee, and a person signs."""

from fastapi import APIRouter, Response

from paylatch_schemas.commands import AnswerPayeeRequest, RequestPayee
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import (
    Giving,
    InQuery,
    PageQuery,
    Paylatch,
    RequestReader,
    Signer,
)
from paylatch_services.gateway.routes.approvers import StatementView
from paylatch_services.gateway.routes.payments import AnswerDocument, VerdictQuery
from paylatch_services.operations import payee_requests
from paylatch_services.operations.paging import Page
from paylatch_services.operations.payee_requests import PayeeRequestDocument, PayeeRequestView
from paylatch_streams.core.account import Account, find_payee_request
from paylatch_streams.core.accounts.payees.requests import request_statement
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter(tags=["payees"])


@router.post(
    "/payee-requests",
    status_code=201,
    responses={200: {"model": PayeeRequestView, "description": "A repeat of an earlier request."}},
)
async def request_payee(
    body: PayeeRequestDocument, response: Response, who: Giving[RequestPayee], backend: Paylatch
) -> PayeeRequestView:
    """It needs `may_request_payees` in the policy. Other words replace a request that waits."""
    request, is_new = await payee_requests.request_payee(backend, who, body)
    response.status_code = 201 if is_new else 200
    return request


@router.get("/payee-requests")
async def list_payee_requests(
    paging: PageQuery, who: RequestReader, backend: Paylatch
) -> Page[PayeeRequestView]:
    """Those that wait for a person. An agent sees its own."""
    return await payee_requests.find_payee_requests(backend, who, paging)


@router.get("/payee-requests/{id}")
async def get_payee_request(id: Id, who: RequestReader, backend: Paylatch) -> PayeeRequestView:
    return await payee_requests.read_payee_request(backend, who, id)


@router.get("/payee-requests/{id}/statement")
async def get_payee_request_statement(
    id: Id, query: InQuery[VerdictQuery], who: Signer, backend: Paylatch
) -> StatementView:
    def look(account: Account) -> str:
        request = find_payee_request(account, id)
        return request_statement(account, request, query.verdict, wall_ms()).text

    return StatementView(statement=await backend.read(who, look))


@router.post("/payee-requests/{id}/approvals")
async def answer_payee_request(
    id: Id, body: AnswerDocument, who: Giving[AnswerPayeeRequest], backend: Paylatch
) -> PayeeRequestView:
    """The last approval saves the payee, and adds it to the policy of the agent that asked."""
    command = AnswerPayeeRequest(id, body.to_signed())
    return await payee_requests.answer_payee_request(backend, who, command, body.note)
