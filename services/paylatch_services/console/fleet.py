"""What the console shows of an agent: its state, its budget and what it has paid day by day."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice
from typing import Annotated, NamedTuple, Self

from fastapi import Query

from paylatch_schemas.policy import RiskLevel
from paylatch_services.console.policy_form import MOST_CHECKBOXES, Form
from paylatch_services.console.visit import Visit
from paylatch_streams.archive.database import Archive
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.engine.snapshots import Allowance, Usage
from paylatch_streams.ledger.clock import wall_ms

Search = Annotated[str, Query(max_length=256)]


class Spending(NamedTuple):
    currency: str
    budget: tuple[Usage, Usage]
    reserved_minor: int  # Of today's total.
    scheduled: dict[str, int]  # Reserved for each later day, in order.
    paid: dict[str, int]  # For each day in the account's zone, ending today.


@dataclass(frozen=True)
class AgentCard:
    agent: Agent
    risk_level: RiskLevel
    is_in_term: bool  # Its policy has begun, and has not ended.
    spending: list[Spending]  # In each of its currencies, the policy's own first.

    @classmethod
    def of(cls, archive: Archive, account: Account, agent: Agent, days: int) -> Self:
        now_ms, allowance = wall_ms(), Allowance.of(account, agent)
        policy, today = allowance.policy, date.fromisoformat(account.today(now_ms))
        names = [(today - timedelta(days=back)).isoformat() for back in reversed(range(days))]

        def spending(of: Allowance) -> Spending:
            paid = archive.spending.by_day(account.id, agent.id, of.policy.currency, names[0])
            return Spending(
                of.policy.currency,
                of.daily_and_monthly(now_ms),
                of.spend.reserved_in(names[-1], names[-1]),
                dict(sorted(due for due in of.spend.due_by_day.items() if due[0] > names[-1])),
                {name: paid.get(name, 0) for name in names},
            )

        has_ended = policy.valid_until_ms is not None and now_ms >= policy.valid_until_ms
        return cls(
            agent,
            account.risk_rating_of("agent", agent.id).level,
            now_ms >= (policy.valid_from_ms or 0) and not has_ended,
            [spending(each) for each in (allowance, *allowance.in_other_currencies())],
        )


async def payee_choices(visit: Visit, form: Form) -> dict[str, Payee | None]:
    """The ticked ones first, since a policy keeps its order. It may name one that is not saved."""

    def look(account: Account) -> dict[str, Payee | None]:
        working = (payee.id for payee in account.payees.values() if not payee.retired)
        saved = islice(working, MOST_CHECKBOXES)
        return {id: account.payees.get(id) for id in (*form.getlist("payees"), *saved)}

    return await visit.read(look)
