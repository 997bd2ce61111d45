"""The operator's customers: listing, suspending and closing their accounts."""

from dataclasses import replace
from itertools import islice

from fastapi import APIRouter
from pydantic import BaseModel

from paylatch_schemas.commands import (
    AccountCommand,
    CloseAccount,
    ReopenAccount,
    SuspendAccount,
    UnsuspendAccount,
)
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, InQuery, Operator, Paylatch
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, cut_page
from paylatch_streams.core.accounts.state import AccountState

router = APIRouter(tags=["accounts"])


class AccountStanding(BaseModel):
    id: str
    state: AccountState


class AccountsQuery(Paging):
    state: AccountState | None = None


@router.get("/accounts")
async def list_accounts(
    query: InQuery[AccountsQuery], _: Operator, backend: Paylatch
) -> Page[AccountStanding]:
    history = backend.history
    await backend.catch_up_everywhere()
    with history.archive.transaction():
        ids = sorted(each for each in history.archive.accounts() if each > (query.cursor or ""))
        every = (AccountStanding(id=id, state=history.account(id).setup.state) for id in ids)
        wanted = (each for each in every if query.state in (None, each.state))
        found = list(islice(wanted, query.limit + 1))
    page, cursor = cut_page(found, query.limit, lambda last: last.id)
    return Page(items=list(page), next=cursor)


async def _change(
    backend: Backend, who: Principal, id: str, command: AccountCommand, state: AccountState
) -> AccountStanding:
    await backend.command(replace(who.within(id), arrival=backend.history.arrival(id)), command)
    return AccountStanding(id=id, state=state)


@router.post("/accounts/{id}/suspend")
async def suspend_account(
    id: Id, who: Giving[SuspendAccount], backend: Paylatch
) -> AccountStanding:
    """As a pause of the whole account, which no owner can lift."""
    return await _change(backend, who, id, SuspendAccount(), "suspended")


@router.post("/accounts/{id}/unsuspend")
async def unsuspend_account(
    id: Id, who: Giving[UnsuspendAccount], backend: Paylatch
) -> AccountStanding:
    """The owner's own pauses stay."""
    return await _change(backend, who, id, UnsuspendAccount(), "active")


@router.post("/accounts/{id}/close")
async def close_account(id: Id, who: Giving[CloseAccount], backend: Paylatch) -> AccountStanding:
    """Cancels what is unsent, and ends sessions, webhooks, mandates and all tokens but auditors'.

    Answers 409 `money_in_doubt` while a payment is at its rail, or a case is open.
    """
    return await _change(backend, who, id, CloseAccount(), "closed")


@router.post("/accounts/{id}/reopen")
async def reopen_account(id: Id, who: Giving[ReopenAccount], backend: Paylatch) -> AccountStanding:
    """As suspended. What the closing ended stays ended, so reissue the owner's token."""
    return await _change(backend, who, id, ReopenAccount(), "suspended")
