"""The released Avro schemas, and Avro's single-object encoding.

Each version is a file here, `SUBJECT.vN.avsc`, and is never changed once released.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Final

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form
from fastavro.types import Schema
from fastavro.validation import ValidationError, validate

from paylatch_schemas.avro.plain import NOT_PLAIN, Write, writer_of

MARKER: Final = b"\xc3\x01"
_HEADER_BYTES: Final = len(MARKER) + 8


class AvroError(ValueError):
    """A record does not fit its schema, or bytes are not a record of any released schema."""


@dataclass(frozen=True)
class Release:
    subject: str
    version: int
    schema: dict[str, Any]
    parsed: Schema
    fingerprint: bytes  # CRC-64-AVRO, little-endian, as it stands in a value.


@cache
def releases() -> tuple[Release, ...]:
    """Every version of every subject, oldest first."""
    found = []
    for file in files(__name__).iterdir():
        if file.name.endswith(".avsc"):
            subject, _, version = file.name.removesuffix(".avsc").rpartition(".v")
            schema = json.loads(file.read_bytes())
            crc = bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
            found.append(Release(subject, int(version), schema, fastavro.parse_schema(schema), crc))
    return tuple(sorted(found, key=lambda release: (release.subject, release.version)))


@cache
def latest(subject: str) -> Release:
    for release in reversed(releases()):
        if release.subject == subject:
            return release
    raise AvroError(f"there is no schema for {subject!r}")


@cache
def _by_header() -> Mapping[bytes, Release]:
    return {MARKER + release.fingerprint: release for release in releases()}


@cache
def _plain_writer(subject: str) -> tuple[bytes, Write]:
    release = latest(subject)
    return MARKER + release.fingerprint, writer_of(release.schema)


def encode(subject: str, record: Mapping[str, Any]) -> bytes:
    header, write = _plain_writer(subject)
    try:
        return header + write(record)
    except NOT_PLAIN:
        pass
    return header + _validated(latest(subject), record)


def _validated(release: Release, record: Mapping[str, Any]) -> bytes:
    # fastavro's writer alone would drop a misspelt field, and store 12.7 in a long as 12.
    if unknown := record.keys() - {field["name"] for field in release.schema["fields"]}:
        raise AvroError(f"a {release.subject} has no field {min(unknown)!r}")
    body = io.BytesIO()
    try:
        validate(record, release.parsed)
        fastavro.schemaless_writer(body, release.parsed, record)
    except (ValidationError, ValueError, OverflowError) as error:
        raise AvroError(f"not a valid {release.subject}: {error}") from None
    return body.getvalue()


def decode(subject: str, value: bytes) -> dict[str, Any]:
    """Reads any released version of the subject, in the shape of the latest."""
    if not value.startswith(MARKER):
        raise AvroError("the value does not begin with C3 01, so it is not single-object Avro")
    writer, reader = _by_header().get(value[:_HEADER_BYTES]), latest(subject)
    if writer is None or writer.subject != subject:
        crc = value[len(MARKER) : _HEADER_BYTES].hex()
        raise AvroError(f"no {subject} schema that this version knows has the fingerprint {crc}")
    body = io.BytesIO(value[_HEADER_BYTES:])
    try:
        record = fastavro.schemaless_reader(
            body, writer.parsed, None if writer is reader else reader.parsed
        )
    except (EOFError, ValueError, LookupError, OverflowError, MemoryError) as error:
        raise AvroError(f"the {subject} is cut short or damaged: {error!r}") from None
    if body.read(1) or not isinstance(record, dict):
        raise AvroError(f"the value holds more than one {subject}")
    return record
