"""Confluent's framing: a zero byte, a registry's ID of the schema in four bytes, and the record."""

import json
from typing import Final

from fastavro.schema import fingerprint, to_parsing_canonical_form

from paylatch_schemas.avro import MARKER, AvroError, latest

# A topic in this framing has one schema and one ID. A field that is added goes into `details`.
SETTLEMENT: Final = latest("settlement")

# The gateway's ID for it. Registries count up from small numbers, so a reader that asks another
# registry for this one is told that there is no such schema, and is not given a wrong one.
BUILT_IN_ID: Final = 2_000_000_001

_SINGLE_OBJECT: Final = MARKER + SETTLEMENT.fingerprint
_HEADER_BYTES: Final = 5


def subject_of(topic: str) -> str:
    """Confluent's default name for the schemas of a topic's values."""
    return f"{topic}-value"


def framed(single_object: bytes, schema_id: int) -> bytes:
    if not single_object.startswith(_SINGLE_OBJECT):
        raise AvroError("the value is not a settlement of the schema that this version knows")
    return b"\0" + schema_id.to_bytes(4) + single_object.removeprefix(_SINGLE_OBJECT)


def unframed(value: bytes) -> tuple[int, bytes]:
    """The schema's ID, and the settlement in single-object encoding."""
    if len(value) < _HEADER_BYTES or value[0] != 0:
        raise AvroError("the value does not begin with a zero byte and a schema's ID")
    return int.from_bytes(value[1:_HEADER_BYTES]), _SINGLE_OBJECT + value[_HEADER_BYTES:]


def is_settlement_schema(text: str) -> bool:
    """A registry may reorder a schema's keys and drop its comments, so the text is not compared."""
    try:
        canonical = to_parsing_canonical_form(json.loads(text))
    except Exception:  # For what is no schema, the library raises errors of many types.
        return False
    return bytes.fromhex(fingerprint(canonical, "CRC-64-AVRO")) == SETTLEMENT.fingerprint
