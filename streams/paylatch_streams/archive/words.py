"""Text as a search sees it: words without case, accents or width, in any script."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Final

LONGEST_WORD: Final = 24  # Two words count as one if they agree this far.

# Letters that Unicode does not take apart into a plain letter and an accent.
_PLAIN: Final = str.maketrans(
    {"\u0131": "i", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "æ": "ae", "œ": "oe"}
)
# Thai and Lao, Burmese, Khmer, kana, Chinese and Korean, which need no space between words.
_UNSPACED: Final = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003ffff"
)
_WORD: Final = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_PIECE: Final = re.compile(r"\d+|\D+")
_MOST_PIECES: Final = 3  # A word with more is a random code, whose pieces mean nothing.


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    kept = (c for c in apart if unicodedata.category(c) not in ("Mn", "Mc", "Me", "Cf"))
    plain = "".join(str(unicodedata.decimal(c, c)) for c in kept)
    return unicodedata.normalize("NFC", plain).translate(_PLAIN)


def _pairs(run: str) -> Iterator[str]:
    return map("".join, pairwise(run))


def words_sought(text: str) -> list[str]:
    """A text is found by this one if its `words_finding` has all of these."""
    words: list[str] = []
    for run, word in _WORD.findall(_folded(text)):
        words += _pairs(run) if len(run) > 1 else [run or word[:LONGEST_WORD]]
    return words


def words_finding(text: str) -> list[str]:
    """Each start of each word. Where words are not spaced, each character and each pair."""
    words: list[str] = []
    for run, word in _WORD.findall(_folded(text)):
        if run:
            words += (*run, *_pairs(run))
            continue
        words += accumulate(word[:LONGEST_WORD])
        if not word.isalpha() and len(pieces := _PIECE.findall(word)) <= _MOST_PIECES:
            # So `088` and `88` both find `INV088`.
            for piece in pieces[1:]:
                words += accumulate(piece[:LONGEST_WORD])
            words += (piece.lstrip("0")[:LONGEST_WORD] for piece in pieces if piece[0] == "0")
    return words
