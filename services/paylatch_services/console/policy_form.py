"""A policy as the text of a form, and back. The document itself says what is valid."""

from collections.abc import Mapping
from typing import Any, Final

from starlette.datastructures import ImmutableMultiDict

from paylatch_common.policy_files import policy_json
from paylatch_schemas.documents.errors import FieldError
from paylatch_schemas.documents.policy import MOST_BUDGETS, POLICY_FIELDS, PolicyDocument
from paylatch_schemas.documents.policy_fields import Part
from paylatch_services.console import typed
from paylatch_services.console.language import N_
from paylatch_services.console.typed_names import as_typed, names_in, split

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

_UNCLEAR: Final = N_(
    "It is not clear where each name ends. Put commas between names, and double quotes around a "
    "name that is meant just as it stands."
)
_NOT_TICKED: Final = N_("This counts only if the box above is ticked. Tick it, or empty this.")
_NONE_AND_SOME: Final = N_("The box below says none. Untick it, or empty this list.")


def form_of(policy: PolicyDocument, timezone: str) -> Form:
    fields = policy_json(policy)
    flat = _flattened(fields)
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
        case "list" | "allow_list" if not value and has_box_for_none(name):
            return [(f"{name}.none", "on")]
        case "list" | "allow_list":
            return [(name, "\n".join(map(as_typed, value)))]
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


def has_box_for_none(name: str) -> bool:
    """Left empty, such a list allows anything, or takes its group's default."""
    return _INPUTS[name].kind == "allow_list" or (_INPUTS[name].kind == "list" and "." in name)


def fields_in(form: Form, timezone: str) -> dict[str, Any]:
    """What to validate as a document. Text that makes no sense is passed on, to be named there."""
    fields: dict[str, Any] = {name: {} for name in _SWITCHED if form.get(name)}
    for name in _INPUTS:
        outer, _, inner = name.partition(".")
        if (value := _typed(name, form, timezone)) is None:
            continue
        if inner:
            fields.setdefault(outer, {})[inner] = value
        else:
            fields[name] = value.upper() if name == "currency" else value
    return fields


def unclear_in(form: Form, timezone: str) -> dict[str, str]:
    """The inputs that no document would object to, and that may not mean what it would say."""
    unclear = {}
    for name, part in _INPUTS.items():
        outer, text = name.partition(".")[0], form.get(name, "").strip()
        if part.kind in ("list", "allow_list") and names_in(text) is None:
            unclear[name] = _UNCLEAR
        elif text and form.get(f"{name}.none"):
            unclear[name] = _NONE_AND_SOME
        elif (
            outer in _SWITCHED and not form.get(outer) and _typed(name, form, timezone) is not None
        ):
            unclear[name] = _NOT_TICKED
    return unclear


def _typed(name: str, form: Form, timezone: str) -> Any:
    """None if the input was left empty."""
    text, kind = form.get(name, "").strip(), _INPUTS[name].kind
    match kind:
        case "payees":
            return form.getlist(name) + " ".join(split(form.get(f"{name}.more", ""))).split()
        case "origins":
            return [_origin(each) for each in split(text)] or None
        case "budgets":
            return list(_filled_rows(form, name).values()) or None
        case "list" | "allow_list":
            return names_in(text) or ([] if form.get(f"{name}.none") else None)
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
            return FieldError((name,), f"{split(form[name])[index][:200]!r}: {wrong.detail}")
    return wrong


def _flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    parts = ((name, value) for name, value in fields.items() if isinstance(value, dict))
    return {**fields, **{f"{name}.{key}": part[key] for name, part in parts for key in part}}
