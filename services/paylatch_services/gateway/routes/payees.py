"""Whom an account can pay, and where their money goes."""

from fastapi import APIRouter

from paylatch_schemas.commands import SavePayee, SignPayeeChange
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, PageQuery, Paylatch, Reader, Signer
from paylatch_services.gateway.routes.approvers import SignedDocument, StatementView
from paylatch_services.operations.paging import Page, page_of_table
from paylatch_services.operations.payees import (
    PayeeDocument,
    PayeeView,
    changes_of,
    spelled_destinations,
)
from paylatch_services.operations.payments.briefing import DestinationChangeView
from paylatch_streams.core.account import Account, find_payee
from paylatch_streams.core.accounts.payees.changes import payee_statement
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter(tags=["payees"])


class PayeeStatementView(StatementView):
    changes: list[DestinationChangeView]


@router.put("/payees/{id}")
async def save_payee(
    id: Id, body: PayeeDocument, who: Giving[SavePayee], backend: Paylatch
) -> PayeeView:
    """After a change of destination, payments wait for a person until one of them is sent."""
    destinations = spelled_destinations(backend, body)
    await backend.command(who, SavePayee(id, body.name, destinations, body.category))
    return await get_payee(id, who, backend)


@router.get("/payees")
async def list_payees(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[PayeeView]:
    return await page_of_table(backend, who, paging, lambda account: account.payees, PayeeView.of)


@router.get("/payees/{id}")
async def get_payee(id: Id, who: Reader, backend: Paylatch) -> PayeeView:
    return await backend.read(who, lambda a: PayeeView.of(a, find_payee(a, id)))


@router.get("/payees/{id}/statement")
async def get_payee_statement(id: Id, who: Signer, backend: Paylatch) -> PayeeStatementView:
    """What an approver signs to vouch for the payee's changed destinations."""

    def look(account: Account) -> PayeeStatementView:
        text = payee_statement(account, id, wall_ms()).text
        return PayeeStatementView(statement=text, changes=changes_of(account, account.payees[id]))

    return await backend.read(who, look)


@router.post("/payees/{id}/approvals")
async def sign_payee_change(
    id: Id, body: SignedDocument, who: Giving[SignPayeeChange], backend: Paylatch
) -> PayeeView:
    """Later payments need no approval for the change. Those that wait already still do."""
    await backend.command(who, SignPayeeChange(id, body.to_signed()))
    return await get_payee(id, who, backend)
