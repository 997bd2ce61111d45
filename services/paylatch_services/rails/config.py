"""The rails file: where each rail is and what it guarantees."""

import difflib
import re
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Final

from pydantic import ValidationError

from paylatch_schemas.record import ID_PATTERN
from paylatch_services.rails.document import Item, Value, mention, read_sections
from paylatch_services.rails.settings import Mistake, RailSettings

KINDS: Final = "paylatch.rails"  # Entry points, each naming a subclass of RailSettings.

_Section = Item[dict[str, Item[Value]]]


def load_rails(path: Path) -> dict[str, RailSettings]:
    """Raises ValueError with one line for each mistake. No message holds a secret."""
    rails: dict[str, RailSettings] = {}
    mistakes: list[str] = []
    for name, section in read_sections(path).items():
        rail, wrong = _read_rail(section, path.parent)
        if not re.fullmatch(ID_PATTERN, name):
            wrong.insert(0, ("", "name it with 1 to 128 of A-Z a-z 0-9 . _ : -"))
        mistakes += [
            f"{path}, line {section.value.get(field, section).line}: rail {mention(name)}: {cause}"
            for field, cause in wrong
        ]
        if rail is not None:
            rails[name] = rail
    if mistakes:
        raise ValueError("\n".join(mistakes))
    return rails


def _read_rail(
    section: _Section, folder: Path
) -> tuple[RailSettings | None, list[tuple[str, str]]]:
    """The rail, or each field that is wrong and why."""
    fields = {field: item.value for field, item in section.value.items()}
    kinds = entry_points(group=KINDS)
    named = fields.get("kind")
    if not isinstance(named, str) or named not in kinds.names:
        fix = "set it to " + " or ".join(f'"{name}"' for name in sorted(kinds.names))
        return None, [("kind", f"'kind' {_state('kind', section)}; {fix}")]
    entry = kinds[named]
    try:
        kind = entry.load()
    except (ImportError, AttributeError) as error:
        return None, [("kind", f"kind {entry.name!r} cannot be loaded: {error}")]
    if not (isinstance(kind, type) and issubclass(kind, RailSettings)):
        return None, [("kind", f"kind {entry.name!r}: {entry.value} is not a RailSettings")]
    try:
        rail = kind.model_validate(fields, context={"folder": folder})
    except ValidationError as invalid:
        return None, [_explain(error, kind, section) for error in invalid.errors()]
    omission = rail.omission()
    return rail, [omission] if omission else []


def _state(field: str, section: _Section) -> str:
    return "is not valid" if field in section.value else "is missing"


def _explain(
    error: Mapping[str, Any], kind: type[RailSettings], section: _Section
) -> tuple[str, str]:
    field = str(error["loc"][0]) if error["loc"] else ""
    if isinstance(cause := error.get("ctx", {}).get("error"), Mistake):
        return field, f"'{field}': {cause}" if field else str(cause)
    if known := kind.model_fields.get(field):
        return field, f"'{field}' {_state(field, section)}; {known.description or error['msg']}"
    guesses = difflib.get_close_matches(field.lower(), kind.model_fields, n=1)
    fix = (
        f"did you mean '{guesses[0]}'?" if guesses else f"use one of {', '.join(kind.model_fields)}"
    )
    return field, f"unknown field {mention(field)}; {fix}"
