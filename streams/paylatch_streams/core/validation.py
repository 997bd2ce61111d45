"""What a command's types cannot say. The edges check it too, but the journal is for ever."""

import base64
from typing import Final

from paylatch_schemas.money import decimals
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy import MAX_SECONDS, Policy
from paylatch_streams.core.context import Refusal
from paylatch_streams.core.debts.references import read_reference

_PUBLIC_KEY_BYTES: Final = 32

# Ed25519 has eight points of small order, and anybody can sign for them. OpenSSL accepts them.
_PRIME: Final = 2**255 - 19
_ORDER_EIGHT_Y: Final = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
_SMALL_ORDER_YS: Final = frozenset({0, 1, _PRIME - 1, _ORDER_EIGHT_Y, _PRIME - _ORDER_EIGHT_Y})


def invalid(field: str, detail: str) -> Refusal:
    return Refusal("invalid", "invalid_input", f"{field}: {detail}", field)


def check_currency(currency: str) -> None:
    try:
        decimals(currency)
    except ValueError as error:
        raise invalid("currency", str(error)) from None


def check_terms(terms: Terms) -> None:
    check_currency(terms.currency)
    if (terms.payee, terms.refund_of, terms.reverses).count(None) != 2:
        raise invalid("payee", "give exactly one of payee, refund_of and reverses")
    if terms.invoice_total_minor is not None and not read_reference(terms.reference).folded:
        raise invalid("invoice_total", "give the invoice's reference too, which ties its parts")


def check_policy(policy: Policy) -> None:
    check_currency(policy.currency)
    if not 1 <= policy.approval_ttl_s <= MAX_SECONDS:
        raise invalid("approval_ttl_s", f"must be from 1 to {MAX_SECONDS} seconds")


def check_public_key(text: str) -> None:
    """Keys are compared as text, so only one spelling of each is accepted."""
    try:
        raw = base64.b64decode(text)
    except ValueError:
        raw = b""
    if len(raw) != _PUBLIC_KEY_BYTES or base64.b64encode(raw).decode() != text:
        detail = "give the 32 raw bytes of an Ed25519 public key, in standard base64"
        raise invalid("public_key", detail)
    y = int.from_bytes(raw, "little") % 2**255  # the top bit is the sign of x
    if y % _PRIME in _SMALL_ORDER_YS:
        raise invalid("public_key", "anybody could sign for this key; generate a new one")
