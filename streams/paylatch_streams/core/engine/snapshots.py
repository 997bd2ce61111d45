"""Self-contained extracts of an account, for readers that do not hold the rest of it."""

from typing import NamedTuple

import msgspec

from paylatch_schemas.payments import Check
from paylatch_schemas.policy import Caps, Policy
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.budgets import windows
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.payments.state import UNSENT, Payment, Status
from paylatch_streams.core.payments.waiting import (
    Timetable,
    Wait,
    delegation_ends_ms,
    hold_ends_ms,
)
from paylatch_streams.core.policy import rules
from paylatch_streams.core.policy.approvals import approvals_needed
from paylatch_streams.core.policy.figures import used
from paylatch_streams.core.policy.rules.base import Decided
from paylatch_streams.core.restore.lookups import needs_lookup


class Snapshot(msgspec.Struct, omit_defaults=True, gc=False):
    payment: Payment
    policy: Policy  # The version that decided it, as it reads in its currency, without payees.
    agent: Agent
    approvals_needed: int = 0  # Under today's policy, while it waits for a person.
    held: bool = False  # Unsent, in an account that a restore has held.
    being_looked_up: bool = False
    timetable: Timetable = Timetable(None, "UTC")
    expires_ms: int | None = None  # The first end: its own, or of what it is paid under.
    may_request_payees: bool = False  # Under today's policy.
    suspended: bool = False  # Its account is, by the operator.

    @classmethod
    def of(cls, account: Account, payment: Payment) -> "Snapshot":
        agent = account.agents[payment.terms.agent]
        policy = account.policy_for(payment.terms, payment.decision.policy_version)
        present = account.policy_of(agent.id)
        run = account.runs.get(payment.terms.run) if payment.terms.run else None
        ends = (
            payment.claims.expires_at_ms,
            delegation_ends_ms(account, payment),
            present.valid_until_ms,
            run.expires_at_ms if run else None,
            account.mandates[run.mandate].terms.valid_until_ms if run else None,
        )
        waits = payment.status is Status.AWAITING_APPROVAL
        return cls(
            payment,
            policy.without_payees(),
            agent,
            approvals_needed(account, payment) if waits else 0,
            held=payment.status in UNSENT and account.setup.is_held,
            being_looked_up=needs_lookup(account, payment),
            timetable=Timetable(present.hours, account.setup.timezone),
            expires_ms=min(filter(None, ends), default=None),
            may_request_payees=present.may_request_payees,
            suspended=account.setup.state == "suspended",
        )

    @property
    def approvals_required(self) -> int:
        approval = self.payment.approval
        return max(approval.required, self.approvals_needed) if approval else 0

    @property
    def frozen(self) -> bool:
        return self.payment.status in UNSENT and self.agent.is_frozen

    def waits_for(self, now_ms: int) -> Wait | None:
        return self.timetable.waits_for(self.payment, now_ms)

    def waits_until_ms(self, now_ms: int) -> int | None:
        """When it will be sent, or else when it expires."""
        if self.waits_for(now_ms) is None:
            return None
        if (ends_ms := hold_ends_ms(self.payment)) is not None:
            return min(ends_ms, self.expires_ms or ends_ms)
        if self.expires_first(now_ms):
            return self.expires_ms
        return self.timetable.ready_ms(self.payment, now_ms)

    def expires_first(self, now_ms: int) -> bool:
        """Whether, as things stand, it ends before it may be sent."""
        ready_ms = self.timetable.ready_ms(self.payment, now_ms)
        return ready_ms is not None and self.expires_ms is not None and self.expires_ms <= ready_ms

    def checks(self) -> list[Check]:
        """Every rule as the decision saw it, overlaid with what the recheck said later."""
        payment = self.payment
        decision = payment.decision
        decided = Decided(
            self.policy, payment.proposed_terms, payment.claims, payment.route, decision.figures
        )
        asked = payment.approval.escalations if payment.approval else ()
        objections = (*decision.objections, *asked, *payment.recheck_denials)
        return rules.all_checks(decided, decision.rules_version, objections)


class Usage(NamedTuple):
    limit_minor: int | None
    used_minor: int
    resets_at_ms: int


def usage(caps: Policy | Caps, spend: Spend, timezone: str, now_ms: int) -> tuple[Usage, Usage]:
    """Of the day, and of the month."""
    day = windows.day_at(timezone, now_ms)
    daily, monthly = used(spend, day, day)
    return (
        Usage(caps.daily_minor, daily, windows.day_ends_ms(timezone, day)),
        Usage(caps.monthly_minor, monthly, windows.month_ends_ms(timezone, day)),
    )


class Allowance(msgspec.Struct):
    """An agent with its present policy's limits and what it has spent."""

    agent: Agent
    policy: Policy
    spend: Spend
    timezone: str
    other_spend: dict[str, Spend] = {}  # By currency.

    @classmethod
    def of(cls, account: Account, agent: Agent) -> "Allowance":
        policy = account.policy_of(agent.id).without_payees()
        spend = {currency: account.spend_of(agent.id, currency) for currency in policy.currencies}
        return cls(agent, policy, spend.pop(policy.currency), account.setup.timezone, spend)

    def in_other_currencies(self) -> list["Allowance"]:
        return [
            Allowance(
                self.agent, self.policy.in_currency(code), self.other_spend[code], self.timezone
            )
            for code in self.policy.currencies[1:]
        ]

    @property
    def origins(self) -> list[str]:
        return list(dict.fromkeys(each.origin for each in self.policy.origins))

    def daily_and_monthly(self, now_ms: int) -> tuple[Usage, Usage]:
        return usage(self.policy, self.spend, self.timezone, now_ms)
