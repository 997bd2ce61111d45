"""Allowing an agent one payee, or taking one away, with the rest of its policy left as it is."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import AllowPayee, DisallowPayee
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.policy import Policy
from paylatch_services.console.access import Giving, Owner, Reader, giving
from paylatch_services.console.fleet import Search
from paylatch_services.console.language import N_
from paylatch_services.console.outlook import Doubts
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.paging import cut_page
from paylatch_services.operations.payees import is_found_by
from paylatch_streams.core.account import (
    Account,
    find_agent,
    find_payee,
    find_working_agent,
    refuse_retired_payee,
)
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.core.accounts.state import Agent

router = APIRouter()

_ON_A_PAGE: Final = 50
_NARROWED: Final = N_("The policy changed after your page was loaded, so the payee was not added.")


@router.get("/agents/{id}/payees")
async def agents_payees_page(visit: Reader, id: Id, q: Search = "", cursor: str = "") -> Response:
    """Those that the policy lists. A search looks among the others too."""

    def look(account: Account) -> dict[str, object]:
        agent, listed = find_agent(account, id), set(account.policy_of(id).payees)
        found = listed
        if q.strip():
            saved = (it for it in account.payees.values() if it.id in listed or not it.retired)
            found = {it.id for it in saved if is_found_by(q, it)} | (listed & {q.strip()})
        ids, next_cursor = cut_page(sorted(it for it in found if it > cursor), _ON_A_PAGE, str)
        payees = {each: account.payees.get(each) for each in ids}
        return {"agent": agent, "listed": listed, "payees": payees, "cursor": next_cursor}

    return visit.page("agents/payees.html", q=q, **await visit.read(look))


@router.get("/payees/{id}/allow")
async def allow_payee_page(visit: Owner, id: Id, agent: Id) -> Response:
    def look(account: Account) -> tuple[Agent, Policy, Payee]:
        refuse_retired_payee(account, id)
        return find_working_agent(account, agent), account.policy_of(agent), find_payee(account, id)

    working, policy, payee = await visit.read(look)
    doubts = await Doubts.of(visit, policy.without_payees().with_payee(id, allowed=True))
    return visit.page("payees/allow.html", agent=working, payee=payee, policy=policy, doubts=doubts)


@router.post("/agents/{id}/payees/{payee}")
async def allow_payee(
    visit: Annotated[Visit, giving(AllowPayee, when_late=_NARROWED)], id: Id, payee: Id
) -> Response:
    await visit.backend.command(visit.who, AllowPayee(id, payee))
    return visit.redirect(f"{ROOT}/payees/{payee}", N_("The agent may now pay this payee."))


@router.post("/agents/{id}/payees/{payee}/remove")
async def remove_payee(visit: Giving[DisallowPayee], id: Id, payee: Id) -> Response:
    await visit.backend.command(visit.who, DisallowPayee(id, payee))
    notice = N_("The agent may no longer pay that payee.")
    return visit.redirect(visit.field("next") or f"{ROOT}/agents/{id}/payees", notice)
