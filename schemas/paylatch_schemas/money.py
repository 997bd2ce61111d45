"""Amounts: integers of minor units inside, decimal strings outside, never floats."""

import re
from functools import lru_cache
from typing import Final

import iso4217

# RFC 8785 prints numbers as doubles, so larger integers would not survive hashing.
MAX_MINOR: Final = 2**53 - 1

# Gold, test codes and the like have no minor unit and cannot be paid in. USDC has no ISO code.
DECIMALS: Final[dict[str, int]] = {
    currency.code: currency.exponent
    for currency in iso4217.Currency
    if currency.exponent is not None
} | {"USDC": 6}

_DECIMAL_TEXT: Final = re.compile(r"(-?)([0-9]{1,30})(?:\.([0-9]{1,30}))?")


def decimals(currency: str) -> int:
    """How many decimals the currency has. Raises ValueError for an unknown code."""
    try:
        return DECIMALS[currency]
    except KeyError:
        fix = currency.upper() if currency.upper() in DECIMALS else "an ISO 4217 code such as EUR"
        raise ValueError(f"{currency[:20]!r} is not a known currency; use {fix}") from None


def parse_amount(text: str, currency: str, *, allow_zero: bool = False) -> int:
    """The minor units in a decimal string. Never rounds: raises ValueError with the fix."""
    places = decimals(currency)
    match = _DECIMAL_TEXT.fullmatch(text)
    if match is None:
        example = format_amount(1500 * 10**places, currency)
        raise ValueError(
            f"{text[:40]!r} is not an amount; write digits with a point for decimals "
            f'and no separators, such as "{example}"'
        )
    sign, whole, fraction = match.groups("")
    if len(fraction) > places:
        raise ValueError(f"{text!r} is too precise; {currency} has {places} decimals")
    minor = int(whole + fraction.ljust(places, "0"))
    if sign or (minor == 0 and not allow_zero):
        raise ValueError(f"{text!r} must be {'zero or more' if allow_zero else 'more than zero'}")
    if minor > MAX_MINOR:
        raise ValueError(f"{text!r} is too large; the most is {format_amount(MAX_MINOR, currency)}")
    return minor


def format_amount(minor: int, currency: str) -> str:
    """A decimal string with exactly the currency's decimals."""
    places = decimals(currency)
    whole, fraction = divmod(abs(minor), 10**places)
    sign = "-" if minor < 0 else ""
    return f"{sign}{whole}.{fraction:0{places}d}" if places else f"{sign}{whole}"


@lru_cache(maxsize=4096)
def format_money(minor: int, currency: str) -> str:
    return f"{format_amount(minor, currency)} {currency}"
