"""Follows a file's nodes along the policy's schema, noting each value's line and each mistake.

The walk goes only where the schema does, so neither nesting nor aliases can make it long.
"""

import difflib
import re
from itertools import pairwise
from typing import Final, NamedTuple

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from paylatch_common.policy_files import scalars
from paylatch_common.policy_files.schema import Schema, forms, policy_schema, sections_with
from paylatch_common.yaml import MERGE_TAG, NULL_TAG, STANDARD_TAGS, is_left_empty, line_of
from paylatch_schemas.money import DECIMALS

Place = tuple[str | int, ...]

# Stands where a mistake was noted. No field accepts it, so such a policy can never validate.
_UNREADABLE: Final = object()


class Mistake(NamedTuple):
    line: int
    place: Place
    cause: str


class Walk:
    def __init__(self, root: MappingNode) -> None:
        self.mistakes: list[Mistake] = []
        self.lines: dict[Place, int] = {(): line_of(root)}
        self.unreadable: set[Place] = set()
        self._decimals: dict[Place, int | None] = {}  # Of each object that has a currency.
        self.fields = self._object(root, policy_schema(), ())
        self.fields.pop("$schema", None)

    def _value(self, node: Node, schema: Schema, place: Place, line: int) -> object:
        self.lines[place] = line
        try:
            return self._read(node, forms(schema), place)
        except ValueError as error:
            self.mistakes.append(Mistake(line, place, str(error)))
            self.unreadable.add(place)
            return _UNREADABLE

    def _read(self, node: Node, may_be: dict[str, Schema], place: Place) -> object:
        if not str(node.tag).startswith(STANDARD_TAGS):
            raise ValueError("starts with !, which YAML takes for a tag; remove it")
        if isinstance(node, MappingNode) and "object" in may_be:
            return self._object(node, may_be["object"], place)
        if isinstance(node, SequenceNode) and "array" in may_be:
            return self._array(node, may_be["array"]["items"], place)
        if isinstance(node, ScalarNode):
            return self._scalar(node, may_be, place)
        raise ValueError(f"must be {_describe(may_be)}; check its indentation, dashes and brackets")

    def _scalar(self, node: ScalarNode, may_be: dict[str, Schema], place: Place) -> object:
        text = scalars.text_of(node)
        if not text:
            otherwise = ", or remove it" if "null" in may_be else ""
            raise ValueError(f"is left empty; give it {_describe(may_be)}{otherwise}")
        if node.tag == NULL_TAG:
            if "null" not in may_be:
                raise ValueError(f"must be {_describe(may_be)}; unquoted, {text} means none")
            return None
        if "string" in may_be:
            decimals = self._decimals.get(place[:-1], self._decimals[()])
            return scalars.string(
                text, may_be["string"], is_quoted=bool(node.style), decimals=decimals
            )
        if "integer" in may_be:
            return scalars.whole_number(text, may_be["integer"])
        if "boolean" in may_be:
            return scalars.switch(text)
        raise ValueError(f"must be {_describe(may_be)}, not {text!r}")

    def _array(self, node: SequenceNode, schema: Schema, place: Place) -> list[object]:
        for first, second in pairwise(node.value if node.flow_style else ()):
            joined = _cut_at_comma(first, second)
            is_adjacent = second.start_mark.index == first.end_mark.index + 1
            if joined and is_adjacent and re.fullmatch(r"\d{1,3},\d{3}(\.\d+)?", joined):
                cause = f"{joined!r} is ambiguous; for two entries, put a space after the comma"
                self.mistakes.append(Mistake(line_of(first), place, cause))
        return [
            self._value(item, schema, (*place, index), line_of(item))
            for index, item in enumerate(node.value)
        ]

    def _object(self, node: MappingNode, schema: Schema, place: Place) -> dict[str, object]:
        known: dict[str, Schema] = schema["properties"]
        fields: dict[str, object] = {}
        misspelt: list[str] = []
        if "currency" in known:
            self._decimals[place] = _decimals_of_currency(node)
        for key, value in _members(node):
            line, name = line_of(key), key.value[:64] if isinstance(key, ScalarNode) else "?"
            here = (*place, name)
            if name in fields:
                cause = f"is also on line {self.lines[here]}; keep one"
                self.mistakes.append(Mistake(line, here, cause))
            elif name in known:
                fields[name] = self._value(value, known[name], here, line)
            else:
                close = difflib.get_close_matches(name.lower(), known, n=1)
                misspelt += close
                fix = _where_it_belongs(key, place) or _suggest(name, close, known)
                self.mistakes.append(Mistake(line, here, f"unknown field; {fix}"))
        # One slip is one mistake: the field that was meant is not reported missing as well.
        for name in set(misspelt) - set(fields):
            fields[name] = _UNREADABLE
            self.unreadable.add((*place, name))
        return fields


def _decimals_of_currency(mapping: MappingNode) -> int | None:
    for key, value in mapping.value:
        if key.value == "currency" and isinstance(value, ScalarNode):
            return DECIMALS.get(value.value.strip().upper())
    return None


def _cut_at_comma(first: Node, second: Node) -> str | None:
    """The number that was typed, if these two may be its halves."""
    halves = (first, second)
    if all(isinstance(half, ScalarNode) and not half.style for half in halves) and all(
        re.fullmatch(r"[0-9.,]{1,40}", half.value) for half in halves
    ):
        return f"{first.value},{second.value}"
    return None


def _members(mapping: MappingNode) -> list[tuple[Node, Node]]:
    """Between braces, YAML reads `daily: 1,500` as `daily: 1` and a key `500`. This undoes that."""
    members: list[tuple[Node, Node]] = []
    for key, value in mapping.value:
        if mapping.flow_style and members and is_left_empty(value):
            earlier_key, earlier = members[-1]
            if joined := _cut_at_comma(earlier, key):
                whole = ScalarNode(earlier.tag, joined, earlier.start_mark, key.end_mark)
                members[-1] = (earlier_key, whole)
                continue
        members.append((key, value))
    return members


def _where_it_belongs(key: Node, place: Place) -> str | None:
    if not isinstance(key, ScalarNode):
        return "a field's name is plain text"
    if key.tag == MERGE_TAG:
        return "write the fields out, in place of merging them"
    if place and key.value in policy_schema()["properties"]:
        return f"it belongs at the top level, so do not indent it under {place[0]!r}"
    if sections := sections_with(key.value):
        return f"indent it under {' or '.join(map(repr, sections))}"
    return None


def _suggest(name: str, close: list[str], known: dict[str, Schema]) -> str:
    if name.partition(":")[0] in known:
        return "put a space after the colon"
    if close:
        return f"did you mean {close[0]!r}?"
    return f"use one of {', '.join(field for field in known if field != '$schema')}"


def _describe(may_be: dict[str, Schema]) -> str:
    described = {"array": "a list, as in [a, b]", "integer": "a whole number", "string": "a value"}
    if "object" in may_be:
        fields = ", ".join(f"{name}: …" for name in may_be["object"]["properties"])
        described["object"] = f"fields, as in {{{fields}}}"
    described["boolean"] = "true or false"
    return ", or ".join(described[kind] for kind in may_be if kind in described)
