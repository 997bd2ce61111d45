"""The kill switches of the account and of each agent."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import PauseAccount, PauseAgent, ResumeAccount, ResumeAgent
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, giving
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit

router = APIRouter()

_PAUSED_AGAIN: Final = N_("It was paused again after your page was loaded, so it stays paused.")


def _back(visit: Visit, notice: str) -> Response:
    return visit.redirect(visit.field("next") or f"{ROOT}/agents", notice)


@router.post("/agents/{id}/pause")
async def pause_agent(visit: Giving[PauseAgent], id: Id) -> Response:
    await visit.backend.command(visit.who, PauseAgent(id))
    return _back(visit, N_("The agent is paused. Its waiting payments are frozen."))


@router.post("/agents/{id}/resume")
async def resume_agent(
    visit: Annotated[Visit, giving(ResumeAgent, when_late=_PAUSED_AGAIN)], id: Id
) -> Response:
    await visit.backend.command(visit.who, ResumeAgent(id))
    return _back(visit, N_("The agent's pause is lifted."))


@router.post("/account/pause")
async def pause_everything(visit: Giving[PauseAccount]) -> Response:
    await visit.backend.command(visit.who, PauseAccount())
    # Without the archive, the next page cannot show it.
    return visit.redirect(f"{ROOT}/agents", None if visit.person else N_("Everything is paused."))


@router.post("/account/resume")
async def resume_everything(
    visit: Annotated[Visit, giving(ResumeAccount, when_late=_PAUSED_AGAIN)],
) -> Response:
    await visit.backend.command(visit.who, ResumeAccount())
    return _back(visit, N_("The account is resumed. Agents that were paused singly stay paused."))
