"""Rules on how much."""

from abc import abstractmethod
from typing import ClassVar

from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.payments import Check, Figures
from paylatch_schemas.policy import Policy
from paylatch_streams.core.rules.base import Decided, Rule, Subject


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

    def compare(self, subject: Subject) -> Check | None:
        cap = subject.policy.per_payment_minor
        if subject.terms.amount_minor > cap:
            return self.deny(f"{subject.amount} is over the cap of {subject.money(cap)} a payment.")
        return None

    def explain_amount(self, decided: Decided) -> str:
        cap = decided.money(decided.policy.per_payment_minor)
        return f"{decided.amount} is within the cap of {cap} a payment."


class WindowLimit(AmountRule):
    period: ClassVar[str]

    @abstractmethod
    def cap_and_used(self, policy: Policy, figures: Figures) -> tuple[int | None, int]: ...

    def compare(self, subject: Subject) -> Check | None:
        cap, used = self.cap_and_used(subject.policy, subject.figures)
        cap = cap or MAX_MINOR  # Even without a cap, a total must fit the journal.
        if used + subject.terms.amount_minor > cap:
            return self.deny(f"{subject.amount} is over {self._room(subject, cap, used)}.")
        return None

    def explain_amount(self, decided: Decided) -> str:
        cap, used = self.cap_and_used(decided.policy, decided.figures)
        if cap is None:
            return f"No {self.period} cap is set."
        return f"{decided.amount} is within {self._room(decided, cap, used)}."

    def _room(self, decided: Decided, cap: int, used: int) -> str:
        left = decided.money(max(0, cap - used))
        return f"the {left} left of the {self.period} cap of {decided.money(cap)}"


class DailyLimit(WindowLimit):
    name = "daily_limit"
    period = "daily"

    def cap_and_used(self, policy: Policy, figures: Figures) -> tuple[int | None, int]:
        return policy.daily_minor, figures.daily_used_minor


class MonthlyLimit(WindowLimit):
    name = "monthly_limit"
    period = "monthly"

    def cap_and_used(self, policy: Policy, figures: Figures) -> tuple[int | None, int]:
        return policy.monthly_minor, figures.monthly_used_minor


class ApprovalThreshold(AmountRule):
    name = "approval_threshold"

    def compare(self, subject: Subject) -> Check | None:
        threshold = subject.policy.approval_above_minor
        if threshold is not None and subject.terms.amount_minor > threshold:
            return self.escalate(
                f"{subject.amount} is above {subject.money(threshold)}, so a person must sign."
            )
        return None

    def explain_amount(self, decided: Decided) -> str:
        threshold = decided.policy.approval_above_minor
        if threshold is None:
            return "No approval threshold is set."
        return f"{decided.amount} is not above the threshold of {decided.money(threshold)}."
