"""What a public record says beside its Avro value, as a JSON object in a header.

A released reader refuses a fingerprint that it does not know, and any byte after the record, but
it reads no header. So a field that is added to a topic goes here, and not into a new schema.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Final

import msgspec

HEADER: Final = "details"

_OBJECT: Final = msgspec.json.Decoder(dict[str, Any])


def headers_with(details: Mapping[str, object]) -> dict[str, bytes]:
    """Leaves out what is None, and the header itself if nothing remains."""
    given = details and {name: value for name, value in details.items() if value is not None}
    return {HEADER: msgspec.json.encode(given)} if given else {}


def details_in(headers: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Raises ValueError unless there is no such header, or one that holds an object."""
    match [value for name, value in headers if name == HEADER]:
        case []:
            return {}
        case [bytes(value)]:
            try:
                return _OBJECT.decode(value)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                raise ValueError(f"the header {HEADER!r} is not a JSON object") from None
    raise ValueError(f"the header {HEADER!r} is repeated or has no value")
