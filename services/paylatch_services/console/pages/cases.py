"""Payments that need a person: who looks into each, and by when."""

import re
from typing import Final, Literal

from fastapi import APIRouter, Response
from pydantic import ValidationError

from paylatch_schemas.commands import AssignCase, ReconcileLine, ReopenCase
from paylatch_schemas.documents.fields import Id
from paylatch_services.console import typed
from paylatch_services.console.access import Giving, Reader
from paylatch_services.console.case_page import (
    MISTAKES,
    Subject,
    as_field,
    mistakes_of,
    show_case,
)
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT
from paylatch_services.operations import cases
from paylatch_services.operations.cases import Assignment
from paylatch_streams.core.refusals import Refusal

router = APIRouter()

_PAGE: Final = 50


@router.get("/cases")
async def cases_page(
    visit: Reader, cursor: str | None = None, state: Literal["open", "closed"] = "open"
) -> Response:
    query = cases.CasesQuery(cursor=cursor, limit=_PAGE, state=state)
    page = await cases.page(visit.backend, visit.who, query)
    subjects = await visit.read(lambda a: [Subject.of(a, case) for case in page.items])
    template = "cases/list.html" if state == "open" else "cases/closed_list.html"
    return visit.page(template, subjects=subjects, cursor=page.next)


@router.get("/cases/{id}")
async def case_page(id: Id, visit: Reader) -> Response:
    return await show_case(visit, id)


@router.post("/cases/{id}/reopen")
async def reopen(id: Id, visit: Giving[ReopenCase]) -> Response:
    case = await cases.reopen(visit.backend, visit.who, id)
    return visit.redirect(f"{ROOT}/cases/{case.id}", N_("A case about this is open again."))


@router.post("/cases/{id}/match")
async def match(id: Id, visit: Giving[ReconcileLine]) -> Response:
    try:
        named = cases.Matching(
            intent_ids=re.findall(r"[^\s,;\uff0c\u3001]+", visit.field("intent_ids"))
        )
        await cases.match_line(visit.backend, visit.who, id, named)
    except (ValidationError, Refusal):
        return await show_case(visit, id, 422, {"intent_ids": MISTAKES["intent_ids"]})
    then = N_(
        "The line is booked as theirs. Now close the case, and clear it to the funding source."
    )
    return visit.redirect(f"{ROOT}/cases/{id}", then)


@router.post("/cases/{id}/assign")
async def assign(id: Id, visit: Giving[AssignCase]) -> Response:
    due_at = typed.instant(visit.field("due_at"), visit.timezone)
    if not due_at.startswith("2"):  # A mistyped year is refused below, with any other mistake.
        due_at = ""
    try:
        assignment = Assignment(owner=visit.field("owner"), due_at=due_at)
    except ValidationError as error:
        return await show_case(visit, id, 422, mistakes_of(error))
    case = await cases.read(visit.backend, visit.who, id)
    if case.closed_at:
        return await show_case(visit, id, 409)
    if visit.field("due_at") == as_field(visit, case.due_at):  # The field drops the seconds.
        assignment = Assignment(owner=assignment.owner)
    await visit.backend.command(visit.who, assignment.to_command(id))
    return visit.redirect(f"{ROOT}/cases/{id}", N_("The case is assigned."))
