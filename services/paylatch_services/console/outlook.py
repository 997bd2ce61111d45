"""What would become of a first payment under a policy, so that it surprises nobody."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Final, Literal, NamedTuple, Self

from paylatch_common.policy_files.categories import near_misses
from paylatch_schemas.policy import Policy
from paylatch_services.console.visit import Visit
from paylatch_services.operations.payees import ways_to
from paylatch_streams.core.account import EVERY_AGENT, Account
from paylatch_streams.core.engine.snapshots import usage
from paylatch_streams.core.policy.risk import in_categories

Obstacle = Literal["unsaved", "retired", "category", "high_risk", "no_route", "asks"]

_AT_A_TIME: Final = 100


class Limits(NamedTuple):
    currency: str
    unsigned_minor: int  # Up to this, nobody is asked.
    most_minor: int
    per_payment_minor: int

    @classmethod
    def of(cls, account: Account, policy: Policy, now_ms: int) -> Self:
        """For an agent that has spent nothing, and a payee that was never paid."""
        caps = [policy.per_payment_minor, policy.daily_minor, policy.monthly_minor]
        for shared in (each for each in account.setup.caps if each.currency == policy.currency):
            spend = account.spend_of(EVERY_AGENT, shared.currency)
            windows = usage(shared, spend, account.setup.timezone, now_ms)
            caps += (max(limit - used, 0) for limit, used, _ in windows if limit is not None)
        most = min(cap for cap in caps if cap is not None)
        thresholds = (most, policy.approval_above_minor, policy.new_payee_cap_minor)
        unsigned = min(each for each in thresholds if each is not None)
        return cls(policy.currency, unsigned, most, policy.per_payment_minor)


@dataclass(frozen=True)
class Doubts:
    payees: dict[Obstacle, list[str]]
    near_misses: dict[str, str]
    lacks_signers: bool

    @classmethod
    async def of(cls, visit: Visit, policy: Policy) -> Self:
        """A few payees at a time, so that no pause waits for thousands to be read."""
        payees: dict[Obstacle, list[str]] = defaultdict(list)
        in_use: set[str] = set()

        def look_at(ids: Sequence[str], account: Account) -> None:
            for id in ids:
                if obstacle := _obstacle(account, policy, id):
                    payees[obstacle].append(id)
                if (payee := account.payees.get(id)) and payee.category:
                    in_use.add(payee.category)

        for start in range(0, len(policy.payees), _AT_A_TIME):
            await visit.read(partial(look_at, policy.payees[start : start + _AT_A_TIME]))
            await asyncio.sleep(0)
        signers = await visit.read(
            lambda account: {key.person for key in account.approvers.values() if not key.revoked}
        )
        return cls(
            dict(payees),
            await asyncio.to_thread(near_misses, policy.blocked_categories, in_use),
            len(signers) < policy.approvals_required,
        )


def _obstacle(account: Account, policy: Policy, id: str) -> Obstacle | None:
    if (payee := account.payees.get(id)) is None:
        return "unsaved"
    if payee.retired:
        return "retired"
    is_allowed = policy.categories is None or in_categories(account, id, policy.categories)
    if not is_allowed or in_categories(account, id, policy.blocked_categories):
        return "category"
    if (level := account.risk_rating_of("payee", id).level) == "high":
        return "high_risk"
    if not (ways := ways_to(account, payee, payee.destinations)):
        return "no_route"
    return "asks" if level == "elevated" or ways[0].waits else None
