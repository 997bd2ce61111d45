"""The rules that a decision asked. An entry holds their version, and only their objections.

A receipt is verified without the ledger's code, so this is the record of what each version had.
"""

from collections.abc import Mapping
from typing import Final

_LATEST: Final = (
    "agent_paused", "key_revoked", "expired", "delegation", "payee_not_allowed",
    "origin_not_allowed", "category", "currency", "no_route", "rail_limit", "duplicate_reference",
    "mandate", "refund",
    "stale_context", "per_payment_limit", "daily_limit", "monthly_limit", "hours", "rate", "risk",
    "previously_rejected", "destination_changed", "approval_threshold", "possible_duplicate",
    "split_payment", "low_confidence", "new_payee", "context_changed", "price_changed",
)  # fmt: skip
_SINCE_VERSION: Final = {
    "delegation": 2,
    "origin_not_allowed": 2,
    "rail_limit": 2,
    "previously_rejected": 2,
    "destination_changed": 2,
}

RULES_OF_VERSION: Final[Mapping[int, tuple[str, ...]]] = {
    version: tuple(name for name in _LATEST if _SINCE_VERSION.get(name, 1) <= version)
    for version in range(1, max(_SINCE_VERSION.values()) + 1)
}
