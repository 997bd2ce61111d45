"""The base of every stored record, its field types and its canonical encoding."""

import functools
import hashlib
import operator
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta

from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.times import MAX_MS

ID_PATTERN: Final = r"[A-Za-z0-9._:-]{1,128}"
CURRENCY_PATTERN: Final = r"([A-Z]{3}|USDC)"

Id = Annotated[str, Meta(pattern=rf"\A{ID_PATTERN}\Z")]
Currency = Annotated[str, Meta(pattern=rf"\A{CURRENCY_PATTERN}\Z")]
Digest = Annotated[str, Meta(min_length=64, max_length=64)]
Label = Annotated[str, Meta(max_length=256)]
Amount = Annotated[int, Meta(gt=0, le=MAX_MINOR)]
Count = Annotated[int, Meta(ge=0, le=MAX_MINOR)]
Instant = Annotated[int, Meta(ge=0, le=MAX_MS)]
Percent = Annotated[int, Meta(ge=0, le=100)]


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """An immutable value that may be written to Kafka.

    A field at its default may be left out, so a default is part of the format and never changes.
    A reader refuses a field that it does not know: it might have changed what the record means.
    """


def any_kind_of(base: type[Record]) -> Any:
    """The union of the records that derive from `base`, which msgspec needs to decode one."""
    subclasses = base.__subclasses__()
    return functools.reduce(operator.or_, map(any_kind_of, subclasses)) if subclasses else base


_ENCODER: Final = msgspec.json.Encoder(order="sorted")


def canonical(value: object) -> bytes:
    """RFC 8785 JSON, for values with ASCII keys, no floats and integers below 2^53."""
    return _ENCODER.encode(value)


def sha256_hex(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
