"""What stands above every policy: the account's caps and pause, and risk levels."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import PauseAccount, ResumeAccount, SetAccountCaps, SetRiskLevel
from paylatch_schemas.documents.fields import Amount, Currency, Document, Id
from paylatch_schemas.money import parse_amount
from paylatch_schemas.policy import Caps, RiskLevel
from paylatch_services.gateway.access import Giving, Paylatch, Reader
from paylatch_services.gateway.routes.agents import Switch
from paylatch_services.operations.agents.budget import BudgetView
from paylatch_services.operations.paging import Page
from paylatch_streams.core.account import EVERY_AGENT, Account

router = APIRouter(tags=["oversight"])


class CapsDocument(Document):
    currency: Currency
    daily: Amount | None = None
    monthly: Amount | None = None

    def to_caps(self) -> Caps:
        amounts = (self.daily, self.monthly)
        return Caps(
            self.currency, *(parse_amount(a, self.currency) if a else None for a in amounts)
        )


class AccountCaps(Document):
    caps: list[CapsDocument] = Field(description="A currency that is not listed has no cap.")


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
    await backend.command(who, SetAccountCaps(tuple(each.to_caps() for each in body.caps)))
    return body


@router.get("/account/budget")
async def get_account_budget(who: Reader, backend: Paylatch) -> Page[BudgetView]:
    """For each currency that has a cap or has been spent."""

    def look(account: Account) -> list[BudgetView]:
        setup = account.setup
        spent = account.currencies_spent()
        return [
            BudgetView.of(
                setup.caps_in(currency) or Caps(currency),
                account.spend_of(EVERY_AGENT, currency),
                setup.timezone,
            )
            for currency in sorted(spent | {caps.currency for caps in setup.caps})
        ]

    return Page(items=await backend.read(who, look), next=None)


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
