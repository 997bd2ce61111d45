"""Entries and receipts. Routes pass on their stored bytes, so their schemas are the records'."""

from copy import deepcopy
from typing import Any, Final

import msgspec

from paylatch_schemas.entry import Entry
from paylatch_schemas.receipts import BRIEF, FULL, Receipt
from paylatch_services.gateway.openapi.references import (
    PREFIX,
    Schema,
    objects_in,
    reference,
    renamed,
)

_RECEIPTS: Final = {BRIEF: "ShortReceipt", FULL: "FullReceipt"}


def answers_with(name: str) -> dict[int | str, dict[str, Any]]:
    """For the `responses` of a route that returns one of this module's schemas."""
    return {200: {"content": {"application/json": {"schema": reference(name)}}}}


def journal_schemas() -> dict[str, Schema]:
    _, records = msgspec.json.schema_components([Entry, Receipt], ref_template=PREFIX + "{name}")
    for record in records.values():
        for field in record["properties"].values():
            field.pop("default", None)  # Generators take it to mean that the field is never absent.
    for each in objects_in(records):
        if isinstance(pattern := each.get("pattern"), str):  # JavaScript has neither anchor.
            each["pattern"] = pattern.replace(r"\A", "^").replace(r"\Z", "$")

    events = records["Entry"]["properties"]["events"]
    kinds = {each["$ref"].removeprefix(PREFIX) for each in events["items"]["anyOf"]}
    names = {name: f"{name}Event" if name in kinds else f"Journal{name}" for name in records}
    names |= {"Receipt": "Receipt", "ProvedLine": "ProvedLine"}
    schemas = renamed(records, names, within=records)

    event = {"oneOf": events["items"]["anyOf"], "discriminator": events["items"]["discriminator"]}
    events["items"] = reference("JournalEvent")
    schemas["ProvedLine"]["properties"]["line"] |= {
        "description": "A `JournalEntry` as JSON text, exactly as the journal holds it.",
        "contentMediaType": "application/json",
        "contentSchema": reference("JournalEntry"),
    }
    page = {
        "type": "object",
        "properties": {
            "items": {"type": "array", "items": reference("JournalEntry")},
            "next": {"type": "null"},
        },
        "required": ["items", "next"],
    }
    receipts = _receipts(schemas["Receipt"])
    return schemas | receipts | {"JournalEvent": event, "JournalEntryPage": page}


def _receipts(record: Schema) -> dict[str, Schema]:
    """One record holds either format."""

    def in_format(format: str, description: str) -> Schema:
        schema = deepcopy(record)
        schema.update(title=_RECEIPTS[format], description=description)
        schema["properties"]["format"]["const"] = format
        return schema

    short = in_format(BRIEF, "One entry, whose `receipt_issued` event states the payment.")
    short["properties"]["entries"] |= {"minItems": 1, "maxItems": 1}
    short["properties"]["attachments"]["maxProperties"] = 0
    full = in_format(FULL, "The payment's entries and texts, with its policy and its signers.")
    mapping = {format: PREFIX + name for format, name in _RECEIPTS.items()}
    either = {
        "oneOf": [reference(name) for name in _RECEIPTS.values()],
        "discriminator": {"propertyName": "format", "mapping": mapping},
    }
    return {"Receipt": either, _RECEIPTS[BRIEF]: short, _RECEIPTS[FULL]: full}
