"""What stands above every policy: the account's caps and pause, and risk levels."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import PauseAccount, ResumeAccount, SetAccountCaps, SetRiskLevel
from paylatch_schemas.documents.fields import Document, Id
from paylatch_schemas.policy import RiskLevel
from paylatch_services.gateway.access import Giving, Paylatch, Reader
from paylatch_services.gateway.routes.agents import Switch
from paylatch_services.operations.agents.budget import BudgetView
from paylatch_services.operations.caps import AccountCaps, account_budgets
from paylatch_services.operations.paging import Page

router = APIRouter(tags=["oversight"])


class RiskLevelDocument(Document):
    level: RiskLevel = Field(description="`elevated` asks a person; `high` denies.")


class RiskView(BaseModel):
    id: str
    level: RiskLevel


@router.put("/account/caps")
async def set_account_caps(
    body: AccountCaps, who: Giving[SetAccountCaps], backend: Paylatch
) -> AccountCaps:
    """What all agents together may spend. It replaces the caps that were set."""
    await backend.command(who, body.to_command())
    return body


@router.get("/account/budget")
async def get_account_budget(who: Reader, backend: Paylatch) -> Page[BudgetView]:
    """For each currency that has a cap or has been spent."""
    return Page(items=await backend.read(who, account_budgets), next=None)


@router.post("/account/pause")
async def pause_account(who: Giving[PauseAccount], backend: Paylatch) -> Switch:
    """The kill switch for every agent at once, also for those created later."""
    await backend.command(who, PauseAccount())
    return Switch(id=who.account, paused=True)


@router.post("/account/resume")
async def resume_account(who: Giving[ResumeAccount], backend: Paylatch) -> Switch:
    """An agent that was paused by itself stays paused."""
    await backend.command(who, ResumeAccount())
    return Switch(id=who.account, paused=False)


@router.put("/agents/{id}/risk")
async def set_agent_risk(
    id: Id, body: RiskLevelDocument, who: Giving[SetRiskLevel], backend: Paylatch
) -> RiskView:
    """Applies to unsent payments too. A monitor can raise the level; only the owner lowers it."""
    await backend.command(who, SetRiskLevel("agent", id, body.level))
    return RiskView(id=id, level=body.level)


@router.put("/payees/{id}/risk")
async def set_payee_risk(
    id: Id, body: RiskLevelDocument, who: Giving[SetRiskLevel], backend: Paylatch
) -> RiskView:
    """Applies to unsent payments too. A monitor can raise the level; only the owner lowers it."""
    await backend.command(who, SetRiskLevel("payee", id, body.level))
    return RiskView(id=id, level=body.level)
