"""The ledger's sentences, said again in a person's words.

A journal keeps a check as one English sentence, and a refusal arrives as one. Programs and receipts
compare them, so they never change. Each is therefore read back into its phrase and its values.

`locales/LANGUAGE/ledger/*.po` has the words. A `msgid` is a string of the source, in which each
value has a name and a kind from `_KINDS`: `{cap:money}`, `{case!r}`, or `{payee}` for an ID.
English needs an entry only where a person is told something else than a program is.
"""

import re
from ast import literal_eval
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from string import Formatter
from typing import Final, NamedTuple

from paylatch_schemas.times import parse_time
from paylatch_services.console import formats
from paylatch_services.console.language import catalogue

FOLDER: Final = "ledger"

# Ours are shorter and shallower. These bound the work on a text that is not ours.
_LONGEST: Final = 3000
_DEEPEST: Final = 5
_FIELD: Final = re.compile(r"^[\w.:-]+: ", re.ASCII)
_NEXT_ITEM: Final = re.compile(r"(, and |, | and )")
_JOINED_BY: Final = {"zh-Hans": {", and ": "，以及", ", ": "、", " and ": " 和 "}}  # noqa: RUF001
_FULL_STOP: Final = {"en": ".", "zh-Hans": "。"}
_SPACE: Final = {"en": " ", "zh-Hans": ""}


class _Unread(ValueError):
    """No phrase fits."""


class Reader(NamedTuple):
    language: str
    timezone: str
    may_quote: bool = True  # Otherwise a sentence with an ID or a text in it has no words.
    depth: int = 0

    def words_for(self, sentence: str) -> str | None:
        """None unless all of it is known. The name of an API's field before it is left out."""
        if len(sentence) > _LONGEST:
            return None
        bare = _FIELD.sub("", sentence)
        for text in (sentence, bare, f"{bare}."):
            with suppress(_Unread):
                stop = _FULL_STOP[self.language]
                return self._sentences(text).removesuffix(stop) + stop
        return None

    def say(self, text: str, *, opens: bool = False) -> str:
        """One phrase. If it `opens` a sentence, it gets a capital letter."""
        inner = self._replace(depth=self.depth + 1)
        for phrase in phrases() if self.depth < _DEEPEST else ():
            if found := phrase.pattern.fullmatch(text):
                words = phrase.words_in(self.language)
                with suppress(ValueError):  # A value is not of its kind. Another phrase may fit.
                    values = {name: kind.say(inner, found[name]) for name, kind in phrase.kinds}
                    return (words[:1].upper() + words[1:] if opens else words).format_map(values)
        raise _Unread

    def shown(self, text: str) -> str:
        if not self.may_quote:
            raise _Unread
        return text

    def listed(self, text: str, each: Callable[[str], str]) -> str:
        parts, joined_by = _NEXT_ITEM.split(text), _JOINED_BY.get(self.language, {})
        parts[::2] = map(each, parts[::2])
        parts[1::2] = (joined_by.get(gap, gap) for gap in parts[1::2])
        return "".join(parts)

    def _sentences(self, text: str) -> str:
        with suppress(_Unread):
            return self.say(text, opens=True)
        first, stop, rest = text.partition(". ")
        if not stop:
            raise _Unread
        return self.say(f"{first}.", opens=True) + _SPACE[self.language] + self._sentences(rest)


class _Kind(NamedTuple):
    pattern: str
    say: Callable[[Reader, str], str]


def _unquoted(reader: Reader, text: str) -> str:
    try:
        return f"“{reader.shown(literal_eval(text))}”"
    except SyntaxError:
        raise _Unread from None


_NAMES: Final = r"[^\s,]+?(?:(?:, | and (?!more\.))[^\s,]+?)*"
_KINDS: Final[Mapping[str, _Kind]] = {
    "": _Kind(r"\S+?", Reader.shown),
    "r": _Kind(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", _unquoted),
    "text": _Kind(r".+?", Reader.shown),
    "names": _Kind(_NAMES, lambda r, text: r.listed(text, r.shown)),
    "choices": _Kind(r"'.+'", Reader.shown),
    "character": _Kind(r"[0-9A-F]{4,6}", lambda r, x: f"“{r.shown(chr(int(x, 16)))}” (U+{x})"),
    "number": _Kind(r"-?[0-9]+", lambda _, text: f"{int(text):,}"),
    "figure": _Kind(r"-?[0-9][0-9.:]*", lambda _, text: text),
    "thousands": _Kind(r"[1-9][0-9]{0,2},[0-9]{3}", lambda _, text: text.replace(",", "")),
    "money": _Kind(r"-?[0-9.]+ [A-Z]{3,4}", lambda _, text: formats.money(*text.split())),
    "seconds": _Kind(r"[0-9]+", lambda r, text: formats.period(int(text), r.language)),
    "day": _Kind(r"[0-9-]{10}", lambda r, text: formats.day(text, r.language)),
    "time": _Kind(r"[0-9T:.-]+Z", lambda r, x: formats.when(parse_time(x), r.language, r.timezone)),
    # These are phrases themselves.
    "words": _Kind(r".+?", Reader.say),
    "maybe": _Kind(r"(?: .+?)??", lambda r, text: text and r.say(text)),
    "list": _Kind(r".+?", lambda r, text: r.listed(text, r.say)),
    "sentence": _Kind(r".+?", lambda r, text: r.say(text, opens=True)),
}  # fmt: skip


class Phrase(NamedTuple):
    source: str
    pattern: re.Pattern[str]
    kinds: tuple[tuple[str, _Kind], ...]
    english: str
    fixed_length: int

    @classmethod
    def of(cls, source: str) -> "Phrase":
        pattern, english, kinds, fixed_length = "", "", [], 0
        for fixed, name, kind, conversion in Formatter().parse(source):
            pattern += re.escape(fixed)
            english += fixed
            fixed_length += len(fixed)
            if name:
                kinds.append((name, _KINDS[conversion or kind or ""]))
                pattern += f"(?P<{name}>{kinds[-1][1].pattern})"
                english += f"{{{name}}}"
        return cls(source, re.compile(pattern, re.DOTALL), tuple(kinds), english, fixed_length)

    def words_in(self, language: str) -> str:
        return catalogue(language, FOLDER).get(self.source, self.english)


@cache
def phrases() -> tuple[Phrase, ...]:
    """The most particular first, so that "1 payments" can have words of its own."""
    every = map(Phrase.of, catalogue("zh-Hans", FOLDER))
    return tuple(sorted(every, key=lambda phrase: -phrase.fixed_length))
