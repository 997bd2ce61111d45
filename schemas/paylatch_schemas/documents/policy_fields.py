"""What a policy's field declares beside its type. Storage, forms, diffs and tables follow."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Final, Literal

from paylatch_schemas.documents.loosening import AllowsMore
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_schemas.origins import allowed_origins
from paylatch_schemas.record import Record
from paylatch_schemas.times import format_minute, format_time, parse_minute, parse_time

# Left out, an `allow_list` allows anything. Empty, it allows nothing.
Kind = Literal[
    "text", "number", "percent", "seconds", "amount", "time", "time_of_day", "flag", "choice",
    "payees", "list", "allow_list", "group", "origins", "budgets",
]  # fmt: skip
Section = Literal["amounts", "payees", "signing", "timing", "categories", "risk", "other"]

_SUFFIXES: Final = {"amount": "_minor", "time": "_ms", "time_of_day": "_minute"}


@dataclass(frozen=True, eq=False)
class Part:
    """A value in a policy. Its kind says how it is stored, typed and shown."""

    kind: Kind
    label: str
    hint: str = ""
    _: KW_ONLY
    example: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)  # A label for each value.
    record: type[Record] = Record  # A group is stored as this, and has `parts`.
    parts: Mapping[str, "Part"] = field(default_factory=dict)
    switch: str = ""  # The label of a checkbox, for a group that means something when it is empty.

    def to_stored(self, value: Any, currency: str) -> Any:
        match self.kind:
            case "amount":
                return parse_amount(value, currency, allow_zero=True)
            case "time":
                return parse_time(value)
            case "time_of_day":
                return parse_minute(value)
            case "group":
                return self.record(**stored_fields(self.parts, value, currency))
            case "payees":
                return tuple(dict.fromkeys(value))
            case "origins":
                return allowed_origins(value)
            case "budgets":
                return tuple(
                    self.record(**stored_fields(self.parts, each, each["currency"]))
                    for each in value
                )
        return tuple(value) if isinstance(value, list) else value

    def to_written(self, value: Any, currency: str) -> Any:
        match self.kind:
            case "amount":
                return format_amount(value, currency)
            case "time":
                return format_time(value)
            case "time_of_day":
                return format_minute(value)
            case "group":
                return written_fields(self.parts, value, currency)
            case "origins":
                return [each if "recipient" in each else each["origin"] for each in value]
            case "budgets":
                return [written_fields(self.parts, each, each["currency"]) for each in value]
        return list(value) if isinstance(value, tuple) else value


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyField(Part):
    section: Section  # Where a form shows it.
    loosens: AllowsMore


def stored_name(name: str, part: Part) -> str:
    return name + _SUFFIXES.get(part.kind, "")


def stored_fields(parts: Mapping[str, Part], written: Any, currency: str) -> dict[str, Any]:
    return {
        stored_name(name, part): part.to_stored(written[name], currency)
        for name, part in parts.items()
        if written[name] is not None
    }


def written_fields(parts: Mapping[str, Part], stored: Any, currency: str) -> dict[str, Any]:
    """`stored` is a record as builtins, which leave out the fields that are at their default."""
    return {
        name: part.to_written(stored[stored_name(name, part)], currency)
        for name, part in parts.items()
        if stored_name(name, part) in stored
    }
