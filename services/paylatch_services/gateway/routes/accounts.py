"""Accounts and their funding, which only an operator sets."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import OpenAccount, RotateToken, SetFunding
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Anyone, Giving, OperatorGiving, Paylatch, Reader
from paylatch_services.gateway.routes.restoring import RestoreView
from paylatch_services.operations.accounts import (
    FundingDocument,
    FundingSource,
    NewAccount,
    grant_funding,
    open_account,
)
from paylatch_services.operations.tokens import Token, rotate
from paylatch_streams.core.access.credentials import OWNER
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.state import AccountState

router = APIRouter(tags=["accounts"])


class AccountView(BaseModel):
    id: str
    state: AccountState
    timezone: str
    funding: list[FundingSource]
    paused: bool
    restore: RestoreView | None = Field(description="None unless the ledger was ever restored.")
    seq: int
    head: str = Field(description="The latest entry's hash. Keep it, to verify a later export.")

    @classmethod
    def of(cls, account: Account) -> "AccountView":
        setup = account.setup
        return cls(
            id=account.id,
            state=setup.state,
            timezone=setup.timezone,
            funding=[FundingSource(id=s.id, rail=s.rail, source=s.source) for s in setup.funding],
            paused=setup.paused,
            restore=RestoreView.of(account),
            seq=account.head.seq,
            head=account.head.hash,
        )


class Identity(BaseModel):
    role: str
    account: str | None
    agent: str | None
    timezone: str | None = Field(description="The account's.")
    delegation: str | None = Field(None, exclude_if=lambda value: value is None)


@router.post("/accounts", status_code=201)
async def create_account(body: NewAccount, who: Giving[OpenAccount], backend: Paylatch) -> Token:
    """Answers with the owner's token. May be retried until that token has been used."""
    return Token(id=body.id, token=await open_account(backend, who, body))


@router.put("/accounts/{id}/funding")
async def set_funding(
    id: Id, body: FundingDocument, who: Giving[SetFunding], backend: Paylatch
) -> FundingDocument:
    operator = replace(who.within(id), arrival=backend.history.arrival(id))
    await grant_funding(backend, operator, body)
    return body


@router.post("/accounts/{id}/token")
async def reissue_owner_token(id: Id, who: OperatorGiving[RotateToken], backend: Paylatch) -> Token:
    """The owner's earlier token stops working."""
    return Token(id=id, token=await rotate(backend, who.within(id), OWNER))


@router.get("/account")
async def get_account(who: Reader, backend: Paylatch) -> AccountView:
    return await backend.read(who, AccountView.of)


@router.get("/whoami")
async def who_am_i(who: Anyone, backend: Paylatch) -> Identity:
    return Identity(
        role=who.role,
        account=who.account or None,
        agent=who.agent,
        timezone=await backend.read(who, lambda a: a.setup.timezone) if who.account else None,
        delegation=who.delegation,
    )
