"""Whom an account can pay, and where their money goes."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from paylatch_schemas.commands import RetirePayee, SavePayee, SignPayeeChange
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, InQuery, PageQuery, Paylatch, Reader, Signer
from paylatch_services.gateway.conditions import TAGGED, Conditional, set_etag
from paylatch_services.gateway.routes.approvers import SignedDocument, StatementView
from paylatch_services.gateway.routes.tokens import Retired
from paylatch_services.operations.editing import command_if, tag_of_payee
from paylatch_services.operations.paging import Page, RetiredPaging, page_of_table
from paylatch_services.operations.payees import (
    PayeeDocument,
    PayeeView,
    changes_of,
    spelled_destinations,
)
from paylatch_services.operations.payments.briefing import DestinationChangeView
from paylatch_streams.core.account import Account, find_payee
from paylatch_streams.core.accounts.payees.changes import payee_statement, unsigned_changes
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter(tags=["payees"])


class ChangedPayee(BaseModel):
    id: str
    name: str
    changes: list[DestinationChangeView]

    @classmethod
    def of(cls, account: Account, payee: Payee) -> "ChangedPayee":
        return cls(id=payee.id, name=payee.name, changes=changes_of(account, payee))


class PayeeStatementView(StatementView):
    name: str
    changes: list[DestinationChangeView]


@router.put("/payees/{id}", responses=TAGGED)
async def save_payee(
    id: Id,
    body: PayeeDocument,
    who: Giving[SavePayee],
    precondition: Conditional,
    backend: Paylatch,
    response: Response,
) -> PayeeView:
    """After a change of destination, payments wait for a person until one of them is sent."""

    def present_tag(account: Account) -> str | None:
        return tag_of_payee(payee) if (payee := account.payees.get(id)) else None

    command = SavePayee(id, body.name, spelled_destinations(backend, body), body.category)
    await command_if(backend, who, command, precondition, present_tag)
    return await get_payee(id, who, backend, response)


@router.post("/payees/{id}/retire")
async def retire_payee(id: Id, who: Giving[RetirePayee], backend: Paylatch) -> Retired:
    """For good. No policy can allow it again, and what is unsent to it is cancelled."""
    await backend.command(who, RetirePayee(id))
    return Retired(id=id)


@router.get("/payees")
async def list_payees(
    query: InQuery[RetiredPaging], who: Reader, backend: Paylatch
) -> Page[PayeeView]:
    return await page_of_table(
        backend, who, query, lambda account: account.payees, PayeeView.of, query.lists
    )


@router.get("/payee-changes")
async def list_payee_changes(
    paging: PageQuery, who: Signer, backend: Paylatch
) -> Page[ChangedPayee]:
    """The payees whose changed destination waits for a signature."""
    return await page_of_table(
        backend,
        who,
        paging,
        lambda account: account.payees,
        ChangedPayee.of,
        lambda account, payee: bool(unsigned_changes(account, payee)),
    )


@router.get("/payees/{id}", responses=TAGGED)
async def get_payee(id: Id, who: Reader, backend: Paylatch, response: Response) -> PayeeView:
    def look(account: Account) -> PayeeView:
        payee = find_payee(account, id)
        set_etag(response, tag_of_payee(payee))
        return PayeeView.of(account, payee)

    return await backend.read(who, look)


@router.get("/payees/{id}/statement")
async def get_payee_statement(id: Id, who: Signer, backend: Paylatch) -> PayeeStatementView:
    """What an approver signs to vouch for the payee's changed destinations."""

    def look(account: Account) -> PayeeStatementView:
        text, payee = payee_statement(account, id, wall_ms()).text, account.payees[id]
        changes = changes_of(account, payee)
        return PayeeStatementView(statement=text, name=payee.name, changes=changes)

    return await backend.read(who, look)


@router.post("/payees/{id}/approvals")
async def sign_payee_change(
    id: Id, body: SignedDocument, who: Giving[SignPayeeChange], backend: Paylatch
) -> PayeeView:
    """Later payments need no approval for the change. Those that wait already still do."""
    await backend.command(who, SignPayeeChange(id, body.to_signed()))
    return await backend.read(who, lambda account: PayeeView.of(account, account.payees[id]))
