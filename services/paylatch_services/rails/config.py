"""The rails file: where each rail is and what it guarantees."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from yarl import URL

from paylatch_schemas.record import ID_PATTERN
from paylatch_schemas.settling import RailProfile
from paylatch_services.rails.document import Item, mention, read_sections

_CENTURY_S: Final = 100 * 365 * 86400

Seconds = Annotated[float, Field(ge=0, le=_CENTURY_S, allow_inf_nan=False)]

_FIXES: Final = {
    "kind": 'set it to "http"',
    "url": "give an http:// or https:// address with no user, query or fragment",
    "secret": "give the service's secret, whsec_ and base64, with no spaces",
    "key_retention_s": "give seconds, such as 86400, or 0 if the service does not deduplicate",
    "can_cancel": "give true or false",
    "timeout_s": "give seconds, above 0 and at most 3600, such as 10",
    "inquire_after_s": "give seconds, such as 2",
    "case_after_s": "give seconds, such as 900",
}
_RETENTION_NEEDED: Final = (
    "'can_cancel' needs 'key_retention_s', because a service that has forgotten a paid key would "
    "call it cancelled; give the seconds for which it remembers a key, or 0 if it does not "
    "deduplicate and its lookups and cancels last for ever"
)


class RailConfig(BaseModel):
    """One rail. A guarantee that is not declared is not relied on."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    kind: Literal["http"]
    url: str
    secret: SecretStr
    key_retention_s: Seconds = 0
    can_cancel: bool = False
    timeout_s: Annotated[float, Field(gt=0, le=3600, allow_inf_nan=False)] = 10
    inquire_after_s: Seconds = 2
    case_after_s: Seconds = 900

    @field_validator("url")
    @classmethod
    def _is_a_base_address(cls, text: str) -> str:
        url = URL(text)
        if url.scheme not in ("http", "https") or not url.host or url.port == 0:
            raise ValueError(_FIXES["url"])
        if url.user or url.password or re.search(r"[\s?#]", text):
            raise ValueError(_FIXES["url"])
        return text.rstrip("/")

    @field_validator("secret")
    @classmethod
    def _fits_a_header(cls, secret: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", secret.get_secret_value().removeprefix("whsec_")):
            raise ValueError(_FIXES["secret"])
        return secret

    def profile(self, name: str) -> RailProfile:
        return RailProfile(
            name=name,
            key_retention_ms=to_milliseconds(self.key_retention_s),
            can_fence=self.can_cancel,
            timeout_ms=to_milliseconds(self.timeout_s),
            inquire_after_ms=to_milliseconds(self.inquire_after_s),
            case_after_ms=to_milliseconds(self.case_after_s),
        )


def load_rails(path: Path) -> dict[str, RailConfig]:
    """Raises ValueError with one line for each mistake. No message holds a secret."""
    rails: dict[str, RailConfig] = {}
    mistakes: list[str] = []
    for name, section in read_sections(path).items():
        if not re.fullmatch(ID_PATTERN, name):
            mistakes.append(
                f"{path}, line {section.line}: rail {mention(name)}: "
                "name it with 1 to 128 of A-Z a-z 0-9 . _ : -"
            )
        try:
            rail = rails[name] = RailConfig.model_validate(
                {field: item.value for field, item in section.value.items()}
            )
        except ValidationError as invalid:
            for error in invalid.errors():
                field = str(error["loc"][0])
                line = section.value.get(field, section).line
                mistakes.append(
                    f"{path}, line {line}: rail {mention(name)}: {_explain(field, section)}"
                )
            continue
        # Left out, it would mean that a cancel can be believed for ever, which is the unsafe side.
        if rail.can_cancel and "key_retention_s" not in section.value:
            line = section.value["can_cancel"].line
            mistakes.append(f"{path}, line {line}: rail {mention(name)}: {_RETENTION_NEEDED}")
    if mistakes:
        raise ValueError("\n".join(mistakes))
    return rails


def _explain(field: str, section: Item[dict[str, Item[str | None]]]) -> str:
    if field in _FIXES:
        state = "is not valid" if field in section.value else "is missing"
        return f"'{field}' {state}; {_FIXES[field]}"
    guesses = difflib.get_close_matches(field.lower(), _FIXES, n=1)
    fix = f"did you mean '{guesses[0]}'?" if guesses else f"use one of {', '.join(_FIXES)}"
    return f"unknown field {mention(field)}; {fix}"


def to_milliseconds(seconds: float) -> int:
    # Zero has a meaning of its own, so nothing positive rounds down to it.
    return max(1, round(seconds * 1000)) if seconds else 0
