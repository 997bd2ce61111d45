"""The signals of the risk score. Their points and thresholds are published in the manual."""

from functools import lru_cache
from itertools import islice
from typing import Final

from paylatch_schemas.payments import RiskSignal, Terms
from paylatch_schemas.policy import Policy, category_key
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.routing import route_for
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.payments.trail import earlier_payments

_TINY_SHARE_OF_CAP: Final = 20  # Tiny is a twentieth of the cap for one payment, or less.
_BURST_WINDOW_MS: Final = 600_000
_BURST_LOOKS_BACK: Final = 50
_BURST_POINTS: Final = ((15, 80), (5, 40))  # From so many tiny payments, so many points.
_UNUSUAL_TIMES_MEAN: Final = 5
_UNUSUAL_NEEDS_HISTORY: Final = 5
_UNDELIVERED_ONE_IN: Final = 10  # Rarer losses are the network's, and not held against a seller.


def in_categories(account: Account, payee_id: str | None, categories: tuple[str, ...]) -> bool:
    """Judged by what the owner saved for the payee."""
    payee = account.payees.get(payee_id) if payee_id else None
    if payee is None or payee.category is None:
        return False
    return category_key(payee.category) in _keys_of(categories)


@lru_cache(maxsize=64)
def _keys_of(categories: tuple[str, ...]) -> frozenset[str]:
    """Thousands of payees may be judged by one long list."""
    return frozenset(map(category_key, categories))


def risk_signals(
    account: Account, policy: Policy, terms: Terms, now_ms: int, payment: Payment | None
) -> tuple[RiskSignal, ...]:
    if policy.risk is None or terms.currency != policy.currency or terms.reverses is not None:
        return ()
    spend = account.spend_of(terms.agent, terms.currency)
    is_unusual = (
        spend.settled_count >= _UNUSUAL_NEEDS_HISTORY
        and terms.amount_minor > _UNUSUAL_TIMES_MEAN * spend.settled_mean_minor
    )
    is_new = terms.payee is not None and not account.has_settled_with(route_for(account, terms))
    points = {
        "tiny_burst": _burst_points(account, policy, terms, now_ms, payment),
        "new_payee": 20 * is_new,
        "high_risk_payee": 40
        * in_categories(account, terms.payee, policy.risk.high_risk_categories),
        "unusual_amount": 40 * is_unusual,
        "undelivered": _undelivered_points(account, terms),
    }
    return tuple(RiskSignal(name, value) for name, value in points.items() if value)


def _undelivered_points(account: Account, terms: Terms) -> int:
    seller = account.sellers.get(terms.payee or "") if terms.purchase else None
    if seller is None or seller.undelivered * _UNDELIVERED_ONE_IN < seller.paid:
        return 0
    return 20 * min(seller.undelivered, 2)


def _burst_points(
    account: Account, policy: Policy, terms: Terms, now_ms: int, payment: Payment | None
) -> int:
    """Failed and withdrawn payments count too: that is what testing a stolen key looks like."""
    tiny_minor = policy.per_payment_minor // _TINY_SHARE_OF_CAP
    if terms.amount_minor > tiny_minor:
        return 0
    recent = earlier_payments(account, terms, _BURST_WINDOW_MS, now_ms, payment)
    amounts = (each.terms for each in islice(recent, _BURST_LOOKS_BACK))
    count = 1 + sum(t.currency == terms.currency and t.amount_minor <= tiny_minor for t in amounts)
    return next((points for least, points in _BURST_POINTS if count >= least), 0)
