"""The rule for a payment out of a budget that was handed down. It only narrows the policy."""

from typing import Final

from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Check
from paylatch_streams.core.delegations.standing import ending_of, lineage_of
from paylatch_streams.core.delegations.state import Delegation
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject

_ENDED: Final = {
    "revoked": "has been revoked",
    "key_changed": "ended when the key that it came from was rotated or revoked",
    "restored": "ended when the ledger was restored",
    "expired": "has expired",
}


class WithinDelegation(Rule):
    name = "delegation"
    label = "Budget handed down"
    rank = 35
    since_version = 2

    def judge(self, subject: Subject) -> Check | None:
        if subject.terms.delegation is None:
            return None
        lineage = lineage_of(subject.account, subject.terms.delegation)
        if ending := ending_of(subject.account, lineage[0], subject.now_ms):
            return self.deny(f"Delegation {lineage[0].id} {_ENDED[ending]}.")
        for each in lineage:
            if obstacle := _in_kind(subject, each) or _in_amount(subject, each):
                return self.deny(f"Delegation {each.id} {obstacle}.")
        return None

    def explain_pass(self, decided: Decided) -> str:
        name = decided.terms.delegation
        return f"It was within delegation {name}." if name else "The agent itself proposed it."


def _in_kind(subject: Subject, delegation: Delegation) -> str | None:
    terms, allowed = subject.terms, delegation.terms
    if terms.currency != allowed.currency:
        return f"is in {allowed.currency}"
    if (terms.execute_at_ms or 0) >= allowed.expires_at_ms:
        return "expires before the payment is due"
    if terms.purchase is not None:
        origin = terms.purchase.origin
        return None if allowed.allows_origin(origin) else f"does not list {origin}"
    if terms.payee is not None:
        return None if allowed.allows_payee(terms.payee) else f"does not list {terms.payee}"
    if terms.reverses is not None:  # It spends nothing, so no total would limit it.
        return "cannot reverse a payment"
    return "lists whom it may pay, so it cannot refund" if allowed.names_counterparties else None


def _in_amount(subject: Subject, delegation: Delegation) -> str | None:
    allowed, amount_minor = delegation.terms, subject.terms.amount_minor
    if allowed.per_payment_minor is not None and amount_minor > allowed.per_payment_minor:
        return f"allows {format_money(allowed.per_payment_minor, allowed.currency)} a payment"
    others_minor = delegation.spent_minor - (amount_minor if subject.payment else 0)
    if others_minor + amount_minor > allowed.total_minor:
        left = format_money(max(0, allowed.total_minor - others_minor), allowed.currency)
        return f"has {left} left, which is less than {subject.amount}"
    return None
