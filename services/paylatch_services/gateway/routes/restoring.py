"""Accounts that a restore has held, and the statements that tell what it lost."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import NoteStatement, ReleaseSends
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, Operator, PageQuery, Paylatch
from paylatch_services.operations.books import periods
from paylatch_services.operations.books.periods import Days
from paylatch_services.operations.paging import Page, cut_page
from paylatch_streams.core.account import Account

router = APIRouter(tags=["restoring"])


class RestoreView(BaseModel):
    seq: int = Field(description="Of the entry that records the latest restore.")
    held: bool = Field(description="Nothing is sent until the operator releases the account.")
    statements_needed: list[Days] = Field(description="While any is, new payments are looked up.")

    @classmethod
    def of(cls, account: Account) -> "RestoreView | None":
        if (restore := account.setup.restore) is None:
            return None
        needed = periods.needed_since_restore(account)
        return cls(seq=restore.seq, held=restore.held, statements_needed=needed)


class HoldView(BaseModel):
    id: str
    restore: RestoreView | None

    @classmethod
    def of(cls, account: Account) -> "HoldView":
        return cls(id=account.id, restore=RestoreView.of(account))


@router.get("/accounts/held")
async def list_held_accounts(paging: PageQuery, _: Operator, backend: Paylatch) -> Page[HoldView]:
    history = backend.history
    await backend.catch_up_everywhere()
    with history.archive.transaction():
        names = sorted(each for each in history.archive.accounts() if each > (paging.cursor or ""))
        held = [name for name in names if history.account(name).setup.is_held]
        page, cursor = cut_page(held, paging.limit, str)
        return Page(items=[HoldView.of(history.account(name)) for name in page], next=cursor)


@router.post("/accounts/{id}/release")
async def release_account(id: Id, who: Giving[ReleaseSends], backend: Paylatch) -> HoldView:
    """Permits sends again. The agents stay paused until their owner resumes them."""
    await backend.command(who.within(id), ReleaseSends())
    return await backend.history.read(id, HoldView.of)


@router.post("/reconciliation/statements")
async def note_statement(body: Days, who: Giving[NoteStatement], backend: Paylatch) -> HoldView:
    """Says that every payment sent on these days is among the lines that were reconciled."""
    await periods.note_statement(backend, who, body)
    return await backend.read(who, HoldView.of)
