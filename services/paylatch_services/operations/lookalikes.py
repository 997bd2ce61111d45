"""The payees that a requested one could be, or could be passing itself off as."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Final, Literal

from anyascii import anyascii
from pydantic import BaseModel

from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import Payee, PayeeRequest, destination_key

Likeness = Literal["same_destination", "earlier_destination", "similar_name"]

MOST_SHOWN: Final = 10

_SIMILAR: Final = 0.8
_SHORTEST_PART: Final = 4
_LEGAL_FORMS: Final = frozenset(
    {"ab", "ag", "as", "bv", "co", "company", "corp", "corporation", "gmbh", "inc", "kg", "limited"}
    | {"llc", "llp", "ltd", "nv", "oy", "plc", "pty", "sa", "sarl", "sas", "spa", "srl", "the"}
)
# Cyrillic and Greek letters by their shape, since transliteration goes by their sound.
_BY_SHAPE: Final = str.maketrans("вснрухѕηνρυχμ", "bchpyxshnpyxm")
_TWINS: Final = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"), ("i", "l"), ("5", "s"))


class Lookalike(BaseModel):
    payee: str
    name: str
    destinations: dict[str, str]
    because: list[Likeness]


def lookalikes_of(account: Account, request: PayeeRequest) -> list[Lookalike]:
    """Those at its destination come first."""
    found = [
        Lookalike(
            payee=payee.id,
            name=payee.name,
            destinations={each.rail: each.address for each in payee.destinations},
            because=because,
        )
        for payee in account.payees.values()
        if payee.id != request.payee and (because := list(_likenesses(account, request, payee)))
    ]
    return sorted(found, key=lambda each: each.because == ["similar_name"])[:MOST_SHOWN]


def _likenesses(account: Account, request: PayeeRequest, payee: Payee) -> Iterator[Likeness]:
    keys = {destination_key(each.rail, each.address) for each in request.destinations}
    if not keys.isdisjoint(payee.destination_keys):
        yield "same_destination"
    elif any(payee.id in (account.payees_at.get(key) or ()) for key in keys):
        yield "earlier_destination"
    if look_alike(request.name, payee.name) or look_alike(request.payee, payee.id):
        yield "similar_name"


def look_alike(one: str, other: str) -> bool:
    return any(_are_similar(a, b) for a in _readings(one) for b in _readings(other))


@lru_cache(maxsize=16384)
def _readings(name: str) -> frozenset[tuple[str, ...]]:
    """Its words as they sound and as they look, without accents, signs or a legal form."""
    readings = set()
    for text in (name.casefold(), name.casefold().translate(_BY_SHAPE)):
        words = re.findall(r"[a-z0-9]+", anyascii(text).lower().replace(".", ""))
        plain = " ".join([word for word in words if word not in _LEGAL_FORMS] or words)
        for written, seen in _TWINS:
            plain = plain.replace(written, seen)
        readings.add(tuple(plain.split()))
    return frozenset(readings - {()})


def _are_similar(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    shorter, longer = sorted((one, other), key=lambda words: len("".join(words)))
    a, b = "".join(shorter), "".join(longer)
    if len(a) >= _SHORTEST_PART and (set(shorter) <= set(longer) or b.startswith(a)):
        return True
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    return all(ratio() >= _SIMILAR for ratio in (matcher.quick_ratio, matcher.ratio))
