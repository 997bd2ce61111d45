"""Reads layout files: a user's own, and those that come with Paylatch."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Final

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from paylatch_common.bank_statements.layout import (
    SETTINGS,
    Layout,
    with_column,
    with_setting,
    with_sign,
    with_word,
)
from paylatch_common.decoding import UNICODE_OR_WINDOWS, decode
from paylatch_common.errors import PaylatchError
from paylatch_common.yaml import BadYaml, is_left_empty, line_of, parse
from paylatch_schemas.books import MOST_LAYOUT_CHARACTERS

COMMON: Final = "common"

_MOST_BYTES: Final = 4 * MOST_LAYOUT_CHARACTERS + 8  # Enough to tell that it is too long.
_FIELDS: Final = ("columns", "words", "signs", *SETTINGS, "recognize")


class BadLayout(PaylatchError):
    pass


class _Mistake(Exception):
    def __init__(self, node: Node, cause: str) -> None:
        super().__init__(f"line {line_of(node)}: {cause}")


@cache
def shipped_texts() -> Mapping[str, str]:
    folder = files("paylatch_common.bank_statements") / "layouts"
    found = {each.name: each for each in folder.iterdir() if each.name.endswith(".yaml")}
    return {name.removesuffix(".yaml"): found[name].read_text("utf-8") for name in sorted(found)}


@cache
def shipped() -> Mapping[str, Layout]:
    return {name: parse_layout(text, name) for name, text in shipped_texts().items()}


def layout_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
    except OSError as error:
        raise BadLayout(f"{path}: cannot read the layout file: {error.strerror}.") from None
    return decoded_layout(data, str(path))


def decoded_layout(data: bytes, name: str) -> str:
    text = decode(data[:_MOST_BYTES], "replace", UNICODE_OR_WINDOWS)
    if len(text) > MOST_LAYOUT_CHARACTERS:
        raise BadLayout(f"{name}: a layout is at most {MOST_LAYOUT_CHARACTERS:,} characters.")
    return text


def parse_layout(text: str, name: str) -> Layout:
    try:
        root = parse(Path(name), text.encode())
        if root is None:
            raise BadLayout(f"{name} is empty. `paylatch statement layout show` has examples.")
        layout = Layout()
        for node, part in _parts(root):
            for key, meaning in part.words.items():
                if layout.words.get(key, meaning) != meaning:
                    raise _Mistake(node, f"a word is both {layout.words[key]} and {meaning}")
            layout = layout.over(part)
    except BadYaml as error:
        raise BadLayout(f"{error}.") from None
    except _Mistake as mistake:
        raise BadLayout(f"{name}, {mistake}.") from None
    return layout


def _parts(root: Node) -> Iterator[tuple[Node, Layout]]:
    for name, where, value in _pairs(root):
        try:
            if name in SETTINGS:
                yield where, with_setting(name, _text(value))
            elif name == "recognize":
                yield where, Layout(recognize=tuple(_texts(value)))
            elif name not in _FIELDS:
                raise ValueError(f"{name[:40]!r} is not one of the fields {', '.join(_FIELDS)}")
            else:
                for key, where, each in _pairs(value):
                    yield from ((where, part) for part in _entries(name, key, each))
        except ValueError as error:
            raise _Mistake(where, str(error)) from None


def _entries(name: str, key: str, value: Node) -> list[Layout]:
    if name == "words":
        return [with_word(key, word) for word in _texts(value)]
    if name == "signs":
        return [with_sign(key, _text(value))]
    return [with_column(key, _texts(value) if isinstance(value, SequenceNode) else _text(value))]


def _pairs(node: Node) -> Iterator[tuple[str, Node, Node]]:
    if not isinstance(node, MappingNode):
        raise _Mistake(node, "write fields here, each as `name: value` on a line of its own")
    seen = set()
    for key, value in node.value:
        if (name := _text(key).lower().replace("-", "_")) in seen:
            raise _Mistake(key, f"{name[:40]!r} appears twice; write several values as [a, b]")
        if is_left_empty(value):  # A forgotten heading must not switch off a status.
            raise _Mistake(key, 'a value is missing; write "" if none is meant')
        seen.add(name)
        yield name, key, value


def _texts(node: Node) -> list[str]:
    return [_text(each) for each in (node.value if isinstance(node, SequenceNode) else [node])]


def _text(node: Node) -> str:
    if not isinstance(node, ScalarNode):
        raise _Mistake(node, 'write one value here, in "quotes" if it has a colon or a bracket')
    if "\N{REPLACEMENT CHARACTER}" in node.value:
        raise _Mistake(node, "a character cannot be read; save the file as UTF-8")
    return str(node.value).strip()
