"""Writes Avro for plain values, with a function that is prepared once for each schema.

fastavro searches a union's branches for every value, which costs several times as much. What is
not exactly of the plain type raises here, and is left to fastavro to convert or refuse.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Final

Write = Callable[[Any], bytes]

NOT_PLAIN: Final = (TypeError, LookupError, UnicodeError)  # What a `Write` raises.

_END_OF_BLOCKS: Final = b"\0"


@lru_cache(maxsize=1024, typed=True)  # An entry's events share its time and its `seq`.
def _long(value: int) -> bytes:
    if type(value) is not int or not -(1 << 63) <= value < 1 << 63:
        raise TypeError
    rest, digits = (value << 1) ^ (value >> 63), []
    while rest > 0x7F:
        digits.append(rest & 0x7F | 0x80)
        rest >>= 7
    digits.append(rest)
    return bytes(digits)


def _int(value: int) -> bytes:
    if not -(1 << 31) <= value < 1 << 31:
        raise TypeError
    return _long(value)


def _not_plain(_: object) -> bytes:
    raise TypeError


def _string(branch: bytes) -> Write:
    starts = [branch + _long(length) for length in range(256)]

    def write(value: str) -> bytes:
        data = str.encode(value)
        try:
            return starts[len(data)] + data
        except IndexError:
            return branch + _long(len(data)) + data

    return write


def _array(write_item: Write) -> Write:
    def write(items: list[Any]) -> bytes:
        if type(items) is not list:
            raise TypeError
        if not items:
            return _END_OF_BLOCKS
        return b"".join([_long(len(items)), *map(write_item, items), _END_OF_BLOCKS])

    return write


def _record(fields: list[Mapping[str, Any]]) -> Write:
    """Only a field that is null by default may be left out, or be None."""
    slots: dict[str, tuple[int, Write]] = {}
    blank: list[Any] = []  # Joining the parts fails while a required one is None.
    for place, field in enumerate(fields):
        match field:
            case {"type": ["null", other], "default": None}:
                slots[field["name"]] = place, writer_of(other, branch=_long(1))
                blank.append(_long(0))
            case _:
                slots[field["name"]] = place, writer_of(field["type"])
                blank.append(None)

    def write(record: dict[str, Any]) -> bytes:
        if type(record) is not dict:
            raise TypeError
        parts = blank.copy()
        for name, value in record.items():
            place, write_field = slots[name]
            if value is not None:
                parts[place] = write_field(value)
        return b"".join(parts)

    return write


def writer_of(schema: Any, branch: bytes = b"") -> Write:
    """In a union, each value follows the index of its `branch`."""
    write: Write
    match schema:
        case "string":
            return _string(branch)
        case "long" | {"type": "long", "logicalType": "timestamp-millis"}:
            write = _long
        case "int" | {"type": "int", "logicalType": "date"}:
            write = _int
        case {"type": "enum", "symbols": symbols}:
            write = {symbol: _long(index) for index, symbol in enumerate(symbols)}.__getitem__
        case {"type": "array", "items": items}:
            write = _array(writer_of(items))
        case {"type": "record", "fields": fields}:
            write = _record(fields)
        case _:
            return _not_plain
    return (lambda value: branch + write(value)) if branch else write
