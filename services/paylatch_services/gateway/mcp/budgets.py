"""What an agent, or a delegate, may still spend, and on whom."""

from pydantic import BaseModel, Field

from paylatch_schemas.money import format_amount
from paylatch_services.gateway.mcp.payees import PayeePage, PayeeSummary, PayeesWanted
from paylatch_services.gateway.mcp.reach import Reach
from paylatch_services.operations.agents.budget import AgentBudget, CurrencyBudget
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.delegations import DelegationView
from paylatch_streams.core.account import Account
from paylatch_streams.core.delegations.standing import ending_of, left_minor, lineage_of
from paylatch_streams.core.engine.snapshots import Allowance
from paylatch_streams.ledger.clock import wall_ms


class FirstPayees(BaseModel):
    payees: list[PayeeSummary] = Field(description="Pass a payee's `id` when proposing.")
    more_payees: str | None = Field(description="Null if those are all.")

    @classmethod
    def among(cls, account: Account, reach: Reach) -> "FirstPayees":
        page = PayeePage.of(account, reach, PayeesWanted())
        more = f"There are {page.total - len(page.items)} more. Search them with find_payees."
        return FirstPayees(payees=page.items, more_payees=more if page.next else None)


class OwnBudget(FirstPayees, AgentBudget):
    paused: bool
    rails: list[str] | None = Field(description="For request_payee, if the policy allows that.")


class DelegatedBudget(FirstPayees):
    """Without the agent's caps and spending, which a model could take for its own budget."""

    currency: str
    available: str = Field(description="What may be spent today, also within the agent's caps.")
    per_payment: str
    approval_above: str | None = Field(description="Null if no amount needs a signature.")
    paused: bool
    origins: list[str] = Field(description="Where the delegate may buy over HTTP 402.")
    delegation: DelegationView


async def own_budget(backend: Backend, who: Principal, _: object) -> OwnBudget:
    def look(account: Account) -> OwnBudget:
        allowance = Allowance.of(account, account.agents[who.agent or ""])
        reach, rails = Reach.of(account, who), {each.rail for each in account.setup.funding}
        return OwnBudget(
            **dict(AgentBudget.within(allowance)),
            **dict(FirstPayees.among(account, reach)),
            paused=allowance.agent.is_frozen,
            rails=sorted(rails) if reach.may_request_payees else None,
        )

    return await backend.read(who, look)


async def delegated_budget(backend: Backend, who: Principal, _: object) -> DelegatedBudget:
    def look(account: Account) -> DelegatedBudget:
        lineage, reach = lineage_of(account, who.delegation), Reach.of(account, who)
        own, agent = lineage[0], account.agents[lineage[0].agent]
        currency, policy = own.terms.currency, account.policy_of(agent.id)
        spend = account.spend_of(agent.id, currency)
        allowance = Allowance(agent, policy.in_currency(currency), spend, account.setup.timezone)
        left = [left_minor(account, own)]
        left += [
            max(0, limit - used)
            for limit, used, _ in allowance.daily_and_monthly(wall_ms())
            if limit is not None
        ]
        each = [allowance.policy.per_payment_minor, *(it.terms.per_payment_minor for it in lineage)]
        may_spend = currency in policy.currencies and not ending_of(account, own, wall_ms())
        return DelegatedBudget(
            **dict(FirstPayees.among(account, reach)),
            currency=currency,
            available=format_amount(min(left) if may_spend else 0, currency),
            per_payment=format_amount(min(filter(None, each)), currency),
            approval_above=CurrencyBudget.within(allowance).approval_above,
            paused=agent.is_frozen,
            origins=list(reach.origins),
            delegation=DelegationView.of(account, own),
        )

    return await backend.read(who, look)
