"""A request that an agent wants made, and the most that it will pay for it."""

import re
from typing import Annotated, Final, Literal

from pydantic import BeforeValidator, Field, field_validator

from paylatch_schemas.documents.fields import Amount, Currency, Id
from paylatch_schemas.documents.intent import Circumstances
from paylatch_schemas.purchases import LONGEST_URL

MOST_HEADERS: Final = 50

_HEADER_NAME: Final = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]{1,128}")
_HEADER_VALUE: Final = re.compile(r"[\t -~]{0,8192}")

Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    BeforeValidator(lambda text: text.upper() if isinstance(text, str) else text),
]


class FetchDocument(Circumstances):
    """Repeating it with the same `intent_id` never pays twice."""

    intent_id: Id
    url: str = Field(max_length=LONGEST_URL)
    currency: Currency
    max_amount: Amount = Field(description="A higher price is refused.")
    method: Method = "GET"
    headers: dict[str, str] | None = Field(None, max_length=MOST_HEADERS)
    body: str | None = Field(None, description="Text, which is sent as UTF-8.")

    @field_validator("method", mode="before")
    @classmethod
    def _null_is_get(cls, method: object) -> object:
        return "GET" if method is None else method

    @field_validator("headers")
    @classmethod
    def _fit_a_request(cls, headers: dict[str, str] | None) -> dict[str, str] | None:
        for name, value in (headers or {}).items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name[:40]!r} is not the name of a header")
            if not _HEADER_VALUE.fullmatch(value):
                raise ValueError(f"{name} must be one line of ASCII, of at most 8,192 characters")
        return headers
