"""When two references may name one invoice.

They are *the same* if only their spelling differs, and *alike* if they hold the same numbers and
no word plainly tells them apart. The same are always alike.
"""

import re
import unicodedata
from functools import lru_cache
from typing import Final

from msgspec import Struct

from paylatch_schemas.alphabets import outside_sepa, spell_for_sepa
from paylatch_streams.core.payments.duplicates.periods import periods_in

# Invisible, though not in category Cf: the grapheme joiner, fillers and variation selectors.
_IGNORABLE: Final = r"\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef"
# Not the marks of other scripts, such as the one that turns ka into ga.
_ACCENTS: Final = r"\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe20-\ufe2f"
_UNSEEN: Final = re.compile(f"[{_IGNORABLE}{_ACCENTS}]")

# As SEPA spells what it cannot carry, and the minus signs, which Unicode does not call dashes.
_PLAIN_FORMS: Final = str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th"}
    | dict(zip("øłđðħ\u0131&\u2019\u2212\u2043", "olddhi+'--", strict=True))
)

_DIGITS: Final = re.compile(r"\d+")
_LETTERS: Final = re.compile(r"[^\W\d_]+")
_TOKEN: Final = re.compile(r"[^\W_]+")
_ONLY_A_YEAR: Final = re.compile(r"\D*(19|20)\d\d\W*")
# With one of these, a date or a letter may mark a demand or a retry, and not the debt.
_ASKS_AGAIN: Final = re.compile(
    r"remind|\b(over)?due\b|notice|demand|\bcopy\b|mahnung|erinner|fallig|rappel|relance"
    r"|recordatorio|sollecito|herinner|aanmaning|lembrete|催"
    r"|attempt|\b(re)?try\b|\brequest|resen[dt]|submi[st]|\bagain\b|versuch|tentativ|intento"
)


class Reference(Struct, frozen=True, gc=False):
    folded: str  # Equal if the references are the same on SEPA. Empty if there is no reference.
    key: str  # Equal if they are alike, and for a few that are not.
    runs: list[str]  # Of digits.
    plain: str
    written: str  # Equal if they are the same on any rail.


def _plain(text: str) -> str:
    """In small letters and ASCII digits, with one kind of dash and no accents."""
    if text.isascii():
        return text.lower().replace("&", "+")
    letters = []
    for letter in _UNSEEN.sub("", unicodedata.normalize("NFKD", text)).casefold():
        match unicodedata.category(letter):
            case "Pd":
                letters.append("-")
            case "Nd":
                letters.append(str(unicodedata.digit(letter)))
            case category if category != "Cf":
                letters.append(letter)
    return unicodedata.normalize("NFC", "".join(letters).translate(_PLAIN_FORMS))


@lru_cache(maxsize=8192)
def read_reference(text: str | None) -> Reference:
    plain = _plain(text or "")
    written = "".join(plain.split()).lstrip("#")
    folded = written
    if text and outside_sepa(text):  # It is spelt twice, for the signs that were wide at first.
        folded = "".join(_plain(spell_for_sepa(_plain(spell_for_sepa(text)))).split()) or written
    runs = _DIGITS.findall(plain)
    digits = "".join(runs)
    if not digits:
        return Reference(folded, "".join(_LETTERS.findall(folded)) or folded, [], plain, written)
    # The two ways of holding the same numbers differ only in zeros.
    return Reference(folded, "0" + digits.replace("0", ""), runs, plain, written)


def are_alike(one: Reference, other: Reference) -> bool:
    if one.key != other.key or not one.folded:
        return False
    if one.folded == other.folded or not one.runs:
        return True
    numbers, other_numbers = ([int(run) for run in each.runs] for each in (one, other))
    same_numbers = numbers == other_numbers or int("".join(one.runs)) == int("".join(other.runs))
    if not same_numbers or _ASKS_AGAIN.search(one.plain) or _ASKS_AGAIN.search(other.plain):
        return same_numbers
    return not (_name_other_periods(one, other) or _have_other_codes(one, other))


def _name_other_periods(one: Reference, other: Reference) -> bool:
    """As `Rent March 2027` and `Rent April 2027` do.

    An agent may date invoice 88 by its issue and then by its reminder. So beside any number but a
    closing year, a month counts only if the other words agree.
    """
    (periods, words), (other_periods, other_words) = (
        periods_in(_LETTERS.findall(each.plain)) for each in (one, other)
    )
    shared_kinds = periods.keys() & other_periods.keys()
    differ = any(periods[kind].isdisjoint(other_periods[kind]) for kind in shared_kinds)
    are_dates = _ONLY_A_YEAR.fullmatch(one.plain) and _ONLY_A_YEAR.fullmatch(other.plain)
    return differ and (words == other_words or bool(are_dates))


def _have_other_codes(one: Reference, other: Reference) -> bool:
    """As `88A` and `88B` do, or `Flat A 2027` and `Flat B 2027`: all else is equal."""
    tokens, other_tokens = _TOKEN.findall(one.plain), _TOKEN.findall(other.plain)
    if len(tokens) != len(other_tokens):
        return False
    if tokens[0] != other_tokens[0] and tokens[0].isalpha():  # It may abbreviate "invoice".
        return False
    differing = [pair for pair in zip(tokens, other_tokens, strict=True) if pair[0] != pair[1]]
    return bool(differing) and all(_are_codes(*pair) for pair in differing)


def _are_codes(token: str, other: str) -> bool:
    shape = re.sub("[a-z]", "a", token)
    if shape != re.sub("[a-z]", "a", other) or not (token + other).isascii():
        return False
    if shape == "a":
        return "n" not in (token, other)  # It abbreviates "number".
    return re.search(r"\da", shape) is not None
