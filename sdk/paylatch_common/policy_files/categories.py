"""Finds blocked categories that look mistyped. Such a one would block nothing, and say nothing."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from itertools import islice, product
from typing import Final

from paylatch_schemas.documents.loosening import folded

_LIKENESS: Final = 0.75
_MOST_PAIRS: Final = 100_000  # About a second's work.


def near_misses(blocked: Iterable[str], in_use: Iterable[str]) -> dict[str, str]:
    """Each blocked category that no payee has, with the unblocked one that it nearly matches."""
    blocked, in_use = folded(blocked), folded(in_use)
    pairs = islice(product(sorted(blocked - in_use), sorted(in_use - blocked)), _MOST_PAIRS)
    return {name: alike for name, alike in pairs if _are_alike(name, alike)}


def _are_alike(first: str, second: str) -> bool:
    a, b = _words(first), _words(second)
    shares_words = bool(a and b) and (set(a) <= set(b) or set(b) <= set(a))
    matcher = difflib.SequenceMatcher(None, "".join(a), "".join(b))
    return shares_words or (matcher.quick_ratio() >= _LIKENESS and matcher.ratio() >= _LIKENESS)


def _words(category: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKD", category))
