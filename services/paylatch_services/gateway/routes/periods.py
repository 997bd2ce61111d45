"""The periods that statements have listed, and the lock on the books."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import LockPeriod, NotePeriod
from paylatch_schemas.documents.fields import Document, Id
from paylatch_services.gateway.access import Giving, InQuery, Paylatch, Reader
from paylatch_services.operations.books import periods
from paylatch_services.operations.books.periods import Day, NotedView, Period, PeriodDocument
from paylatch_services.operations.paging import Page, Paging

router = APIRouter(tags=["books"])


class PeriodsQuery(Paging):
    funding: Id
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$")


class LockDocument(Document):
    last_day: Day


class LockView(BaseModel):
    locked_through: str | None


@router.get("/reconciliation/periods")
async def list_periods(
    query: InQuery[PeriodsQuery], who: Reader, backend: Paylatch
) -> Page[Period]:
    """The booking days that whole statements have listed, joined where they touch."""
    listed = await backend.read(who, lambda account: periods.imported(account, query.funding))
    start = int(query.cursor or 0)
    end = start + query.limit
    return Page(items=listed[start:end], next=str(end) if end < len(listed) else None)


@router.post("/reconciliation/periods")
async def note_period(
    body: PeriodDocument, who: Giving[NotePeriod], backend: Paylatch
) -> NotedView:
    """Says that a whole statement of these days was imported. Days yet to end are left out."""
    return await periods.note_period(backend, who, body)


@router.get("/books/lock")
async def get_lock(who: Reader, backend: Paylatch) -> LockView:
    locked = await backend.read(who, lambda account: account.setup.locked_through)
    return LockView(locked_through=locked)


@router.post("/books/lock")
async def lock_books(body: LockDocument, who: Giving[LockPeriod], backend: Paylatch) -> LockView:
    """Locks the books through this day, for good. Later news of it is booked on the day after."""
    await backend.command(who, LockPeriod(body.last_day))
    return await get_lock(who, backend)
