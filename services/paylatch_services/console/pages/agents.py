"""The fleet, and one agent's page."""

from typing import Final

from fastapi import APIRouter, Response

from paylatch_common.policy_files import policy_json
from paylatch_schemas.commands import RevokeDelegation
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_services.console.access import Giving, Reader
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


@router.post("/delegations/{id}/revoke")
async def revoke_delegation(visit: Giving[RevokeDelegation], id: Id) -> Response:
    await visit.backend.command(visit.who, RevokeDelegation(id))
    return _back(visit, N_("The delegation is revoked, with those below it."))
