"""Standing mandates, their runs, and the signals that open some runs."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import (
    ConfirmRun,
    PlanSkip,
    ReportSignal,
    ResumeMandate,
    RevokeMandate,
    SetMandate,
    SkipRun,
    SuspendMandate,
    UndoSkip,
)
from paylatch_schemas.documents.fields import Document, Id, Time
from paylatch_schemas.documents.mandate import MandateDocument
from paylatch_schemas.times import parse_time
from paylatch_services.gateway.access import Giving, PageQuery, Paylatch, ReaderOrAgent
from paylatch_services.operations import mandates
from paylatch_services.operations.mandates import MandateView
from paylatch_services.operations.paging import Page, page_of_table
from paylatch_services.operations.runs import RunView, open_runs, with_purposes
from paylatch_streams.core.mandates.lifecycle import find_mandate
from paylatch_streams.core.mandates.runs import find_run
from paylatch_streams.core.mandates.state import MandateStatus

router = APIRouter(tags=["mandates"])


class Stopped(BaseModel):
    id: str
    status: MandateStatus


class ComingRun(Document):
    due_at: Time = Field(description="When the run falls due, as `next_runs` gives it.")


class SignalDocument(Document):
    id: Id = Field(description="Of this report. A retry does nothing.")
    name: Id
    value: str = Field(max_length=256, description="It stays in the journal: no personal data.")


class SignalView(BaseModel):
    id: str
    new: bool


@router.put("/mandates/{id}")
async def set_mandate(
    id: Id, body: MandateDocument, who: Giving[SetMandate], backend: Paylatch
) -> MandateView:
    """Registers a mandate or amends it. What it has spent, and when it last fired, carry over.

    Check `next_runs` and `warnings` in the answer to see that a schedule means what you meant.
    """
    await mandates.save(backend, who, id, body)
    return await mandates.read(backend, who, id)


@router.get("/mandates")
async def list_mandates(
    paging: PageQuery, who: ReaderOrAgent, backend: Paylatch
) -> Page[MandateView]:
    return await mandates.page(backend, who, paging)


@router.get("/mandates/{id}")
async def get_mandate(id: Id, who: ReaderOrAgent, backend: Paylatch) -> MandateView:
    return await mandates.read(backend, who, id)


@router.post("/mandates/{id}/suspend")
async def suspend_mandate(id: Id, who: Giving[SuspendMandate], backend: Paylatch) -> MandateView:
    """Cancels its open runs and their unsent payments. Nothing fires until it is resumed."""
    return await mandates.suspend(backend, who, id)


@router.post("/mandates/{id}/resume")
async def resume_mandate(id: Id, who: Giving[ResumeMandate], backend: Paylatch) -> MandateView:
    await backend.command(who, ResumeMandate(id))
    return await mandates.read(backend, who, id)


@router.post("/mandates/{id}/revoke")
async def revoke_mandate(id: Id, who: Giving[RevokeMandate], backend: Paylatch) -> Stopped:
    """Final. Once this is answered, no further send under the mandate is permitted."""
    await backend.command(who, RevokeMandate(id))
    return Stopped(id=id, status="revoked")


@router.post("/mandates/{id}/skip")
async def skip_coming_run(
    id: Id, body: ComingRun, who: Giving[PlanSkip], backend: Paylatch
) -> MandateView:
    """The run will never open, and its agent is not told of it. The others come as usual."""
    await backend.command(who, PlanSkip(id, parse_time(body.due_at)))
    return await mandates.read(backend, who, id)


@router.post("/mandates/{id}/unskip")
async def unskip_coming_run(
    id: Id, body: ComingRun, who: Giving[UndoSkip], backend: Paylatch
) -> MandateView:
    """Lets a skipped run open after all. Answers 409 once its time has passed."""
    await backend.command(who, UndoSkip(id, parse_time(body.due_at)))
    return await mandates.read(backend, who, id)


@router.get("/runs")
async def list_open_runs(paging: PageQuery, who: ReaderOrAgent, backend: Paylatch) -> Page[RunView]:
    """Get today's price, then propose a new intent that names the run."""
    return await open_runs(backend, who, paging)


@router.get("/mandates/{id}/runs")
async def list_mandate_runs(
    id: Id, paging: PageQuery, who: ReaderOrAgent, backend: Paylatch
) -> Page[RunView]:
    """Every run that the mandate has had, oldest first, the missed ones too."""
    await backend.read(who, lambda account: find_mandate(account, id, who.agent))
    page = await page_of_table(
        backend, who, paging, lambda a: a.runs_of_mandate, RunView.of, group=id
    )
    await with_purposes(backend, who, page.items)
    return page


@router.get("/runs/{id}")
async def get_run(id: Id, who: ReaderOrAgent, backend: Paylatch) -> RunView:
    run = await backend.read(who, lambda a: RunView.of(a, find_run(a, id, who.agent).id))
    await with_purposes(backend, who, [run])
    return run


@router.post("/runs/{id}/confirm")
async def confirm_run(id: Id, who: Giving[ConfirmRun], backend: Paylatch) -> RunView:
    await backend.command(who, ConfirmRun(id))
    return await get_run(id, who, backend)


@router.post("/runs/{id}/skip")
async def skip_run(id: Id, who: Giving[SkipRun], backend: Paylatch) -> RunView:
    """Its payment, if it has one, is cancelled. Answers 409 once that has been sent."""
    await backend.command(who, SkipRun(id))
    return await get_run(id, who, backend)


@router.post("/signals")
async def report_signal(
    body: SignalDocument, who: Giving[ReportSignal], backend: Paylatch
) -> SignalView:
    """A condition fires when it becomes true, and not again until it has been false."""
    reply = await backend.command(who, ReportSignal(body.id, body.name, body.value))
    return SignalView(id=body.id, new=reply.appended)
