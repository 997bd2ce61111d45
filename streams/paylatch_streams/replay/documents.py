"""State in the API's words, in which it is both printed and compared."""

from typing import Any

from paylatch_schemas.money import format_amount
from paylatch_schemas.times import format_time
from paylatch_streams.core.budgets.windows import day_at
from paylatch_streams.core.engine.snapshots import Allowance, Usage
from paylatch_streams.core.payments.state import Payment

Document = dict[str, Any]


def budget_document(allowance: Allowance, at_ms: int) -> Document:
    others = [_in_one_currency(each, at_ms) for each in allowance.in_other_currencies()]
    return _in_one_currency(allowance, at_ms) | {
        "other_currencies": others,
        "origins": allowance.origins,
    }


def _in_one_currency(allowance: Allowance, at_ms: int) -> Document:
    policy, currency = allowance.policy, allowance.policy.currency
    above = policy.approval_above_minor

    def window(usage: Usage) -> Document:
        limit, used, resets_at_ms = usage
        return {
            "limit": None if limit is None else format_amount(limit, currency),
            "used": format_amount(used, currency),
            "remaining": None if limit is None else format_amount(max(0, limit - used), currency),
            "resets_at": format_time(resets_at_ms),
        }

    daily, monthly = allowance.daily_and_monthly(at_ms)
    today = day_at(allowance.timezone, at_ms)
    later = sorted(each for each in allowance.spend.due_by_day.items() if each[0] > today)
    return {
        "currency": currency,
        "reserved": format_amount(allowance.spend.reserved_in(today, today), currency),
        "scheduled": {day: format_amount(minor, currency) for day, minor in later},
        "daily": window(daily),
        "monthly": window(monthly),
        "per_payment": format_amount(policy.per_payment_minor, currency),
        "approval_above": None if above is None else format_amount(above, currency),
    }


def payment_document(payment: Payment) -> Document:
    terms, due_ms = payment.terms, payment.terms.execute_at_ms
    held = format_amount(payment.proposed_terms.amount_minor, terms.currency)
    return {
        "status": payment.status.value,
        "agent": terms.agent,
        "payee": terms.payee,
        "amount": format_amount(terms.amount_minor, terms.currency),
        "currency": terms.currency,
        "reference": terms.reference,
        "provider_ref": payment.provider_ref,
        "execute_at": None if due_ms is None else format_time(due_ms),
        "hold_amount": held if terms.is_hold else None,
        "delegation": terms.delegation,
        "metadata": dict(payment.claims.metadata),
    }


def differences(shown: Document, expected: Document) -> str:
    """In words, for each field of `expected` that `shown` has otherwise. Empty if none."""
    return "; ".join(
        f"{name} is {shown.get(name)!r:.200}, not {value!r:.200}"
        for name, value in expected.items()
        if shown.get(name) != value
    )
