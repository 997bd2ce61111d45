"""Reads a JSON or YAML file of named sections, keeping line numbers and quoting no value."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Generic, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

T = TypeVar("T")

_MERGE_TAG: Final = "tag:yaml.org,2002:merge"
_NULL_TAG: Final = "tag:yaml.org,2002:null"
_EXAMPLE: Final = '{"bank": {"kind": "http", "url": "https://…", "secret": "whsec_…"}}'


@dataclass(frozen=True)
class Item(Generic[T]):
    line: int
    value: T


def read_sections(path: Path) -> dict[str, Item[dict[str, Item[str | None]]]]:
    """Each rail's fields as they were typed. A null, a list or a mapping is None."""
    root = _parse(path, _read_text(path))
    if not isinstance(root, MappingNode) or not root.value:
        raise ValueError(f"{path}: it must name at least one rail, as in {_EXAMPLE}")
    sections = {}
    for name, section in _members(root, path, "rail").items():
        if not isinstance(section.value, MappingNode):
            raise ValueError(
                f"{path}, line {section.line}: rail {mention(name)}: "
                f"put its fields under its name, as in {_EXAMPLE}"
            )
        members = _members(section.value, path, f"rail {mention(name)}: field")
        fields = {field: Item(item.line, _text(item.value)) for field, item in members.items()}
        sections[name] = Item(section.line, fields)
    return sections


def mention(key: str) -> str:
    """Quotes a key, unless a missing space or colon may have made a secret part of it."""
    if len(key) > 24 or re.search(r"whsec|secret\W+\w", key, re.IGNORECASE):
        return repr(key[:6] + "…")
    return repr(key)


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"{path}: cannot read the rails file: {error.strerror}") from None
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        # Every valid value is ASCII, so a legacy code page can only affect comments.
        return data.decode("utf-8-sig", errors="replace")


def _parse(path: Path, text: str) -> Node | None:
    # Text pasted from a web page has no-break spaces, which no valid value holds.
    text = text.replace("\xa0", " ").rstrip()
    # YAML includes JSON. The parser's own messages quote the line, which may hold a secret.
    try:
        root: Node | None = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        line, fix = _find_stray_line(text) or (
            error.problem_mark.line + 1,
            "check the quotes, commas, brackets and indentation (spaces, not tabs) up to here",
        )
        raise ValueError(f"{path}, line {line}: not valid JSON or YAML; {fix}") from None
    except (YAMLError, RecursionError):
        raise ValueError(f"{path}: not JSON or YAML text; save it as UTF-8") from None
    return root


def _find_stray_line(text: str) -> tuple[int, str] | None:
    for number, line in enumerate(text.splitlines(), start=1):
        if line.startswith("```"):
            return number, "remove the Markdown fence"
        if line.lstrip().startswith(("//", "/*")):
            return number, "remove the comment, or start it with #"
    return None


def _members(mapping: MappingNode, path: Path, what: str) -> dict[str, Item[Node]]:
    inherited: dict[str, Item[Node]] = {}
    own: dict[str, Item[Node]] = {}
    for key, value in mapping.value:
        line = key.start_mark.line + 1
        if key.tag == _MERGE_TAG and isinstance(value, MappingNode) and value is not mapping:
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


def _text(node: Node) -> str | None:
    return node.value.strip() if isinstance(node, ScalarNode) and node.tag != _NULL_TAG else None
