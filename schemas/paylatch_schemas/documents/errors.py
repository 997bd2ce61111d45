"""Turns validation errors into a field and a fix."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class FieldError(NamedTuple):
    path: tuple[str | int, ...]
    detail: str

    @property
    def field(self) -> str:
        return ".".join(map(str, self.path))


def field_error(error: Mapping[str, Any]) -> FieldError:
    """One of pydantic's errors, without the input, which may be a secret."""
    path = tuple(part for part in error["loc"] if part != "[key]")
    match error["type"]:
        case "wrong_field":
            return FieldError((*path, error["ctx"]["field"]), error["msg"])
        case "missing":
            return FieldError(path, "is required")
        case "extra_forbidden":
            return FieldError(path, "unknown field; remove it")
        case "model_type" | "model_attributes_type" | "dict_type":
            return FieldError(path, "must be an object of named fields")
        case _:
            message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
            return FieldError(path, message)
