"""The fleet, one agent's page, and retiring an agent."""

from collections.abc import Sequence
from itertools import islice
from typing import Final

from fastapi import APIRouter, Response

from paylatch_common.policy_files import policy_json
from paylatch_schemas.commands import RetireAgent, RevokeDelegation
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_services.console.access import Giving, Owner, Reader
from paylatch_services.console.delegations import delegation_trees
from paylatch_services.console.fleet import AgentCard
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.paging import cut_page
from paylatch_services.operations.payee_requests import all_waiting
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.account import EVERY_AGENT, Account, find_agent, find_working_agent
from paylatch_streams.core.engine.snapshots import usage
from paylatch_streams.core.payments.state import Status
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

AGENTS_ON_A_PAGE: Final = 24
_MOST_COUNTED: Final = 99
_PAYEES_NAMED: Final = 8


@router.get("/agents")
async def fleet_page(visit: Reader, cursor: str = "") -> Response:
    archive, waits = visit.backend.history.archive, PaymentFilter(status=Status.AWAITING_APPROVAL)

    def look(account: Account) -> dict[str, object]:
        setup = account.setup
        ids, next_cursor = _page_of_agents(account, cursor, retired=False)
        spent = ((caps, account.spend_of(EVERY_AGENT, caps.currency)) for caps in setup.caps)
        return {
            "setup": setup,
            "cards": [AgentCard.of(archive, account, account.agents[id], 14) for id in ids],
            "cursor": next_cursor,
            "has_retired": any(agent.retired for agent in account.agents.values()),
            "together": {c.currency: usage(c, s, setup.timezone, wall_ms()) for c, s in spent},
            "waiting": len(archive.payments(account.id, waits, None, _MOST_COUNTED + 1)),
            "requests": len(all_waiting(account)),
        }

    return visit.page("agents/fleet.html", most_counted=_MOST_COUNTED, **await visit.read(look))


@router.get("/agents-retired")
async def retired_agents_page(visit: Reader, cursor: str = "") -> Response:
    ids, next_cursor = await visit.read(lambda a: _page_of_agents(a, cursor, retired=True))
    return visit.page("agents/retired.html", ids=ids, cursor=next_cursor)


def _page_of_agents(
    account: Account, cursor: str, *, retired: bool
) -> tuple[Sequence[str], str | None]:
    ids = (it.id for it in account.agents.values() if it.retired == retired and it.id > cursor)
    return cut_page(list(islice(ids, AGENTS_ON_A_PAGE + 1)), AGENTS_ON_A_PAGE, str)


@router.get("/agents/{id}")
async def agent_page(visit: Reader, id: Id, cursor: Id | None = None) -> Response:
    archive = visit.backend.history.archive

    def look(account: Account) -> dict[str, object]:
        card = AgentCard.of(archive, account, find_agent(account, id), 30)
        policy = policy_json(PolicyDocument.of(account.policy_of(id)))
        payable = (each for each in policy["payees"] if not account.is_retired_payee(each))
        trees, next_cursor = delegation_trees(archive, account, id, cursor)
        return {
            "setup": account.setup,
            "card": card,
            "policy": policy,
            "payees": {each: account.payees.get(each) for each in islice(payable, _PAYEES_NAMED)},
            "trees": trees,
            "cursor": next_cursor,
        }

    return visit.page("agents/agent.html", **await visit.read(look))


@router.get("/agents/{id}/retire")
async def retire_agent_page(visit: Owner, id: Id) -> Response:
    def look(account: Account) -> list[str]:
        find_working_agent(account, id)
        live = (account.mandates[mandate] for mandate, _ in account.live_mandates.items())
        return [mandate.id for mandate in live if mandate.terms.agent == id]

    return visit.page("agents/retire.html", id=id, mandates=await visit.read(look))


@router.post("/agents/{id}/retire")
async def retire_agent(visit: Giving[RetireAgent], id: Id) -> Response:
    await visit.backend.command(visit.who, RetireAgent(id))
    return visit.redirect(f"{ROOT}/agents", N_("The agent is retired."))


def _back(visit: Visit, notice: str) -> Response:
    return visit.redirect(visit.field("next") or f"{ROOT}/agents", notice)


@router.post("/delegations/{id}/revoke")
async def revoke_delegation(visit: Giving[RevokeDelegation], id: Id) -> Response:
    await visit.backend.command(visit.who, RevokeDelegation(id))
    return _back(visit, N_("The delegation is revoked, with those below it."))
