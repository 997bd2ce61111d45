"""The rule for refunds and reversals."""

from paylatch_schemas.payments import Check
from paylatch_streams.core.payments.refunds import obstacle_to_refund, original_amount, reversible
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject


class Refund(Rule):
    name = "refund"
    label = "Refund rules"
    rank = 110
    why_asked = "It undoes an earlier payment."
    is_catch_all = True

    def judge(self, subject: Subject) -> Check | None:
        terms, allowed = subject.terms, subject.policy.refunds
        if terms.payee is not None:
            return None
        if terms.reverses is not None:
            if (original := reversible(subject.account, terms)) and original.terms.purchase:
                return self.deny("A purchase cannot be taken back; ask its seller for the money.")
            missing = f"This agent has no settled payment {terms.reverses} to a payee."
            return self._exceeds_original(subject, missing) or self.escalate(
                "A person signs every reversal."
            )
        if allowed is None:
            return self.deny("The policy allows no refunds.")
        if denial := self._exceeds_original(subject, f"There is no charge {terms.refund_of}."):
            return denial
        if obstacle := obstacle_to_refund(subject.account, terms.refund_of or ""):
            return self.deny(obstacle)
        threshold, total = allowed.approval_above_minor, subject.earlier.sum_of_parts()
        if threshold is not None and subject.same_currency and total > threshold:
            return self.escalate(f"A person signs refunds above {subject.money(threshold)}.")
        return None

    def _exceeds_original(self, subject: Subject, missing: str) -> Check | None:
        terms = subject.terms
        if (original := original_amount(subject.account, terms)) is None:
            return self.deny(missing)
        amount_minor, currency = original
        if currency != terms.currency:
            return self.deny(f"The original payment was not in {terms.currency}.")
        left = amount_minor - (subject.account.undone_minor.get(terms.counterparty) or 0)
        if subject.payment is not None:  # At the recheck, its own amount is already counted.
            left += terms.amount_minor
        if terms.amount_minor > left:
            # The detail goes into this payment's receipt, so it gives no figure of the other.
            return self.deny(f"{subject.amount} is more than is left of the original to undo.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        if decided.terms.refund_of is None:
            return "This is not a refund."
        return f"{decided.amount} is within what was left of charge {decided.terms.refund_of}."
