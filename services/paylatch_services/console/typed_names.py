"""Names such as categories, as people type them: one on each line, or with commas between.

A blocked category that is read wrongly blocks nothing. So whatever could be several names is
refused, unless it is in quotes.
"""

import re
import unicodedata
from itertools import pairwise
from typing import Final

from paylatch_schemas.documents.policy import RiskDocument

# Every script's comma and semicolon, Greek's raised dot, tabs and the ends of lines.
_SEPARATORS: Final = "\t\n\r\x85\u2028\u2029\u037e\u0387" + "".join(
    sign
    for sign in map(chr, range(0x10000))
    if unicodedata.category(sign) == "Po"
    and re.search("COMMA|SEMICOLON", unicodedata.name(sign, ""))
)
_NAME: Final = re.compile(
    rf'[ \u3000]*(?:"(?P<quoted>(?:[^"\r\n]|"")*)"|\u201c(?P<curly>[^\u201d\r\n]*)\u201d'
    rf"|(?P<bare>[^{_SEPARATORS}]+))[ \u3000]*(?=[{_SEPARATORS}]|\Z)"
)
_JOINS_WORDS: Final = " -_.:'\u2019"
_OFTEN_BLOCKED: Final = frozenset(RiskDocument.model_validate({}).high_risk_categories)


def split(text: str) -> list[str]:
    """For what can hold no separator, such as IDs and origins."""
    return [each.strip() for each in re.split(f"[{_SEPARATORS}]", text) if each.strip()]


def names_in(text: str) -> list[str] | None:
    """None if there is doubt about what was meant."""
    names = []
    for found in _NAME.finditer(text):
        if found["bare"] is None:
            names.append(found["curly"] or (found["quoted"] or "").replace('""', '"'))
        elif name := found["bare"].strip():
            if not _is_plainly_one(name):
                return None
            names.append(name)
    return names


def as_typed(name: str) -> str:
    """What `names_in` reads as exactly this name."""
    return name if names_in(name) == [name] else '"{}"'.format(name.replace('"', '""'))


def _is_plainly_one(name: str) -> bool:
    signs = {sign for sign in name if unicodedata.category(sign)[0] not in "LMN"}
    if signs - set(_JOINS_WORDS) or signs & {name[0], name[-1]}:
        return False
    words = re.split("[ .:]+", name.casefold())
    if len(words) > 1 and not _OFTEN_BLOCKED.isdisjoint(words):
        return False
    # Chinese and Japanese put no space inside a name.
    return not any(_is_wide(one[-1]) and _is_wide(next[0]) for one, next in pairwise(words))


def _is_wide(letter: str) -> bool:
    return unicodedata.name(letter, "").startswith(("CJK", "HIRAGANA", "KATAKANA"))
