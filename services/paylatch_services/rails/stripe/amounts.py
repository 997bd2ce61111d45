"""Stripe's amounts, which are not always in ISO 4217's minor units."""

from fractions import Fraction
from typing import Final

from paylatch_schemas.money import DECIMALS, format_money

_MOST: Final = 99_999_999
_NO_DECIMALS: Final = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_THREE_DECIMALS: Final = "BHD JOD KWD OMR TND"

# UGX is absent on purpose: Stripe documents it both with no decimals and with two.
_STRIPE_DECIMALS: Final = {
    **{currency: 2 for currency, places in DECIMALS.items() if places == 2},
    **dict.fromkeys(_NO_DECIMALS.split(), 0),
    **dict.fromkeys(_THREE_DECIMALS.split(), 3),
    "ISK": 2,
}


def to_stripe(amount_minor: int, currency: str) -> int:
    """Never rounds. Raises ValueError with the cause."""
    amount = amount_minor * _scale(currency)
    asked = format_money(amount_minor, currency)
    if amount.denominator != 1:
        raise ValueError(f"Stripe takes only whole {currency}, so not {asked}")
    if _STRIPE_DECIMALS[currency] == 3 and amount % 10:
        raise ValueError(f"Stripe needs the third decimal to be 0, so it cannot take {asked}")
    if amount > _MOST:
        raise ValueError(f"Stripe takes at most eight digits, so not {asked}")
    return int(amount)


def from_stripe(amount: int, currency: str) -> int:
    """Our minor units. Raises ValueError if Stripe's amount is not a whole number of them."""
    minor = amount / _scale(currency)
    if minor.denominator != 1:
        raise ValueError(f"{currency} has no such amount")
    return int(minor)


def _scale(currency: str) -> Fraction:
    if currency not in _STRIPE_DECIMALS:
        raise ValueError(f"Stripe's unit for {currency} is not certain; pay in another currency")
    return Fraction(10) ** (_STRIPE_DECIMALS[currency] - DECIMALS[currency])
