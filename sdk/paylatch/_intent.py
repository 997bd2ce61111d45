"""What an agent proposes, and the ID that makes it safe to propose again."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from paylatch_schemas.times import parse_time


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
    """A payment to propose. It names exactly one of `payee`, `refund_of` and `reverses`.

    `execute_at` is a term, so a retry must give the same time. With `capture="manual"`, the amount
    is only held until the final price is captured.
    """

    intent_id: str
    _: KW_ONLY
    amount: Decimal
    currency: str
    payee: str | None = None
    refund_of: str | None = None
    reverses: str | None = None
    reference: str | None = None
    invoice_total: Decimal | None = None
    execute_at: datetime | str | None = None
    capture: Literal["automatic", "manual"] | None = None
    run: str | None = None
    task: str | None = None
    description: str | None = None
    expires_at: datetime | str | None = None
    confidence: float | None = None
    evidence: Mapping[str, Any] | None = None
    metadata: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        check_amount("amount", self.amount)
        if self.invoice_total is not None:
            check_amount("invoice_total", self.invoice_total)
        check_time("execute_at", self.execute_at)
        if self.capture not in (None, "automatic", "manual"):
            raise ValueError(f'capture must be "automatic" or "manual", not {self.capture!r}.')
        check_time("expires_at", self.expires_at)
        check_metadata(self.metadata)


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
    expires_at: datetime | str | None = None
    confidence: float | None = None
    evidence: Mapping[str, Any] | None = None
    metadata: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        check_amount("max_amount", self.max_amount)
        check_time("expires_at", self.expires_at)
        check_metadata(self.metadata)
        if not isinstance(self.body, str | None):
            raise TypeError(f"body must be a str, not {type(self.body).__name__}.")


def check_time(name: str, time: object) -> None:
    if isinstance(time, str):
        try:
            parse_time(time)
        except ValueError as error:
            raise ValueError(f"{name}: {error}.") from None
    elif not isinstance(time, datetime | None):
        raise TypeError(f"{name} must be a datetime or RFC 3339 text, not {type(time).__name__}.")
    elif time is not None and time.utcoffset() is None:
        raise ValueError(f"{name} needs a time zone, as in datetime.now(UTC).")


def check_metadata(metadata: object) -> None:
    if not isinstance(metadata, Mapping | None):
        raise TypeError(f"metadata must be a dict of strings, not {type(metadata).__name__}.")
    for key, value in (metadata or {}).items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"metadata holds only strings, and {key!r}: {value!r} is not two.")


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
    if isinstance(value, Mapping):
        return {name: _as_json(each) for name, each in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_as_json(each) for each in value]
    return value


def document(**fields: object) -> dict[str, Any]:
    return {name: _as_json(value) for name, value in fields.items() if value is not None}


def intent_document(intent: Intent | FetchRequest) -> dict[str, Any]:
    return document(**vars(intent))
