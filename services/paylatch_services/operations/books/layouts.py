"""Writes a person's choices into a layout, so that what is kept is what read the file."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any, Final

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from paylatch_common.bank_statements.layout import CHOICES, with_word
from paylatch_common.bank_statements.layout_files import BadLayout, parse_layout
from paylatch_common.yaml import parse
from paylatch_schemas.books import MOST_LAYOUT_CHARACTERS
from paylatch_services.operations.books.jobs import Choice

NAME: Final = "layout"

_SECTIONS: Final = {"column": "columns", "word": "words", "sign": "signs"}
_OFFER: Final = re.compile(
    r"""--(column|word|sign) ((?:"[^"]*"|'[^']*'|[\w=])+)|--([a-z-]+) ([a-z]+)\b"""
)


def offered_by(message: str) -> list[Choice]:
    """The options that a reader's message gives as its remedies."""
    offers = []
    for option, quoted, setting, value in _OFFER.findall(message):
        if value in CHOICES.get(setting := setting.replace("-", "_"), ()):
            offers.append(Choice(setting, "", value))
        elif "=" in quoted and not quoted.endswith('=HEADING"'):
            with suppress(ValueError):
                key, _, value = shlex.split(quoted)[0].partition("=")
                offers.append(Choice(option, key, value))
    return list(dict.fromkeys(offers))


def with_choices(layout: str, choices: Sequence[Choice]) -> str:
    """Raises BadLayout."""
    if not choices:
        return layout
    fields: dict[str, Any] = {}
    if layout:
        parse_layout(layout, NAME)
        fields = _plain(parse(Path(NAME), layout.encode()))
    try:
        for choice in choices:
            _write(fields, choice)
    except ValueError as error:
        raise BadLayout(f"{error}.") from None
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = False
    writer.dump(fields, text := StringIO())
    if len(text.getvalue()) > MOST_LAYOUT_CHARACTERS:
        raise BadLayout(f"{NAME}: a layout is at most {MOST_LAYOUT_CHARACTERS:,} characters.")
    return text.getvalue()


def _plain(node: Node | None) -> Any:
    if isinstance(node, MappingNode):
        return {key.value.lower().replace("-", "_"): _plain(value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return list(map(_plain, node.value))
    return node and node.value


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _write(fields: dict[str, Any], choice: Choice) -> None:
    if choice.option not in _SECTIONS:
        fields[choice.option] = choice.value
        return
    section = fields.setdefault(_SECTIONS[choice.option], {})
    if choice.option == "word":  # A word answers each question once.
        asked = with_word(choice.key, choice.value).words.keys()
        for meaning, words in section.items():
            section[meaning] = [
                each for each in _as_list(words) if with_word(meaning, each).words.keys() != asked
            ]
    if choice.option == "word" or choice.key == "text":
        section[choice.key] = [*_as_list(section.get(choice.key, [])), choice.value]
    else:
        section[choice.key] = choice.value
