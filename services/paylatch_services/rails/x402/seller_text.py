"""Reads what a seller wrote. Whatever is wrong with it raises Unpayable. No I/O."""

import base64
import json
import math
import re
from itertools import accumulate
from typing import Any, Final

from eth_utils.address import is_checksum_address

from paylatch_schemas.money import MAX_MINOR
from paylatch_services.rails.wallet import Demand, SignedTransfer, Unpayable
from paylatch_services.rails.x402.token import ADDRESS_PATTERN, SHORTEST_LIFE_S, ZERO_ADDRESS, Token

MOST_OFFERS: Final = 64  # Of each protocol.
LONGEST_HEADER: Final = 64 * 1024

_LONGEST_JSON: Final = 256 * 1024
_DEEPEST_JSON: Final = 32
_LONGEST_QUOTE: Final = 48
_STRING_OR_BRACKET: Final = re.compile(rb'"(?:[^"\\]|\\.?)*+"?|[\[\]{}]', re.DOTALL)
_DEEPER: Final = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}
_URL_SAFE: Final = str.maketrans("-_", "+/")

Object = dict[str, Any]


def quoted(value: object) -> str:
    """Short, on one line and in ASCII, since an agent will read it."""
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "an object"
    if isinstance(value, str):
        value = value[:_LONGEST_QUOTE]
    text = json.dumps(value).replace("\x7f", "\\u007f")
    return text if len(text) < _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def header_values(demand: Demand, name: str) -> list[str]:
    values = [value for each, value in demand.headers if each.lower() == name.lower()]
    if sum(map(len, values)) > LONGEST_HEADER:
        raise Unpayable(f"{name} is too long")
    return values


def read_base64_object(text: str, what: str) -> Object:
    """Sellers differ in the alphabet and the padding, so any is read."""
    bare = text.strip().rstrip("=").translate(_URL_SAFE)
    try:
        data = base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise Unpayable(f"{what} is not base64") from None
    return read_object(data, what)


def read_object(data: bytes, what: str) -> Object:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Object:
        if len(members := dict(pairs)) < len(pairs):
            raise Unpayable(f"{what} gives a field twice")
        return members

    if len(data) > _LONGEST_JSON:
        raise Unpayable(f"{what} is too long")
    if _depth_of(data) > _DEEPEST_JSON:
        raise Unpayable(f"{what} is nested too deeply")
    try:
        document = json.loads(
            data.decode(),
            object_pairs_hook=without_repeats,
            parse_float=_finite,
            parse_constant=_finite,
        )
    except ValueError:
        raise Unpayable(f"{what} is not JSON") from None
    if not isinstance(document, dict):
        raise Unpayable(f"{what} is not a JSON object")
    return document


def _depth_of(data: bytes) -> int:
    """Measured before parsing, since a parser that goes too deep can overflow the stack."""
    steps = (_DEEPER.get(each, 0) for each in _STRING_OR_BRACKET.findall(data))
    return max(accumulate(steps), default=0)


def _finite(text: str) -> float:
    """Parts of an offer are sent back, so all of it must be fit to write as JSON again."""
    if not math.isfinite(number := float(text)):
        raise ValueError("not a number")
    return number


def object_in(parent: Object, field: str) -> Object:
    """An empty one if it is absent."""
    value = parent.get(field)
    if value is not None and not isinstance(value, dict):
        raise Unpayable(f"{field} is not an object")
    return value or {}


def read_amount(value: object) -> int:
    if not (isinstance(value, str) and re.fullmatch(r"[1-9][0-9]{0,77}", value)):
        raise Unpayable(f"the amount {quoted(value)} is not a positive whole number in a string")
    if int(value) > MAX_MINOR:
        raise Unpayable(f"the amount {quoted(value)} is too large")
    return int(value)


def read_recipient(value: object, token: Token) -> str:
    """In lower case."""
    if not (isinstance(value, str) and re.fullmatch(ADDRESS_PATTERN, value)):
        raise Unpayable(f"the recipient {quoted(value)} is not an address")
    digits = value[2:]
    if digits not in (digits.lower(), digits.upper()) and not is_checksum_address(value):
        raise Unpayable(f"the recipient {quoted(value)} has a wrong checksum")
    if value.lower() in (ZERO_ADDRESS, token.address):
        raise Unpayable(f"money sent to the recipient {quoted(value)} would be lost")
    return value.lower()


def check_asset(value: object, token: Token) -> None:
    if not (isinstance(value, str) and value.lower() == token.address):
        raise Unpayable(f"it asks for another token, {quoted(value)}")


def usable_life(allowed_s: int, longest_s: int) -> int:
    if allowed_s < SHORTEST_LIFE_S:
        raise Unpayable(f"it allows under {SHORTEST_LIFE_S} seconds to pay")
    return min(allowed_s, longest_s)


def authorization_fields(signed: SignedTransfer, recipient: str, amount_minor: int) -> Object:
    """What was signed, under the names that x402 and MPP share."""
    return {
        "from": signed.payer,
        "to": recipient,
        "value": str(amount_minor),
        "validAfter": "0",
        "validBefore": str(signed.valid_before_s),
        "nonce": signed.nonce,
    }


def compact_json(document: Object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
