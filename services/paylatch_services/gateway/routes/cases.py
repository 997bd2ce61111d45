"""Payments that need a person."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Id, Line, Time
from paylatch_schemas.events import CaseCause
from paylatch_schemas.minting import attach
from paylatch_schemas.money import format_amount
from paylatch_schemas.statements import Finding
from paylatch_schemas.times import format_time, parse_time
from paylatch_services.gateway import payments
from paylatch_services.gateway.access import Owner, Paylatch, Reader
from paylatch_services.gateway.paging import Page, Paging, QueryModel, cut_page
from paylatch_services.gateway.payment_view import PaymentView
from paylatch_services.gateway.routes.approvers import SignedDocument, StatementView
from paylatch_streams.core.account import Account, Stray, case_place
from paylatch_streams.core.findings import find_case, finding_statement
from paylatch_streams.core.payment import Case, Payment
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter(tags=["cases"])


class CasesQuery(Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,16}-[0-9]{1,16}$")


class FindingQuery(QueryModel):
    finding: Finding
    provider_ref: Line | None = Field(None, description="Required for `paid`.")


class SignedFindingDocument(SignedDocument):
    note: str = Field(pattern=r"\S", description="How you know. Kept outside the journal.")


class Assignment(Document):
    owner: Line
    due_at: Time | None = None


class StrayLineView(BaseModel):
    key: str | None
    funding: str
    direction: str
    amount: str
    currency: str
    booked_on: str

    @classmethod
    def of(cls, stray: Stray) -> "StrayLineView":
        line = stray.line
        return cls(
            key=line.key,
            funding=stray.funding,
            direction=line.direction,
            amount=format_amount(line.amount_minor, line.currency),
            currency=line.currency,
            booked_on=line.booked_on,
        )


class CaseView(BaseModel):
    id: str
    intent_id: str | None = Field(description="None for a statement's line that is unknown to us.")
    status: str | None = Field(description="The payment's.")
    line: StrayLineView | None = None
    cause: CaseCause
    owner: str
    opened_at: str
    due_at: str
    overdue: bool

    @classmethod
    def of(cls, about: Payment | Stray, case: Case) -> "CaseView":
        payment = about if isinstance(about, Payment) else None
        return cls(
            id=case.id,
            intent_id=payment.intent_id if payment else None,
            status=payment.status.value if payment else None,
            line=StrayLineView.of(about) if isinstance(about, Stray) else None,
            cause=case.cause,
            owner=case.owner,
            opened_at=format_time(case.opened_at_ms),
            due_at=format_time(case.due_at_ms),
            overdue=case.overdue if payment else case.due_at_ms <= wall_ms(),
        )


@router.get("/cases")
async def list_cases(
    query: Annotated[CasesQuery, Query()], who: Reader, backend: Paylatch
) -> Page[CaseView]:
    """Open cases, the earliest due first."""
    due_ms, seq = map(int, (query.cursor or "0-0").split("-"))

    def look(account: Account) -> list[tuple[Payment | Stray, Case]]:
        archive, most = backend.history.archive, query.limit + 1
        places = archive.keys(account.open_strays.name, account.id, case_place(due_ms, seq), most)
        subjects: list[Payment | Stray] = [
            *(account.payments[each] for each in archive.cases(account.id, (due_ms, seq), most)),
            *(account.strays[account.open_strays[place]] for place in places),
        ]
        found = [(about, about.case) for about in subjects if about.case]
        return sorted(found, key=lambda each: (each[1].due_at_ms, each[0].seq))

    found = await backend.history.read(who.account, look)
    cases, cursor = cut_page(found, query.limit, lambda last: f"{last[1].due_at_ms}-{last[0].seq}")
    return Page(items=[CaseView.of(*each) for each in cases], next=cursor)


@router.get("/cases/{id}")
async def get_case(id: Id, who: Reader, backend: Paylatch) -> CaseView:
    """Answers 409 once the case is closed."""
    return await backend.history.read(who.account, lambda a: CaseView.of(*find_case(a, id)))


@router.post("/cases/{id}/assign")
async def assign_case(id: Id, body: Assignment, who: Owner, backend: Paylatch) -> CaseView:
    due_at_ms = parse_time(body.due_at) if body.due_at else None
    await backend.command(who, commands.AssignCase(id, body.owner, due_at_ms))
    return await get_case(id, who, backend)


@router.get("/cases/{id}/statement")
async def get_finding_statement(
    id: Id, query: Annotated[FindingQuery, Query()], who: Owner, backend: Paylatch
) -> StatementView:
    statement = await backend.history.read(
        who.account,
        lambda a: finding_statement(a, id, query.finding, query.provider_ref, wall_ms()),
    )
    return StatementView(statement=statement.text)


@router.post("/cases/{id}/findings")
async def close_case(
    id: Id, body: SignedFindingDocument, who: Owner, backend: Paylatch
) -> PaymentView | StrayLineView:
    """Answers with what the case was about.

    `not_paid` is refused while a request could still arrive at the rail and pay, and while the rail
    says `pending`.
    """
    await backend.command(who, commands.CloseCase(id, body.to_signed()), attach(note=body.note))
    if stray := await backend.history.read(who.account, lambda a: a.strays.get(id)):
        return StrayLineView.of(stray)
    intent_id = await backend.history.read(who.account, lambda a: a.intent_of_case[id])
    return await payments.read(backend, who, intent_id)
