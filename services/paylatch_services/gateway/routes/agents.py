"""Agents: their policies, their budgets and the kill switch."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import CreateAgent, PauseAgent, ResumeAgent, SetPolicy
from paylatch_schemas.documents.fields import Document, Id, Time
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.policy import RiskLevel
from paylatch_schemas.times import parse_time
from paylatch_services.gateway.access import (
    Giving,
    InQuery,
    PageQuery,
    Paylatch,
    Reader,
    ReaderOrAgent,
    ReaderOrPayer,
)
from paylatch_services.gateway.routes.tokens import Token
from paylatch_services.operations.accounts import add_agent
from paylatch_services.operations.agents.backtest_report import BacktestReport
from paylatch_services.operations.agents.backtests import backtest
from paylatch_services.operations.agents.budget import AgentBudget, read_budget
from paylatch_services.operations.paging import Page, QueryModel, page_of_table
from paylatch_streams.core.account import Account, find_agent
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.refusals import not_found

router = APIRouter(tags=["agents"])


class NewAgent(Document):
    id: Id
    policy: PolicyDocument


class Switch(BaseModel):
    id: str
    paused: bool


class AgentView(Switch):
    frozen: bool = Field(description="It is paused, or the whole account is.")
    risk_level: RiskLevel
    policy_version: int
    policy: PolicyDocument

    @classmethod
    def of(cls, account: Account, agent: Agent) -> "AgentView":
        policy = PolicyDocument.of(account.policy_of(agent.id))
        return cls(
            id=agent.id,
            paused=agent.paused,
            frozen=agent.is_frozen,
            risk_level=account.risk_rating_of("agent", agent.id).level,
            policy_version=agent.policy_version,
            policy=policy,
        )


class PolicyQuery(QueryModel):
    version: int | None = Field(None, ge=1, description="By default, the present one.")


class BacktestQuery(QueryModel):
    since: Time | None = Field(None, description="Earlier decisions stand, and use up budget.")


@router.post("/agents", status_code=201)
async def create_agent(body: NewAgent, who: Giving[CreateAgent], backend: Paylatch) -> Token:
    """Answers with the agent's first token, whose key ID is `first`."""
    return Token(id=body.id, token=await add_agent(backend, who, body.id, body.policy))


@router.get("/agents")
async def list_agents(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[AgentView]:
    return await page_of_table(backend, who, paging, lambda account: account.agents, AgentView.of)


@router.get("/agents/{id}")
async def get_agent(id: Id, who: ReaderOrAgent, backend: Paylatch) -> AgentView:
    return await backend.read(
        who, lambda account: AgentView.of(account, find_agent(account, id, who.agent))
    )


@router.put("/agents/{id}/policy", response_model_exclude_none=True)
async def set_policy(
    id: Id, body: PolicyDocument, who: Giving[SetPolicy], backend: Paylatch
) -> PolicyDocument:
    """The new version also applies to every payment that has not been sent."""
    await backend.command(who, SetPolicy(id, body.to_policy()))
    return body


@router.get("/agents/{id}/policy", response_model_exclude_none=True)
async def get_policy(
    id: Id, query: InQuery[PolicyQuery], who: ReaderOrAgent, backend: Paylatch
) -> PolicyDocument:
    def look(account: Account) -> PolicyDocument:
        if find_agent(account, id, who.agent).policy_version < (query.version or 0):
            raise not_found("policy version", str(query.version))
        return PolicyDocument.of(account.policy_of(id, query.version))

    return await backend.read(who, look)


@router.post("/agents/{id}/pause")
async def pause_agent(id: Id, who: Giving[PauseAgent], backend: Paylatch) -> Switch:
    """Once this is answered, no further send is permitted. What is waiting freezes in place."""
    await backend.command(who, PauseAgent(id))
    return Switch(id=id, paused=True)


@router.post("/agents/{id}/resume")
async def resume_agent(id: Id, who: Giving[ResumeAgent], backend: Paylatch) -> Switch:
    await backend.command(who, ResumeAgent(id))
    return Switch(id=id, paused=False)


@router.get("/agents/{id}/budget")
async def get_budget(id: Id, who: ReaderOrPayer, backend: Paylatch) -> AgentBudget:
    return await read_budget(backend, who, id)


@router.post("/agents/{id}/backtest")
async def backtest_policy(
    id: Id, body: PolicyDocument, query: InQuery[BacktestQuery], who: Reader, backend: Paylatch
) -> BacktestReport:
    """Decides the agent's past intents again under this policy. It changes nothing."""
    since_ms = parse_time(query.since) if query.since else 0
    return await backtest(backend, who, id, body, since_ms)
