"""Finds one human under two IDs, who would count as two approvals."""

import re
import unicodedata
from collections.abc import Mapping


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def _are_alike(one: str, other: str) -> bool:
    shorter, longer = sorted((_words(one), _words(other)), key=len)
    return bool(shorter) and (set(shorter) <= set(longer) or "".join(shorter) == "".join(longer))


def namesakes(id: str, name: str, known: Mapping[str, str]) -> dict[str, str]:
    """Those of the `known` names, by ID, whom a newcomer probably is. A known ID is no newcomer."""
    return {
        their_id: their_name
        for their_id, their_name in known.items()
        if id not in known
        and any(_are_alike(a, b) for a in (id, name) for b in (their_id, their_name))
    }
