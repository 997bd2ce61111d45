"""Field types whose errors say how to fix them."""

import base64
import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from paylatch_schemas.money import decimals, format_amount, parse_amount
from paylatch_schemas.policy import MAX_SECONDS
from paylatch_schemas.record import CURRENCY_PATTERN, ID_PATTERN
from paylatch_schemas.times import format_time, parse_time

_ID = re.compile(ID_PATTERN)
_CONTROL_OR_SURROGATE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MEANS_DUE_DATE = re.compile(r"due|schedul|execut|^date$|^when$|^(pay|send|payment)_?(at|on|date)")


def suggest(name: str, known: Iterable[str]) -> str:
    names = list(known)
    # By spelling alone these lead to `expires_at`, which would pay at once.
    if "execute_at" in names and _MEANS_DUE_DATE.search(name.lower()):
        return "did you mean 'execute_at'?"
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(names)}"


def wrong_field(field: str, detail: str) -> PydanticCustomError:
    """For a check of a whole document, which pydantic would not pin on any field."""
    return PydanticCustomError("wrong_field", "{detail}", {"field": field, "detail": detail})


class Document(BaseModel):
    """Nothing is coerced or ignored: a misspelt field could switch a safeguard off."""

    model_config = ConfigDict(extra="forbid", strict=True, serialize_by_alias=True)

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="wrap")
    @classmethod
    def _name_unknown_fields(cls, data: Any, validate: Any) -> Any:
        try:
            return validate(data)
        except ValueError:
            known = cls.field_names()
            for name in data if isinstance(data, dict) else ():
                if name not in known:
                    field = str(name)[:128]
                    raise wrong_field(field, f"unknown field; {suggest(field, known)}") from None
            raise


def _identifier(text: str) -> str:
    if _ID.fullmatch(text) is None:
        raise ValueError("an ID is 1 to 128 of the characters A-Z a-z 0-9 . _ : -")
    return text


def _more_than_dots(text: str) -> str:
    if text in (".", ".."):  # A browser would read it as a step in the path.
        raise ValueError("use more than dots")
    return text


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank; leave an optional field out")
    return _without_controls(text)


def _without_controls(text: str) -> str:
    if _CONTROL_OR_SURROGATE.search(text):
        raise ValueError("must be one line, without control characters")
    return text


def _currency(code: str) -> str:
    decimals(code)
    return code


def _amount(value: object, info: ValidationInfo, *, allow_zero: bool = False) -> str:
    if not isinstance(value, str):
        raise ValueError('write the amount as a string, such as "12.50"; a number may lose cents')
    currency = info.data.get("currency")
    if currency is None:  # It is wrong or missing, or an enclosing document's to apply.
        return value
    return format_amount(parse_amount(value, currency, allow_zero=allow_zero), currency)


def exact_threshold(value: object, info: ValidationInfo) -> str:
    return _amount(value, info, allow_zero=True)


def _public_key(text: str) -> str:
    try:
        raw = base64.b64decode(text, validate=True)
    except ValueError:
        raw = b""
    if len(raw) != 32:
        raise ValueError("give the 32 raw bytes of an Ed25519 public key, in standard base64")
    return base64.b64encode(raw).decode()


def _schema(**more: Any) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", **more})


_DECIMAL = _schema(pattern=r"^[0-9]+(\.[0-9]+)?$", examples=["120.00"])

Id = Annotated[str, AfterValidator(_identifier), _schema(pattern=f"^{ID_PATTERN}$")]
PageId = Annotated[Id, AfterValidator(_more_than_dots)]  # The console has a page for it.
Line = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_one_line)]
Text = Annotated[str, AfterValidator(_without_controls)]  # One line, which may be empty.
Currency = Annotated[
    str, AfterValidator(_currency), _schema(pattern=f"^{CURRENCY_PATTERN}$", examples=["EUR"])
]
# These two need a `currency` field before them, and come out with exactly its decimals.
Amount = Annotated[str, BeforeValidator(_amount), _DECIMAL]
Threshold = Annotated[str, BeforeValidator(exact_threshold), _DECIMAL]
Time = Annotated[
    str, AfterValidator(lambda text: format_time(parse_time(text))), _schema(format="date-time")
]
PublicKey = Annotated[str, AfterValidator(_public_key), _schema(contentEncoding="base64")]
Seconds = Annotated[int, Field(ge=1, le=MAX_SECONDS)]
