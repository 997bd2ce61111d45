"""Argument schemas in the plain subset of JSON Schema that model APIs have in common.

Clients hand a tool's schema to a model's API as it is, and some of those refuse references, unions
and untyped values. These schemas only advise: the documents themselves check every call.
"""

from typing import Any, Final

from pydantic import BaseModel

Schema = dict[str, Any]

_LEFT_OUT: Final = (
    *("$defs", "title", "default", "examples"),
    *("propertyNames", "minProperties", "maxProperties"),
)


def plain_schema(document: type[BaseModel]) -> Schema:
    schema = document.model_json_schema()
    return _plain(schema, schema.get("$defs", {}))


def _plain(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    plain = {keyword: value for keyword, value in schema.items() if keyword not in _LEFT_OUT}
    if reference := plain.pop("$ref", None):
        return _plain(definitions[reference.rpartition("/")[2]] | plain, definitions)
    if choices := plain.pop("anyOf", None):  # Leaving a field out says the same as null.
        [choice] = (each for each in choices if each != {"type": "null"})
        return _plain(choice | plain, definitions)
    if "items" in plain:
        plain["items"] = _plain(plain["items"], definitions)
    if patterns := plain.pop("patternProperties", None):
        [plain["additionalProperties"]] = patterns.values()
    if "properties" in plain:
        fields = plain["properties"].items()
        plain["properties"] = {name: _plain(field, definitions) for name, field in fields}
    return {"type": "object", **plain}
