"""Reads one value as a person typed it. Whatever could mean two things is a ValueError."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import Final

from pydantic import TypeAdapter
from ruamel.yaml.nodes import ScalarNode

from paylatch_common.policy_files.schema import Schema
from paylatch_schemas.documents.fields import Amount, Currency

MAX_CHARACTERS: Final = 256

_AMOUNT: Final = TypeAdapter(Amount).json_schema()["pattern"]
_CURRENCY: Final = TypeAdapter(Currency).json_schema()["pattern"]
_SWITCH: Final = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TIME: Final = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?([Zz]|[+-]\d\d:?\d\d)?)?"
)
_THOUSANDS: Final = re.compile(r"[1-9][0-9]{0,2}([.,' ][0-9]{3})+")


def text_of(node: ScalarNode) -> str:
    if len(node.value) > MAX_CHARACTERS:
        raise ValueError(f"is longer than {MAX_CHARACTERS} characters")
    # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
    text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()
    if "\ufffd" in text:
        raise ValueError("holds a character that is not UTF-8; save the file as UTF-8")
    if node.style not in ("|", ">") and node.end_mark.line > node.start_mark.line:
        raise ValueError(
            f"runs on to line {node.end_mark.line + 1}, and reads as {text!r}; "
            "check the indentation, dashes, commas and quotes there"
        )
    # Some editors store an accent apart from its letter, and a category would then match nothing.
    return unicodedata.normalize("NFC", text)


def switch(text: str) -> bool:
    if text.lower() not in _SWITCH:
        raise ValueError(f"{text!r} is neither true nor false")
    return _SWITCH[text.lower()]


def whole_number(text: str, schema: Schema) -> int:
    is_percentage = (schema.get("minimum"), schema.get("maximum")) == (0, 100)
    if is_percentage and re.fullmatch(r"0?[.,][0-9]+|1[.,]0+", text):
        meant = math.ceil(Decimal(text.replace(",", ".")) * 100)
        raise ValueError(f"{text!r} is ambiguous, since this is a percentage; write {meant}%")
    digits = text.removesuffix("%").rstrip() if is_percentage else text
    if _THOUSANDS.fullmatch(digits):
        raise ValueError(f"{text!r} is ambiguous; write {_digits(digits)}, without separators")
    if not re.fullmatch(r"-?[0-9]+(\.0)?", digits):
        raise ValueError(f"{text!r} is not a whole number; write digits only, with no unit")
    return int(digits.removesuffix(".0"))


def string(text: str, schema: Schema, *, is_quoted: bool, decimals: int | None) -> str:
    """`decimals` are those of the currency that applies there, unless that is itself wrong."""
    if schema.get("pattern") == _AMOUNT:
        return _amount(text, decimals)
    if schema.get("pattern") == _CURRENCY:
        return text.upper()
    if text.lower() in schema.get("enum", ()):
        return text.lower()
    if schema.get("format") == "date-time":
        return _time(text)
    if not is_quoted and schema.get("format") != "uri":
        _require_one_name(text)
    return text


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)


def _amount(text: str, decimals: int | None) -> str:
    is_decimal = re.fullmatch(_AMOUNT, text) is not None
    fits = is_decimal and (decimals is None or len(text.partition(".")[2]) <= decimals)
    if _THOUSANDS.fullmatch(text) and not fits:
        raise ValueError(
            f"{text!r} is ambiguous; for thousands write {_digits(text)}, "
            "and for decimals a point and no more of them than the currency has"
        )
    if re.fullmatch(r"[0-9]+,[0-9]{1,2}|0,[0-9]+", text):
        raise ValueError(f"{text!r} has a comma; write {text.replace(',', '.')}")
    if not is_decimal:
        raise ValueError(
            f"{text!r} is not an amount; write digits with a point for decimals, "
            "and no sign, separator or currency, such as 1500 or 12.50"
        )
    return text


def _time(text: str) -> str:
    """Fills in the seconds and the offset's colon, but never the offset."""
    if (typed := _TIME.fullmatch(text)) is None:
        return text
    day, minute, second, offset = typed.groups()
    local = f"{day}T{minute or '00:00'}{second or ':00'}"
    if offset is None:
        raise ValueError(
            f"{text!r} is ambiguous without an offset; write {local}Z for UTC, or as {local}+01:00"
        )
    return local + re.sub(r"(\d\d)(\d\d)", r"\1:\2", offset)


def _require_one_name(text: str) -> None:
    """A blocked category that is mistyped in one of these ways would block nothing."""
    if re.search("[,;]", text):
        fix = "looks like several names; give each its own dash"
    elif re.search(r"#|//|/\*", text):
        fix = "seems to hold a comment; start that with a space and #"
    elif re.search("^[-\u2018-\u201f`]|[\"'\u2018-\u201f`]$", text):
        fix = "has a stray dash or quotation mark; remove it"
    elif any(unicodedata.category(character) == "Cf" for character in text):
        fix = "holds an invisible character; type it again"
    else:
        return
    raise ValueError(f'{text!r} {fix}, or put it in "quotes" if it is meant so')
