"""An agent's or a payee's risk level. Raising it takes one tap, and lowering it a page."""

from typing import Annotated, Final, Literal

from fastapi import APIRouter, Response
from pydantic import TypeAdapter

from paylatch_schemas.commands import SetRiskLevel
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.policy import RiskLevel
from paylatch_services.console.access import Owner, giving
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_streams.core.account import Account, find_agent, find_payee

router = APIRouter()

Subject = Literal["agent", "payee"]

_SET_AGAIN: Final = N_("The risk level was set after your page was loaded, so it stays as it is.")


@router.get("/risk/{subject}/{id}")
async def lower_risk_page(visit: Owner, subject: Subject, id: Id) -> Response:
    def look(account: Account) -> dict[str, object]:
        name = find_agent(account, id).id if subject == "agent" else find_payee(account, id).name
        return {"name": name, "rating": account.risk_rating_of(subject, id)}

    return visit.page("agents/lower_risk.html", subject=subject, id=id, **await visit.read(look))


@router.post("/risk/{subject}/{id}")
async def set_risk(
    visit: Annotated[Visit, giving(SetRiskLevel, when_late=_SET_AGAIN)], subject: Subject, id: Id
) -> Response:
    """A form that raises the level has seen nothing, so the ledger never lets it lower one."""
    level: RiskLevel = TypeAdapter(RiskLevel).validate_python(visit.field("level"))
    await visit.backend.command(visit.who, SetRiskLevel(subject, id, level))
    return visit.redirect(f"{ROOT}/{subject}s/{id}", N_("The risk level is set."))
