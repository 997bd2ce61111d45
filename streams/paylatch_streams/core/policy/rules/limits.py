"""Rules on how much."""

from abc import abstractmethod
from typing import ClassVar

from msgspec import Struct

from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.payments import Check, Figures
from paylatch_schemas.policy import Policy
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject


class AmountRule(Rule):
    """A rule about money that goes out, which can be compared only in the policy's currency."""

    def judge(self, subject: Subject) -> Check | None:
        if subject.same_currency and subject.terms.reverses is None:
            return self.compare(subject)
        return None

    def explain_pass(self, decided: Decided) -> str:
        if not decided.same_currency:
            return "Not compared, because the currency differs."
        if decided.terms.reverses is not None:
            return "Not compared, because a reversal spends nothing."
        return self.explain_amount(decided)

    @abstractmethod
    def compare(self, subject: Subject) -> Check | None: ...

    @abstractmethod
    def explain_amount(self, decided: Decided) -> str: ...


class PerPaymentLimit(AmountRule):
    name = "per_payment_limit"
    label = "Cap per payment"
    rank = 130

    def compare(self, subject: Subject) -> Check | None:
        cap = subject.policy.per_payment_minor
        if subject.terms.amount_minor > cap:
            return self.deny(f"{subject.amount} is over the cap of {subject.money(cap)} a payment.")
        return None

    def explain_amount(self, decided: Decided) -> str:
        cap = decided.money(decided.policy.per_payment_minor)
        return f"{decided.amount} is within the cap of {cap} a payment."


class Cap(Struct, frozen=True, gc=False):
    limit_minor: int | None
    used_minor: int


class WindowLimit(AmountRule):
    period: ClassVar[str]

    @abstractmethod
    def caps(self, policy: Policy, figures: Figures) -> tuple[Cap, Cap]:
        """The agent's, and the whole account's."""

    def compare(self, subject: Subject) -> Check | None:
        if subject.is_deferred:
            return None
        own, shared = self.caps(subject.policy, subject.figures)
        # Even without a cap, a total must fit the journal.
        own = Cap(own.limit_minor or MAX_MINOR, own.used_minor)
        if self._exceeds(subject, own):
            return self.deny(f"{subject.amount} is over {self._room(subject, own)}.")
        if self._exceeds(subject, shared):  # What other agents spent is not for this one to read.
            return self.deny(
                f"{subject.amount} is over what is left of the account's {self.period} cap."
            )
        return None

    def explain_amount(self, decided: Decided) -> str:
        own, shared = self.caps(decided.policy, decided.figures)
        rooms = [self._room(decided, own)] if own.limit_minor else []
        if shared.limit_minor:
            rooms.append(f"the account's {self.period} cap")
        if not rooms:
            return f"No {self.period} cap is set."
        return f"{decided.amount} is within {', and '.join(rooms)}."

    def _exceeds(self, decided: Decided, cap: Cap) -> bool:
        total = cap.used_minor + decided.terms.amount_minor
        return cap.limit_minor is not None and total > cap.limit_minor

    def _room(self, decided: Decided, cap: Cap) -> str:
        limit = cap.limit_minor or 0
        left = decided.money(max(0, limit - cap.used_minor))
        when = f" on {decided.figures.day}" if decided.terms.execute_at_ms else ""
        return f"the {left} left{when} of the {self.period} cap of {decided.money(limit)}"


class DailyLimit(WindowLimit):
    name = "daily_limit"
    label = "Daily cap"
    rank = 140
    period = "daily"

    def caps(self, policy: Policy, figures: Figures) -> tuple[Cap, Cap]:
        shared = figures.account_caps.daily_minor if figures.account_caps else None
        return Cap(policy.daily_minor, figures.daily_used_minor), Cap(
            shared, figures.account_daily_used_minor
        )


class MonthlyLimit(WindowLimit):
    name = "monthly_limit"
    label = "Monthly cap"
    rank = 150
    period = "monthly"

    def caps(self, policy: Policy, figures: Figures) -> tuple[Cap, Cap]:
        shared = figures.account_caps.monthly_minor if figures.account_caps else None
        return Cap(policy.monthly_minor, figures.monthly_used_minor), Cap(
            shared, figures.account_monthly_used_minor
        )


class ApprovalThreshold(AmountRule):
    name = "approval_threshold"
    label = "Approval threshold"
    rank = 210
    why_asked = "It is more than this agent may pay on its own."

    def compare(self, subject: Subject) -> Check | None:
        threshold = subject.policy.approval_above_minor
        if threshold is None or subject.earlier.sum_of_parts() <= threshold:
            return None
        alone = subject.terms.amount_minor > threshold
        what = subject.amount if alone else f"With the invoice's earlier parts, {subject.amount}"
        return self.escalate(f"{what} is above {subject.money(threshold)}, so a person must sign.")

    def explain_amount(self, decided: Decided) -> str:
        threshold = decided.policy.approval_above_minor
        if threshold is None:
            return "No approval threshold is set."
        return f"{decided.amount} is not above the threshold of {decided.money(threshold)}."
