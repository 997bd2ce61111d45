"""The `PAYLATCH_*` variables that configure every role."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import count
from pathlib import Path
from typing import Annotated, Final

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from yarl import URL

_LOOPBACK: Final = ("localhost", "127.0.0.1", "::1")
_ADDRESS: Final = r"[\w+-]+(\.[\w+-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*"
_SENDER: Final = re.compile(rf'{_ADDRESS}|(?u:[\w -]+|"[^"\\]+" ?)<{_ADDRESS}>', re.ASCII)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PAYLATCH_", env_ignore_empty=True, hide_input_in_errors=True
    )

    kafka: str = "127.0.0.1:9092"
    redis: str = "redis://127.0.0.1:6379/0"
    data: Path = Path(".paylatch/state")
    topic_prefix: str = Field("paylatch", pattern=r"^[A-Za-z0-9._-]{1,100}$")
    shards: int = Field(4, ge=1, le=256)  # Read only when the topics are made.
    rails: Path | None = None
    operator_token: SecretStr | None = Field(None, min_length=16)
    host: str = "127.0.0.1"
    port: int = Field(8400, ge=1, le=65535)
    notary_keys: Path | None = None
    public_url: str | None = None
    webhook_key: SecretStr | None = Field(None, min_length=32)
    webhook_allow: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()
    smtp_url: SecretStr | None = None
    mail_from: str | None = Field(None, validate_default=True)
    dev_start_links: Path | None = None  # Private: only `paylatch dev` sets it.

    @property
    def public_origin(self) -> str:
        """Where people reach the console. Passkeys and the links in emails are bound to it."""
        return self.public_url or f"http://localhost:{self.port}"

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, text: str | None) -> str | None:
        if text is None:
            return None
        url = URL(text)
        is_safe = url.scheme == "https" or (url.scheme, url.host) == ("http", "localhost")
        if not (is_safe and url.host) or url.path_qs != "/" or url.user or url.fragment:
            raise ValueError("give https://HOST or http://localhost:PORT, with no path")
        return str(url.origin())

    @field_validator("smtp_url")
    @classmethod
    def _is_a_safe_server(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        try:
            url = URL(secret.get_secret_value())
        except ValueError:  # Its message may quote the password.
            url = URL()
        is_smtp = url.scheme in ("smtps", "smtp+starttls", "smtp") and url.host
        if (
            not is_smtp
            or url.path_qs != "/"
            or url.fragment
            or bool(url.user) != bool(url.password)
        ):
            raise ValueError(
                "give smtps://USER:PASSWORD@HOST:PORT or smtp+starttls://USER:PASSWORD@HOST:PORT, "
                "with the user and password percent-encoded, or with neither"
            )
        if url.scheme == "smtp" and url.host not in _LOOPBACK:
            raise ValueError("smtp:// is only for loopback; use smtps:// or smtp+starttls://")
        return secret

    @field_validator("mail_from")
    @classmethod
    def _is_a_sender(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text is None and info.data.get("smtp_url") is not None:
            raise ValueError("is required with PAYLATCH_SMTP_URL")
        if text is not None and not (text.isprintable() and _SENDER.fullmatch(text)):
            raise ValueError("give one address, such as Paylatch <paylatch@example.com>")
        return text

    @field_validator("webhook_allow", mode="before")
    @classmethod
    def _read_networks(cls, value: object) -> object:
        if isinstance(value, str):
            return tuple(map(ip_network, value.replace(",", " ").split()))
        return value


def claim_folder(data: Path, role: str) -> tuple[Path, BaseFileLock]:
    """The first of the role's folders that no other process uses. Keep the lock while you do."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count(1):
        folder = data.resolve() / (role if number == 1 else f"{role}-{number}")
        lock = FileLock(f"{folder}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        folder.mkdir(exist_ok=True)
        break
    return folder, lock
