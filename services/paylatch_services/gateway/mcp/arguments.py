"""Turns the forms that MCP clients give arguments into the one form that the documents accept.

A client fills in blanks, writes a list as text, or an amount as a number, whatever the model wrote.
So the model could not correct these. Anything else is left for the document to refuse.
"""

import json
import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, Final

from pydantic import TypeAdapter

from paylatch_schemas.documents.fields import Amount
from paylatch_schemas.documents.strict_json import BadJson, read_json
from paylatch_schemas.money import DECIMALS
from paylatch_services.gateway.mcp.schemas import Schema
from paylatch_streams.core.refusals import invalid

_AMOUNT: Final = TypeAdapter(Amount).json_schema()["pattern"]
_NUMBER: Final = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,20})?")
_DIGITS_OF_A_FLOAT: Final = 15
_KINDS: Final = {"array": "a list", "object": "an object"}


def strict_arguments(request: bytes, schema: Schema) -> dict[str, Any]:
    """Those of a `tools/call` request. Raises Refusal."""
    given = json.loads(request, parse_float=_Written)["params"].get("arguments")
    return _fields(given or {}, schema, "")


class _Written(float):
    """A number that keeps its text, since 45.1 and 45.1000000000000001 are the same float."""

    def __init__(self, text: str) -> None:
        self.text = text


def _fields(given: dict[str, Any], schema: Schema, prefix: str) -> dict[str, Any]:
    fields = dict(given)
    for name in given.keys() & schema["properties"].keys():
        field, path, value = schema["properties"][name], prefix + name, given[name]
        if field.get("pattern") == _AMOUNT:
            value = _amount(value, given.get("currency"), path)
        elif value != "":
            value = _typed(value, field, path)
        fields[name] = value
        if value in (None, "") and name not in schema.get("required", ()):
            del fields[name]
    return fields


def _typed(value: object, schema: Schema, path: str) -> object:
    kind = schema["type"]
    if isinstance(value, str) and kind in _KINDS:
        try:
            value = read_json(value.encode())
        except BadJson as error:
            cause = f"{error.field} {error}" if error.field else error
            raise invalid(path, f"must be {_KINDS[kind]}, or one as JSON text; {cause}") from None
    if isinstance(value, dict) and "properties" in schema:
        return _fields(value, schema, f"{path}.")
    if isinstance(value, str) and kind in ("integer", "number") and _NUMBER.fullmatch(value):
        value = float(value)
    if isinstance(value, float) and kind == "integer" and value.is_integer():
        return int(value)
    return value


def _amount(value: object, currency: object, path: str) -> object:
    """Never rounds. The document then refuses more decimals than the currency has."""
    if type(value) is int:
        return str(value)
    if not isinstance(value, _Written):
        return value
    number = Decimal(repr(value))
    # The client may have held it as a float too, and then a large amount has lost its last digits.
    places = DECIMALS.get(str(currency), max(DECIMALS.values()))
    with suppress(InvalidOperation):
        if number == Decimal(value.text) and number.adjusted() + places < _DIGITS_OF_A_FLOAT:
            whole, _, fraction = f"{number:f}".partition(".")
            return f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
    detail = f'{value.text[:40]} has too many digits for a number; write a string, such as "12.50"'
    raise invalid(path, detail)
