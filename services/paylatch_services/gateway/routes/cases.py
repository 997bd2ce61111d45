"""Payments that need a person."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from paylatch_schemas.events import CaseCause
from paylatch_schemas.times import format_time
from paylatch_services.gateway.access import Paylatch, Reader
from paylatch_services.gateway.paging import Page, Paging, cut_page
from paylatch_streams.core.account import Account
from paylatch_streams.core.payment import Case, Payment
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter(tags=["cases"])


class CasesQuery(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,16}-[0-9]{1,16}$")


class CaseView(BaseModel):
    id: str
    intent_id: str
    status: str = Field(description="The payment's.")
    cause: CaseCause
    owner: str
    opened_at: str
    due_at: str
    overdue: bool

    @classmethod
    def of(cls, payment: Payment, case: Case) -> "CaseView":
        return cls(
            id=case.id,
            intent_id=payment.intent_id,
            status=payment.status.value,
            cause=case.cause,
            owner=case.owner,
            opened_at=format_time(case.opened_at_ms),
            due_at=format_time(case.due_at_ms),
            overdue=wall_ms() >= case.due_at_ms,
        )


@router.get("/cases")
async def list_cases(
    query: Annotated[CasesQuery, Query()], who: Reader, backend: Paylatch
) -> Page[CaseView]:
    """Open cases, the earliest due first."""
    due_ms, seq = map(int, (query.cursor or "0-0").split("-"))

    def look(account: Account) -> list[tuple[Payment, Case]]:
        found = backend.history.archive.cases(account.id, (due_ms, seq), query.limit + 1)
        payments = [account.payments[intent_id] for intent_id in found]
        return [(payment, payment.case) for payment in payments if payment.case]

    found = await backend.history.read(who.account, look)
    cases, cursor = cut_page(found, query.limit, lambda last: f"{last[1].due_at_ms}-{last[0].seq}")
    return Page(items=[CaseView.of(*each) for each in cases], next=cursor)
