"""Rules on what for, when and how often."""

from typing import Final

from paylatch_schemas.payments import Check
from paylatch_schemas.policy import Hours
from paylatch_schemas.times import format_minute
from paylatch_streams.core.budgets.hours import is_open_at, minute_at
from paylatch_streams.core.payments.state import COUNTED
from paylatch_streams.core.payments.trail import earlier_payments
from paylatch_streams.core.policy.risk import in_categories
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject

# Bounds the look back. After so many failed, cancelled or returned payments, an agent must wait.
_MOST_UNPAID: Final = 1000


class Category(Rule):
    name = "category"
    label = "Payee's category"
    rank = 50

    def judge(self, subject: Subject) -> Check | None:
        payee, policy = subject.terms.payee, subject.policy
        if payee is None:
            return None
        if policy.blocked_categories and in_categories(
            subject.account, payee, policy.blocked_categories
        ):
            return self.deny(f"The policy blocks the category of {payee}.")
        allowed = policy.categories
        if allowed is not None and not in_categories(subject.account, payee, allowed):
            return self.deny(f"{payee} is in none of the categories that the policy allows.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        policy = decided.policy
        if decided.terms.payee is None or (
            policy.categories is None and not policy.blocked_categories
        ):
            return "No category is asked for."
        return f"The policy allows the category of {decided.terms.payee}."


def _span(hours: Hours) -> str:
    return f"{format_minute(hours.from_minute)} to {format_minute(hours.to_minute)}"


class OpeningHours(Rule):
    name = "hours"
    label = "Allowed hours"
    rank = 160

    def judge(self, subject: Subject) -> Check | None:
        hours = subject.policy.hours
        # A payment that only waits may yet be sent in good time.
        if hours is None or (subject.payment is not None and not subject.sending):
            return None
        timezone = subject.account.setup.timezone
        if is_open_at(hours, timezone, subject.now_ms):
            return None
        minute = minute_at(timezone, subject.now_ms)
        return self.deny(f"It is {format_minute(minute)} for the account, outside {_span(hours)}.")

    def explain_pass(self, decided: Decided) -> str:
        hours = decided.policy.hours
        return f"It was within {_span(hours)}." if hours else "No hours are set."


class RateLimit(Rule):
    name = "rate"
    label = "Pace of payments"
    rank = 170

    def judge(self, subject: Subject) -> Check | None:
        if (rate := subject.policy.rate) is None:
            return None
        counted = unpaid = 0
        for earlier in earlier_payments(
            subject.account, subject.terms, rate.per_s * 1000, subject.now_ms, subject.payment
        ):
            counted += earlier.status in COUNTED
            unpaid += earlier.status not in COUNTED
            if counted >= rate.count:
                return self.deny(f"The policy allows {rate.count} payments in {rate.per_s} s.")
            if unpaid >= _MOST_UNPAID:
                return self.deny(f"{unpaid} payments came to nothing within {rate.per_s} s.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        rate = decided.policy.rate
        return (
            f"It was within {rate.count} payments in {rate.per_s} s." if rate else "No rate is set."
        )
