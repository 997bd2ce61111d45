"""Reads a JSON or YAML file of named sections, keeping line numbers and quoting no value."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Generic, TypeVar

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from paylatch_common.yaml import MERGE_TAG, NULL_TAG, line_of, parse

T = TypeVar("T")

Value = str | dict[str, str | None] | None

_EXAMPLE: Final = '{"bank": {"kind": "http", "url": "https://…", "secret": "whsec_…"}}'


@dataclass(frozen=True)
class Item(Generic[T]):
    line: int
    value: T


def read_sections(path: Path) -> dict[str, Item[dict[str, Item[Value]]]]:
    """Each rail's fields as they were typed. A null or a list is None."""
    root = parse(path, _read(path))
    if not isinstance(root, MappingNode) or not root.value:
        raise ValueError(f"{path}: it must name at least one rail, as in {_EXAMPLE}")
    sections = {}
    for name, section in _members(root, path, "rail").items():
        if not isinstance(section.value, MappingNode):
            raise ValueError(
                f"{path}, line {section.line}: rail {mention(name)}: "
                f"put its fields under its name, as in {_EXAMPLE}"
            )
        what = f"rail {mention(name)}: field"
        fields = {
            field: Item(item.line, _value(item.value, path, what))
            for field, item in _members(section.value, path, what).items()
        }
        sections[name] = Item(section.line, fields)
    return sections


def mention(key: str) -> str:
    """Quotes a key, unless a missing space or colon may have made a secret part of it."""
    if len(key) > 24 or re.search(r"whsec|secret\W+\w", key, re.IGNORECASE):
        return repr(key[:6] + "…")
    return repr(key)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"{path}: cannot read the rails file: {error.strerror}") from None


def _members(mapping: MappingNode, path: Path, what: str) -> dict[str, Item[Node]]:
    inherited: dict[str, Item[Node]] = {}
    own: dict[str, Item[Node]] = {}
    for key, value in mapping.value:
        line = line_of(key)
        if key.tag == MERGE_TAG and isinstance(value, MappingNode) and value is not mapping:
            inherited |= _members(value, path, what)
        elif not isinstance(key, ScalarNode):
            raise ValueError(f"{path}, line {line}: {what} name must be plain text")
        elif key.value in own:
            raise ValueError(
                f"{path}, line {line}: {what} {mention(key.value)} is also on line "
                f"{own[key.value].line}; keep one"
            )
        else:
            own[key.value] = Item(line, value)
    return inherited | own


def _value(node: Node, path: Path, what: str) -> Value:
    if isinstance(node, MappingNode):
        return {name: _text(item.value) for name, item in _members(node, path, what).items()}
    return _text(node)


def _text(node: Node) -> str | None:
    return node.value.strip() if isinstance(node, ScalarNode) and node.tag != NULL_TAG else None
