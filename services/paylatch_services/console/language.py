"""English, and its translations in `locales/LANGUAGE/*.po`, which are read as they stand."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Final

from babel.messages.pofile import read_po

LANGUAGES: Final = {"en": "English", "zh-Hans": "简体中文"}

_LOCALES: Final = Path(__file__).with_name("locales")
_HAN: Final = re.compile(r"[\u4e00-\u9fff]")
_KANA: Final = re.compile(r"[\u3040-\u30ff]")


def N_(message: str) -> str:
    """Marks a message that is translated where it is shown."""
    return message


@cache
def catalogue(language: str, folder: str = "") -> Mapping[str, str]:
    messages: dict[str, str] = {}
    for path in sorted((_LOCALES / language / folder).glob("*.po")):
        with path.open("rb") as file:
            messages |= {str(each.id): str(each.string) for each in read_po(file) if each.id}
    return messages


def translate(language: str, message: str) -> str:
    return catalogue(language).get(message) or message


def language_of(text: str) -> str:
    """A guess by the script, for words that are not ours. Empty is HTML's "unknown"."""
    if _HAN.search(text) and not _KANA.search(text):
        return "zh"
    return "en" if text.isascii() else ""


def choose_language(chosen: str | None, accept_language: str) -> str:
    """Browsers list what they accept in order of preference."""
    by_prefix = {language[:2]: language for language in LANGUAGES}
    for wanted in (chosen or "", *accept_language.split(",")):
        if language := by_prefix.get(wanted.strip()[:2].lower()):
            return language
    return "en"
