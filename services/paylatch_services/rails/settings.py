"""What the settings of every kind of rail have in common."""

import os
import re
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Final

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
)
from yarl import URL

from paylatch_common.decoding import decode
from paylatch_schemas.settling import RailProfile
from paylatch_services.rails.rail import CALLS_AT_ONCE, Rail

_CENTURY_S: Final = 100 * 365 * 86400
_VARIABLE: Final = re.compile(r"[A-Z][A-Z0-9_]{0,63}")
_PATH: Final = re.compile(r"(?!.*[A-Za-z0-9+]{20}).{1,256}")


class Mistake(ValueError):
    """A cause that is safe to print: it quotes no secret."""


def to_milliseconds(seconds: float) -> int:
    # Zero has a meaning of its own, so nothing positive rounds down to it.
    return max(1, round(seconds * 1000)) if seconds else 0


def beside_the_rails_file(path: str, info: ValidationInfo) -> Path:
    return _folder_of(info) / Path(path).expanduser()


def _folder_of(info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder


def _name_if(plausible: re.Pattern[str], where: str) -> str:
    """A template may have put the secret itself where its name belongs."""
    return where if plausible.fullmatch(where) else "that it names"


def _fetch_secret(text: object, info: ValidationInfo) -> object:
    return _read_secret(text, _folder_of(info)) if isinstance(text, str) else text


def _read_secret(text: str, folder: Path) -> str:
    scheme, _, where = text.partition(":")
    where = where.strip()
    if scheme == "env":
        if secret := os.environ.get(where, "").strip():
            return secret
        raise Mistake(f"the variable {_name_if(_VARIABLE, where)} is not set")
    if scheme == "file":
        try:
            secret = decode((folder / Path(where).expanduser()).read_bytes()).strip()
        except (OSError, ValueError, RuntimeError):
            raise Mistake(f"the file {_name_if(_PATH, where)} cannot be read as text") from None
        if secret:
            return secret
        raise Mistake(f"the file {where} is empty")
    return text


@dataclass(frozen=True)
class _UnreadSecret:
    _text: str = field(repr=False)
    _folder: Path

    def fetch(self) -> str:
        """Raises Mistake if it cannot be read."""
        return _read_secret(self._text, self._folder)


def _keep_unread(text: object, info: ValidationInfo) -> _UnreadSecret:
    if not isinstance(text, str) or not text:
        raise ValueError("not a secret")
    return _UnreadSecret(text, _folder_of(info).absolute())


def _base_address(text: str) -> str:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host or url.port == 0:
        raise ValueError("not an address")
    if url.user or url.password or re.search(r"[\s?#]", text):
        raise ValueError("not a base address")
    return text.rstrip("/")


def is_exposed(url: URL) -> bool:
    return url.scheme == "http" and url.host not in ("127.0.0.1", "::1", "localhost")


def encrypted(otherwise: str) -> AfterValidator:
    """For an address that may do without TLS only on this machine."""

    def check(url: str) -> str:
        if is_exposed(URL(url)):
            raise Mistake(otherwise)
        return url

    return AfterValidator(check)


Seconds = Annotated[float, Field(ge=0, le=_CENTURY_S, allow_inf_nan=False)]
Secret = Annotated[SecretStr, BeforeValidator(_fetch_secret)]  # Or `env:NAME`, or `file:PATH`.
# One that only the settler has. The other roles open the same file without it.
LateSecret = Annotated[_UnreadSecret, PlainValidator(_keep_unread)]
Address = Annotated[
    str,
    AfterValidator(_base_address),
    Field(description="give an http:// or https:// address with no user, query or fragment"),
]


class RailSettings(BaseModel):
    """One rail in the rails file. A field's `description` is how a mistake in it is put right."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    has_refunds: ClassVar[bool] = True

    kind: str
    timeout_s: float = Field(
        10,
        gt=0,
        le=3600,
        allow_inf_nan=False,
        description="give seconds, above 0 and at most 3600, such as 10",
    )
    inquire_after_s: Seconds = Field(2, description="give seconds, such as 2")
    case_after_s: Seconds = Field(900, description="give seconds, such as 900")
    calls_at_once: int = Field(CALLS_AT_ONCE, ge=1, le=500, description="give 1 to 500, such as 32")

    def profile(self, name: str) -> RailProfile:
        """No guarantee at all. A kind that has some replaces what it can vouch for."""
        return RailProfile(
            name=name,
            key_retention_ms=0,
            can_fence=False,
            timeout_ms=to_milliseconds(self.timeout_s),
            inquire_after_ms=to_milliseconds(self.inquire_after_s),
            case_after_ms=to_milliseconds(self.case_after_s),
        )

    def omission(self) -> tuple[str, str] | None:
        """A field that is given, and what a rails file must therefore not leave out."""
        return None

    @abstractmethod
    def open(self, name: str) -> Rail:
        """Needs no running event loop: a rail connects at its first call."""
