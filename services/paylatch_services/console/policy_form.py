"""A policy as the text of a form, and back. The document itself says what is valid."""

import re
from collections.abc import Mapping
from typing import Any, Final

from starlette.datastructures import ImmutableMultiDict

from paylatch_common.policy_files import policy_json
from paylatch_schemas.documents.errors import FieldError
from paylatch_schemas.documents.policy import (
    MOST_BUDGETS,
    POLICY_FIELDS,
    PolicyDocument,
    RiskDocument,
)
from paylatch_schemas.documents.policy_fields import Part
from paylatch_services.console import typed

Form = ImmutableMultiDict[str, str]

MOST_CHECKBOXES: Final = 200  # Any further payees are typed.

# Every input of the form, by its dotted name. A field of budgets has rows of inputs instead.
_INPUTS: Final[Mapping[str, Part]] = {
    f"{name}.{inner}" if inner else name: part
    for name, field in POLICY_FIELDS.items()
    for inner, part in (field.parts if field.kind == "group" else {"": field}).items()
}
_SWITCHED: Final = [name for name, field in POLICY_FIELDS.items() if field.switch]
_UNITS_S: Final = (86_400, 3600, 60, 1)


def form_of(policy: PolicyDocument, timezone: str) -> Form:
    fields = policy_json(policy)
    flat = _flattened({"risk": RiskDocument.model_validate({}).model_dump(), **fields})
    pairs = [(name, "on") for name in _SWITCHED if name in fields]
    for name in _INPUTS.keys() & flat.keys():
        pairs += _as_text(name, flat[name], timezone)
    return Form(pairs)


def _as_text(name: str, value: Any, timezone: str) -> list[tuple[str, str]]:
    match _INPUTS[name].kind:
        case "time":
            return [(name, typed.time_text(value, timezone))]
        case "flag":
            return [(name, "on")] if value else []
        case "seconds":
            unit = next(unit for unit in _UNITS_S if value % unit == 0)
            return [(name, str(value // unit)), (f"{name}.unit", str(unit))]
        case "allow_list" if not value:
            return [(f"{name}.none", "on")]
        case "list" | "allow_list":
            return [(name, "\n".join(value))]
        case "origins":
            lines = (each if isinstance(each, str) else " ".join(each.values()) for each in value)
            return [(name, "\n".join(lines))]
        case "budgets":
            rows = enumerate(value)
            return [(f"{name}.{row}.{key}", each[key]) for row, each in rows for key in each]
        case "payees":
            ticked = [(name, payee) for payee in value[:MOST_CHECKBOXES]]
            return [*ticked, (f"{name}.more", " ".join(value[MOST_CHECKBOXES:]))]
    return [(name, str(value))]


def fields_in(form: Form, timezone: str) -> dict[str, Any]:
    """What to validate as a document. Text that makes no sense is passed on, to be named there."""
    fields: dict[str, Any] = {name: {} for name in _SWITCHED if form.get(name, "").strip()}
    for name in _INPUTS:
        outer, _, inner = name.partition(".")
        if (value := _typed(name, form, timezone)) is None:
            continue
        if not inner:
            fields[name] = value.upper() if name == "currency" else value
        elif outer in fields or outer not in _SWITCHED:
            fields.setdefault(outer, {})[inner] = value
    return fields


def _typed(name: str, form: Form, timezone: str) -> Any:
    """None if the input was left empty."""
    text, kind = form.get(name, "").strip(), _INPUTS[name].kind
    match kind:
        case "payees":
            return form.getlist(name) + re.findall(r"[^\s,]+", form.get(f"{name}.more", ""))
        case "origins":
            return [_origin(line) for line in _lines(form, name)] or None
        case "budgets":
            return list(_filled_rows(form, name).values()) or None
        case "list" | "allow_list":
            lines = _lines(form, name)
            return lines if lines or kind == "list" or form.get(f"{name}.none") else None
        case _ if not text:
            return None
        case "amount":
            return typed.amount(text)
        case "number" | "percent":
            return typed.number(text)
        case "seconds":
            return typed.seconds(text, form.get(f"{name}.unit", "").strip())
        case "time":
            return typed.instant(text, timezone)
    return True if kind == "flag" else text


def _lines(form: Form, name: str) -> list[str]:
    return [line for line in re.split(r"[\r\n]", form.get(name, "")) if line.strip()]


def _origin(line: str) -> str | dict[str, str]:
    origin, *pin = line.split(maxsplit=1)
    return {"origin": origin, "recipient": pin[0]} if pin else origin


def _filled_rows(form: Form, name: str) -> dict[int, dict[str, str]]:
    rows = {}
    for row in range(MOST_BUDGETS):
        texts = {key: form.get(f"{name}.{row}.{key}", "").strip() for key in _INPUTS[name].parts}
        if any(texts.values()):
            rows[row] = {
                key: text.upper() if key == "currency" else typed.amount(text)
                for key, text in texts.items()
                if text
            }
    return rows


def rows_to_show(form: Form, name: str) -> list[int]:
    """Those that are filled in, and an empty one while there is room."""
    filled = _filled_rows(form, name)
    return [*filled, *[row for row in range(MOST_BUDGETS) if row not in filled][:1]]


def at_its_input(form: Form, wrong: FieldError) -> FieldError:
    """A mistake in a list's entry goes to its row, or quotes its line."""
    match wrong.path:
        case (str(name), int(index), *inner) if _INPUTS[name].kind == "budgets":
            return FieldError(
                (name, str(list(_filled_rows(form, name))[index]), *inner), wrong.detail
            )
        case (str(name), int(index), *_) if _INPUTS[name].kind == "origins":
            return FieldError((name,), f"{_lines(form, name)[index].strip()[:200]}: {wrong.detail}")
    return wrong


def _flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    parts = ((name, value) for name, value in fields.items() if isinstance(value, dict))
    return {**fields, **{f"{name}.{key}": part[key] for name, part in parts for key in part}}
