"""The kill switches. A pause takes one tap, and a resume has a page that says what follows."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import PauseAccount, PauseAgent, ResumeAccount, ResumeAgent
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Owner, giving
from paylatch_services.console.frozen import Frozen
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit, local_path
from paylatch_streams.core.account import Account, find_working_agent

router = APIRouter()

_PAUSED_AGAIN: Final = N_("It was paused again after your page was loaded, so it stays paused.")


def _back(visit: Visit, notice: str | None) -> Response:
    return visit.redirect(visit.field("next") or f"{ROOT}/agents", notice)


async def _ask_to_resume(visit: Visit, agent_id: str | None) -> Response:
    back = local_path(visit.request.query_params.get("next", f"{ROOT}/agents"))

    def look(account: Account) -> dict[str, object] | None:
        switch = find_working_agent(account, agent_id) if agent_id else account.setup
        if not switch.paused:
            return None
        frozen = Frozen.of(account, agent_id)
        return {"setup": account.setup, "seen_seq": switch.pause_seq, "frozen": frozen}

    if (values := await visit.read(look)) is None:
        return visit.redirect(back)
    return visit.page("switches/resume.html", agent=agent_id, back=back, **values)


@router.post("/agents/{id}/pause")
async def pause_agent(visit: Giving[PauseAgent], id: Id) -> Response:
    await visit.backend.command(visit.who, PauseAgent(id))
    return _back(visit, N_("The agent is paused. Its waiting payments are frozen."))


@router.get("/agents/{id}/resume")
async def ask_to_resume_agent(visit: Owner, id: Id) -> Response:
    return await _ask_to_resume(visit, id)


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
    return _back(visit, None if visit.person else N_("Everything is paused."))


@router.get("/account/resume")
async def ask_to_resume_everything(visit: Owner) -> Response:
    return await _ask_to_resume(visit, None)


@router.post("/account/resume")
async def resume_everything(
    visit: Annotated[Visit, giving(ResumeAccount, when_late=_PAUSED_AGAIN)],
) -> Response:
    await visit.backend.command(visit.who, ResumeAccount())
    return _back(visit, N_("The account is resumed. Agents that were paused singly stay paused."))
