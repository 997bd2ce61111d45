"""What is used and what is left of a daily and a monthly cap."""

from pydantic import BaseModel, Field

from paylatch_schemas.money import format_amount
from paylatch_schemas.policy import Caps, Policy
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.delegations import DelegationView, read_delegation
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.budgets.windows import day_at
from paylatch_streams.core.engine.snapshots import Allowance, Usage, usage
from paylatch_streams.ledger.clock import wall_ms


class WindowView(BaseModel):
    limit: str | None = Field(description="Null if the policy sets no cap.")
    used: str = Field(description="Includes what is reserved.")
    remaining: str | None
    resets_at: str

    @classmethod
    def of(cls, window: Usage, currency: str) -> "WindowView":
        limit, used, resets_at_ms = window
        return cls(
            limit=None if limit is None else format_amount(limit, currency),
            used=format_amount(used, currency),
            remaining=None if limit is None else format_amount(max(0, limit - used), currency),
            resets_at=format_time(resets_at_ms),
        )


class BudgetView(BaseModel):
    currency: str
    reserved: str = Field(description="The part of the day's `used` that has not been sent.")
    scheduled: dict[str, str] = Field(description="What is reserved for each later day.")
    daily: WindowView
    monthly: WindowView

    @classmethod
    def of(cls, caps: Policy | Caps, spend: Spend, timezone: str) -> "BudgetView":
        currency = caps.currency
        now_ms = wall_ms()
        daily, monthly = usage(caps, spend, timezone, now_ms)
        today = day_at(timezone, now_ms)
        later = sorted(each for each in spend.due_by_day.items() if each[0] > today)
        return cls(
            currency=currency,
            reserved=format_amount(spend.reserved_in(today, today), currency),
            scheduled={day: format_amount(minor, currency) for day, minor in later},
            daily=WindowView.of(daily, currency),
            monthly=WindowView.of(monthly, currency),
        )


class CurrencyBudget(BudgetView):
    per_payment: str
    approval_above: str | None = Field(description="Null if no amount needs a signature.")

    @classmethod
    def within(cls, allowance: Allowance) -> "CurrencyBudget":
        policy, above = allowance.policy, allowance.policy.approval_above_minor
        return CurrencyBudget(
            **dict(BudgetView.of(policy, allowance.spend, allowance.timezone)),
            per_payment=format_amount(policy.per_payment_minor, policy.currency),
            approval_above=None if above is None else format_amount(above, policy.currency),
        )


class AgentBudget(CurrencyBudget):
    other_currencies: list[CurrencyBudget] = Field(description="Each has caps of its own.")
    origins: list[str] = Field(description="Where the agent may buy over HTTP 402.")
    delegation: DelegationView | None = Field(
        None,
        description="For a delegate: its own budget, which limits it besides.",
        exclude_if=lambda value: value is None,
    )

    @classmethod
    def within(cls, allowance: Allowance) -> "AgentBudget":
        return AgentBudget(
            **dict(CurrencyBudget.within(allowance)),
            other_currencies=list(map(CurrencyBudget.within, allowance.in_other_currencies())),
            origins=allowance.origins,
        )


async def read_budget(backend: Backend, who: Principal, agent: str) -> AgentBudget:
    budget = AgentBudget.within(await backend.allowance(who, agent))
    if who.delegation is not None:
        budget.delegation = await read_delegation(backend, who, who.delegation)
    return budget
