"""What an agent proposes, and the ID that makes it safe to propose again."""

import hashlib
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any


def derive_intent_id(*keys: str) -> str:
    """The same ID for the same keys, in every process and release.

    Choose keys that name the debt, such as `("invoice", payee, number)`, and nothing that a second
    try could change, such as the amount or the time. For an invoice that is paid in parts, add the
    part: `("invoice", payee, number, "part 2")`. Without it, an equal part counts as a retry.
    """
    for key in keys:
        if not isinstance(key, str):
            raise TypeError(f"A key must be a str, not {type(key).__name__}.")
    if not keys or not all(keys):
        raise ValueError("An intent ID needs at least one key, and no key may be empty.")
    # Netstrings, so that ("ab", "c") and ("a", "bc") differ.
    encoded = b"".join(b"%d:%b," % (len(key), key) for key in map(str.encode, keys))
    return f"id-{hashlib.sha256(encoded).hexdigest()[:32]}"


@dataclass(frozen=True)
class Intent:
    """A payment to propose. It names exactly one of `payee`, `refund_of` and `reverses`."""

    intent_id: str
    _: KW_ONLY
    amount: Decimal
    currency: str
    payee: str | None = None
    refund_of: str | None = None
    reverses: str | None = None
    reference: str | None = None
    invoice_total: Decimal | None = None
    run: str | None = None
    task: str | None = None
    description: str | None = None
    expires_at: datetime | None = None
    confidence: float | None = None
    evidence: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        check_amount("amount", self.amount)
        if self.invoice_total is not None:
            check_amount("invoice_total", self.invoice_total)
        _check_expiry(self.expires_at)


@dataclass(frozen=True)
class FetchRequest:
    """A request for Paylatch to make, and the most that it may pay if the seller asks."""

    intent_id: str
    url: str
    _: KW_ONLY
    max_amount: Decimal
    currency: str = "USDC"
    method: str = "GET"
    headers: Mapping[str, str] | None = None
    body: str | None = None
    run: str | None = None
    task: str | None = None
    description: str | None = None
    expires_at: datetime | None = None
    confidence: float | None = None
    evidence: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        check_amount("max_amount", self.max_amount)
        _check_expiry(self.expires_at)
        if not isinstance(self.body, str | None):
            raise TypeError(f"body must be a str, not {type(self.body).__name__}.")


def _check_expiry(expires_at: datetime | None) -> None:
    if expires_at is not None and expires_at.utcoffset() is None:
        raise ValueError("expires_at needs a time zone, as in datetime.now(UTC).")


def check_amount(name: str, amount: object) -> None:
    if not isinstance(amount, Decimal):
        kind = type(amount).__name__
        raise TypeError(f'{name} must be a Decimal, such as Decimal("12.50"), not {kind}.')
    if not amount.is_finite() or amount <= 0:
        raise ValueError(f"{name} must be above zero, and {amount} is not.")


def amount_text(amount: Decimal) -> str:
    """Arithmetic leaves zeros, as in 12.5000, that a currency has no room for."""
    text = f"{amount:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        return amount_text(value)
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    return dict(value) if isinstance(value, Mapping) else value


def intent_document(intent: Intent | FetchRequest) -> dict[str, Any]:
    return {name: _as_json(value) for name, value in vars(intent).items() if value is not None}
