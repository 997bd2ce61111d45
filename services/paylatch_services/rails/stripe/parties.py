"""How a funding source and a payee are written on this rail."""

import re
from typing import Final, NamedTuple

OWN_ACCOUNT: Final = "self"

_SOURCE: Final = re.compile(r"\s*(cus_\w+)\s*/\s*((?:pm|card)_\w+)\s*", re.ASCII)
_DESTINATION: Final = re.compile(rf"\s*(acct_\w+|{OWN_ACCOUNT})\s*", re.ASCII)


class Payer(NamedTuple):
    customer: str
    payment_method: str


def read_source(source: str) -> Payer:
    if (match := _SOURCE.fullmatch(source)) is None:
        raise ValueError(
            "a Stripe funding source is a customer and its saved payment method; "
            "write cus_.../pm_..."
        )
    return Payer(match[1], match[2])


def read_destination(address: str) -> str:
    if (match := _DESTINATION.fullmatch(address)) is None:
        raise ValueError(
            f"Stripe pays only a connected account or your own; write acct_... or {OWN_ACCOUNT}"
        )
    return match[1]
