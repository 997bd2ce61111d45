"""The `PAYLATCH_*` variables that configure every role."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import count
from pathlib import Path
from typing import Annotated

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from yarl import URL


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PAYLATCH_", env_ignore_empty=True)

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
