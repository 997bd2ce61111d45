"""The policy's JSON Schema. Files are read by it, so a new field needs no code here."""

from functools import cache
from typing import Any

from paylatch_schemas.documents.policy import PolicyDocument

Schema = dict[str, Any]


@cache
def policy_schema() -> Schema:
    schema = PolicyDocument.model_json_schema()
    for_editors = {"$schema": {"type": "string", "description": "For editors. It is ignored."}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Paylatch policy",
        "properties": schema["properties"] | for_editors,
    }


def forms(schema: Schema) -> dict[str, Schema]:
    """What a value may be, by its JSON type."""
    resolved = (
        policy_schema()["$defs"][form["$ref"].rpartition("/")[2]] if "$ref" in form else form
        for form in schema.get("anyOf", [schema])
    )
    return {form["type"]: form for form in resolved}


def _entry_of(schema: Schema) -> Schema:
    """Of a list, its entries' schema. Of anything else, its own."""
    entry: Schema = forms(schema).get("array", {}).get("items", schema)
    return entry


def sections_with(field: str) -> list[str]:
    """The policy's fields that hold one of this name."""
    return [
        section
        for section, schema in policy_schema()["properties"].items()
        if field in forms(_entry_of(schema)).get("object", {}).get("properties", ())
    ]
