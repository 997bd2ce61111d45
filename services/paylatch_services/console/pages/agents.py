"""The fleet, one agent's page, and the kill switches."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_common.policy_files import policy_json
from paylatch_schemas.commands import (
    PauseAccount,
    PauseAgent,
    ResumeAccount,
    ResumeAgent,
    RevokeDelegation,
)
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_services.console.access import Giving, Reader, giving
from paylatch_services.console.delegations import delegation_trees
from paylatch_services.console.fleet import AgentCard
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.paging import cut_page
from paylatch_services.operations.payee_requests import all_waiting
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.account import EVERY_AGENT, Account, find_agent
from paylatch_streams.core.engine.snapshots import usage
from paylatch_streams.core.payments.state import Status
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

AGENTS_ON_A_PAGE: Final = 24
_MOST_COUNTED: Final = 99
_PAUSED_AGAIN: Final = N_("It was paused again after your page was loaded, so it stays paused.")


@router.get("/agents")
async def fleet_page(visit: Reader, cursor: str = "") -> Response:
    archive, waits = visit.backend.history.archive, PaymentFilter(status=Status.AWAITING_APPROVAL)

    def look(account: Account) -> dict[str, object]:
        setup = account.setup
        found = archive.keys(account.agents.name, account.id, cursor, AGENTS_ON_A_PAGE + 1)
        ids, next_cursor = cut_page(found, AGENTS_ON_A_PAGE, str)
        spent = ((caps, account.spend_of(EVERY_AGENT, caps.currency)) for caps in setup.caps)
        return {
            "setup": setup,
            "cards": [AgentCard.of(archive, account, account.agents[id], 14) for id in ids],
            "cursor": next_cursor,
            "together": {c.currency: usage(c, s, setup.timezone, wall_ms()) for c, s in spent},
            "waiting": len(archive.payments(account.id, waits, None, _MOST_COUNTED + 1)),
            "requests": len(all_waiting(account)),
        }

    return visit.page("agents/fleet.html", most_counted=_MOST_COUNTED, **await visit.read(look))


@router.get("/agents/{id}")
async def agent_page(visit: Reader, id: Id, cursor: Id | None = None) -> Response:
    archive = visit.backend.history.archive

    def look(account: Account) -> dict[str, object]:
        card = AgentCard.of(archive, account, find_agent(account, id), 30)
        policy = policy_json(PolicyDocument.of(account.policy_of(id)))
        trees, next_cursor = delegation_trees(archive, account, id, cursor)
        return {
            "setup": account.setup,
            "card": card,
            "policy": policy,
            "trees": trees,
            "cursor": next_cursor,
        }

    return visit.page("agents/agent.html", **await visit.read(look))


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


@router.post("/delegations/{id}/revoke")
async def revoke_delegation(visit: Giving[RevokeDelegation], id: Id) -> Response:
    await visit.backend.command(visit.who, RevokeDelegation(id))
    return _back(visit, N_("The delegation is revoked, with those below it."))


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
