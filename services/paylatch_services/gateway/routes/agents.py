"""Agents: their policies, their budgets and the kill switch."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from paylatch_schemas.commands import (
    AllowPayee,
    CreateAgent,
    DisallowPayee,
    PauseAgent,
    ResumeAgent,
    RetireAgent,
    SetPolicy,
)
from paylatch_schemas.documents.fields import Document, Id, Time
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.policy import RiskLevel
from paylatch_schemas.times import parse_time
from paylatch_services.gateway.access import (
    Giving,
    InQuery,
    Paylatch,
    Reader,
    ReaderOrAgent,
    ReaderOrPayer,
)
from paylatch_services.gateway.conditions import TAGGED, Conditional, set_etag
from paylatch_services.gateway.routes.tokens import Retired
from paylatch_services.operations.accounts import add_agent, sendable
from paylatch_services.operations.agents.backtest_report import BacktestReport
from paylatch_services.operations.agents.backtests import backtest
from paylatch_services.operations.agents.budget import AgentBudget, read_budget
from paylatch_services.operations.editing import command_if, tag_of_policy
from paylatch_services.operations.paging import Page, QueryModel, RetiredPaging, page_of_table
from paylatch_services.operations.tokens import Token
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
    frozen: bool = Field(description="It is paused, or the account is paused or suspended.")
    retired: bool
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
            retired=agent.retired,
            risk_level=account.risk_rating_of("agent", agent.id).level,
            policy_version=agent.policy_version,
            policy=policy,
        )


class PolicyPayee(BaseModel):
    agent: str
    payee: str
    allowed: bool
    policy_version: int


class PolicyQuery(QueryModel):
    version: int | None = Field(None, ge=1, description="By default, the present one.")


class BacktestQuery(QueryModel):
    since: Time | None = Field(None, description="Earlier decisions stand, and use up budget.")


@router.post("/agents", status_code=201)
async def create_agent(body: NewAgent, who: Giving[CreateAgent], backend: Paylatch) -> Token:
    """Answers with the agent's first token, whose key ID is `first`."""
    return Token(id=body.id, token=await add_agent(backend, who, body.id, body.policy))


@router.get("/agents")
async def list_agents(
    query: InQuery[RetiredPaging], who: Reader, backend: Paylatch
) -> Page[AgentView]:
    return await page_of_table(
        backend, who, query, lambda account: account.agents, AgentView.of, query.lists
    )


@router.get("/agents/{id}")
async def get_agent(id: Id, who: ReaderOrAgent, backend: Paylatch) -> AgentView:
    return await backend.read(
        who, lambda account: AgentView.of(account, find_agent(account, id, who.agent))
    )


@router.put("/agents/{id}/policy", response_model_exclude_none=True, responses=TAGGED)
async def set_policy(
    id: Id,
    body: PolicyDocument,
    who: Giving[SetPolicy],
    precondition: Conditional,
    backend: Paylatch,
    response: Response,
) -> PolicyDocument:
    """The new version also applies to every payment that has not been sent."""

    def present_tag(account: Account) -> str:
        return tag_of_policy(account.policy_of(find_agent(account, id).id))

    policy = sendable(body)
    await command_if(backend, who, SetPolicy(id, policy), precondition, present_tag)
    set_etag(response, tag_of_policy(policy))
    return body


@router.get("/agents/{id}/policy", response_model_exclude_none=True, responses=TAGGED)
async def get_policy(
    id: Id, query: InQuery[PolicyQuery], who: ReaderOrAgent, backend: Paylatch, response: Response
) -> PolicyDocument:
    def look(account: Account) -> PolicyDocument:
        present = find_agent(account, id, who.agent).policy_version
        if (version := query.version or present) > present:
            raise not_found("policy version", str(version))
        policy = account.policy_of(id)
        if version < present:
            policy = backend.history.archive.grants.policy(account.id, id, version)
        set_etag(response, tag_of_policy(policy))
        return PolicyDocument.of(policy)

    return await backend.read(who, look)


@router.put("/agents/{id}/payees/{payee}")
async def allow_payee(id: Id, payee: Id, who: Giving[AllowPayee], backend: Paylatch) -> PolicyPayee:
    """Adds one payee to the policy, and leaves the rest as it is."""
    reply = await backend.command(who, AllowPayee(id, payee))
    return PolicyPayee(agent=id, payee=payee, allowed=True, policy_version=reply.policy_version)


@router.post("/agents/{id}/payees/{payee}/remove")
async def disallow_payee(
    id: Id, payee: Id, who: Giving[DisallowPayee], backend: Paylatch
) -> PolicyPayee:
    """Takes one payee out of the policy. What is unsent to it is cancelled."""
    reply = await backend.command(who, DisallowPayee(id, payee))
    return PolicyPayee(agent=id, payee=payee, allowed=False, policy_version=reply.policy_version)


@router.post("/agents/{id}/retire")
async def retire_agent(id: Id, who: Giving[RetireAgent], backend: Paylatch) -> Retired:
    """For good. It ends the agent's keys and mandates, and cancels what is unsent."""
    await backend.command(who, RetireAgent(id))
    return Retired(id=id)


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
