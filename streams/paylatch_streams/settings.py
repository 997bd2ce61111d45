"""The `PAYLATCH_*` variables that configure every role."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Final, Literal
from urllib.parse import urlencode, urlsplit

from filelock import FileLock, Timeout
from pydantic import (
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from yarl import URL

from paylatch_streams.kafka_properties import read_properties

_LOOPBACK: Final = ("localhost", "127.0.0.1", "::1")
_SECRETS: Final = (
    "kafka_password",
    "redis_password",
    "operator_token",
    "webhook_key",
    "smtp_url",
    "schema_registry",
)
_TOKEN_SOURCES: Final = ("kafka_token_url", "kafka_token_file", "kafka_aws_region")
_ADDRESS: Final = r"[\w+-]+(\.[\w+-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*"
_SENDER: Final = re.compile(rf'{_ADDRESS}|(?u:[\w -]+|"[^"\\]+" ?)<{_ADDRESS}>', re.ASCII)


def read_secret(file: Path) -> str:
    try:
        secret = file.read_text("utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError):
        raise ValueError("no readable file of UTF-8 text") from None
    if not secret:
        raise ValueError("an empty file")
    return secret


def _url_or_empty(text: str) -> URL:
    try:
        return URL(text)
    except ValueError:  # Its message may quote a password.
        return URL()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PAYLATCH_", env_ignore_empty=True, hide_input_in_errors=True
    )

    kafka: str = "127.0.0.1:9092"
    trusted_network: bool = False
    kafka_tls: bool = False
    kafka_ca: FilePath | None = None
    kafka_cert: FilePath | None = None
    kafka_key: FilePath | None = None
    kafka_user: str | None = None
    kafka_password: SecretStr | None = None
    kafka_token_url: str | None = None
    kafka_token_scope: str | None = None
    kafka_token_file: FilePath | None = None
    kafka_aws_region: str | None = Field(None, pattern=r"^[a-z]+(-[a-z]+)+-[0-9]+$")
    kafka_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] = (
        "SCRAM-SHA-512"
    )
    # Given as a path. It may hold the password of a key.
    kafka_properties: Annotated[dict[str, str], NoDecode] = Field({}, repr=False)
    redis: str = Field("redis://127.0.0.1:6379/0", repr=False)  # It may hold a password.
    redis_ca: FilePath | None = None
    redis_password: SecretStr | None = None
    data: Path = Path(".paylatch/state")
    marks: Path | None = None
    topic_prefix: str = Field("paylatch", pattern=r"^[A-Za-z0-9._-]{1,100}$")
    shards: int = Field(4, ge=1, le=256)  # Read only when the topics are made.
    rails: Path | None = None
    operator_token: SecretStr | None = Field(None, min_length=16)
    host: str = "127.0.0.1"
    port: int = Field(8400, ge=1, le=65535)
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=1, le=65535)
    log_level: Literal["debug", "info", "warning", "error", "critical"] = "info"
    notary_keys: Path | None = None
    public_url: str | None = None
    webhook_key: SecretStr | None = Field(None, min_length=32)
    webhook_allow: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()
    fetch_allow: Annotated[tuple[IPv4Network | IPv6Network, ...], NoDecode] = ()
    fetch_keep_s: int = Field(86_400, ge=1, le=30 * 86_400)
    smtp_url: SecretStr | None = None
    mail_from: str | None = Field(None, validate_default=True)
    mirrors: Annotated[frozenset[Literal["json", "confluent"]], NoDecode] = frozenset()
    schema_registry: SecretStr | None = None
    schema_registry_ca: FilePath | None = None
    token_rate: int = Field(500, ge=0, le=1_000_000)  # A second; 0 is no limit.
    token_burst: int = Field(5000, ge=1)
    account_requests: int = Field(512, ge=1)
    gateway_requests: int = Field(4096, ge=1)
    account_waits: int = Field(2048, ge=1)
    gateway_waits: int = Field(16_384, ge=1)
    open_payments: int = Field(10_000, ge=0)  # For each agent; 0 is no limit.
    daily_intents: int = Field(100_000, ge=0)  # Likewise.
    daily_text_bytes: int = Field(10_000_000, ge=0)  # Likewise.
    daily_kept_bytes: int = Field(250_000_000, ge=0)  # Likewise.
    dev_start_links: Path | None = None  # Private: only `paylatch dev` sets it.

    @property
    def public_origin(self) -> str:
        """Where people reach the console. Passkeys and the links in emails are bound to it."""
        return self.public_url or f"http://localhost:{self.port}"

    @property
    def redis_url(self) -> str:
        """What a client opens. It holds the password, so never log it."""
        options = {"ssl_ca_certs": str(self.redis_ca)} if self.redis_ca else {}
        if self.redis_password is not None:
            options["password"] = self.redis_password.get_secret_value()
        if not options:
            return self.redis
        return self.redis + ("&" if "?" in self.redis else "?") + urlencode(options)

    @property
    def has_kafka_credentials(self) -> bool:
        return bool(self.kafka_user or self.kafka_cert or self.kafka_mechanism == "OAUTHBEARER")

    @model_validator(mode="before")
    @classmethod
    def _fill_in_for_kafka(cls, given: dict[str, Any]) -> dict[str, Any]:
        """From the file of properties, over which a variable wins, and from a token's source."""
        if path := given.get("kafka_properties"):
            try:
                fields, further = read_properties(Path(path))
            except ValueError as error:
                wrong: Any = {"type": "value_error", "loc": ("kafka_properties",), "input": None}
                wrong["ctx"] = {"error": error}
                raise ValidationError.from_exception_data(cls.__name__, [wrong]) from None
            if os.environ.get("PAYLATCH_KAFKA_PASSWORD_FILE"):
                fields.pop("kafka_password", None)
            given = {**fields, **given, "kafka_properties": further}
        if any(map(given.get, _TOKEN_SOURCES)):
            return {"kafka_mechanism": "OAUTHBEARER", **given}
        return given

    @field_validator(*_SECRETS, mode="before")
    @classmethod
    def _read_secret_file(cls, value: object, info: ValidationInfo) -> object:
        variable = f"PAYLATCH_{info.field_name}_FILE".upper()
        if not (path := os.environ.get(variable)):
            return value
        if value is not None:
            raise ValueError(f"set it or {variable}, not both")
        try:
            return read_secret(Path(path))
        except ValueError as error:  # The path is not quoted: it may be the secret itself.
            raise ValueError(f"{variable} names {error}") from None

    @field_validator("kafka_ca", "kafka_cert", "kafka_key")
    @classmethod
    def _goes_with_tls(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        if path is not None and info.data.get("kafka_tls") is False:
            raise ValueError("needs PAYLATCH_KAFKA_TLS=true")
        return path

    @field_validator("kafka_key", "kafka_password")
    @classmethod
    def _has_its_other_half(cls, value: object, info: ValidationInfo) -> object:
        other = "kafka_cert" if info.field_name == "kafka_key" else "kafka_user"
        if other in info.data and (info.data[other] is None) != (value is None):
            raise ValueError(f"set both it and PAYLATCH_{other.upper()}, or neither")
        return value

    @field_validator("kafka_mechanism")
    @classmethod
    def _hides_the_password(cls, mechanism: str, info: ValidationInfo) -> str:
        is_exposed = info.data.get("kafka_tls") is False and not info.data.get("trusted_network")
        if mechanism in ("PLAIN", "OAUTHBEARER") and is_exposed:
            raise ValueError(
                f"{mechanism} sends a secret as it is, so needs PAYLATCH_KAFKA_TLS=true"
            )
        return mechanism

    @field_validator("kafka_mechanism")
    @classmethod
    def _has_one_source_of_tokens(cls, mechanism: str, info: ValidationInfo) -> str:
        if not info.data.keys() >= {"kafka_user", "kafka_password", *_TOKEN_SOURCES}:
            return mechanism  # One of them is wrong, and is reported.
        sources = [f"PAYLATCH_{name.upper()}" for name in _TOKEN_SOURCES if info.data[name]]
        if mechanism != "OAUTHBEARER":
            if sources:
                raise ValueError(f"must be OAUTHBEARER, since {sources[0]} is set")
        elif len(sources) != 1:
            choice = ", ".join(f"PAYLATCH_{name.upper()}" for name in _TOKEN_SOURCES)
            raise ValueError(f"OAUTHBEARER needs exactly one of {choice}")
        elif bool(info.data["kafka_token_url"]) != bool(info.data["kafka_user"]):
            takes = "needs" if info.data["kafka_token_url"] else "takes no"
            raise ValueError(
                f"{sources[0]} {takes} PAYLATCH_KAFKA_USER and PAYLATCH_KAFKA_PASSWORD"
            )
        return mechanism

    @field_validator("kafka_token_url")
    @classmethod
    def _is_a_safe_issuer(cls, text: str | None) -> str | None:
        if text is None:
            return None
        url = _url_or_empty(text)
        is_safe = url.scheme == "https" or (url.scheme == "http" and url.host in _LOOPBACK)
        if not (is_safe and url.host) or url.user or url.password:
            raise ValueError(
                "give https://HOST/PATH, with no password. http:// is only for loopback"
            )
        return str(url)

    @field_validator("redis")
    @classmethod
    def _is_a_redis_url(cls, text: str) -> str:
        try:
            url = urlsplit(text)
            is_valid = url.scheme in ("redis", "rediss", "unix") and url.port != 0
        except ValueError:  # Its message may quote the password.
            is_valid = False
        if not is_valid:
            raise ValueError("give redis://HOST:PORT/0 or, for TLS, rediss://HOST:PORT/0")
        return text

    @field_validator("redis_ca")
    @classmethod
    def _goes_with_rediss(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        if path is not None and not info.data.get("redis", "rediss:").startswith("rediss:"):
            raise ValueError("needs PAYLATCH_REDIS to start with rediss://")
        return path

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_either_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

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
        url = _url_or_empty(secret.get_secret_value())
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

    @field_validator("mirrors", mode="before")
    @classmethod
    def _read_names(cls, value: object) -> object:
        return value.lower().replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("schema_registry")
    @classmethod
    def _is_a_registry(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if secret is None:
            return None
        url = _url_or_empty(secret.get_secret_value())
        is_http = url.scheme in ("https", "http") and url.host
        if not is_http or url.query_string or url.fragment or "@" in url.path:
            raise ValueError(
                "give https://USER:PASSWORD@HOST:PORT, with the user and password "
                "percent-encoded, or with neither"
            )
        is_exposed = url.host not in _LOOPBACK and not info.data.get("trusted_network")
        if url.scheme == "http" and (url.user or url.password) and is_exposed:
            raise ValueError("http:// sends the password as it is; use https://")
        return secret

    @field_validator("webhook_allow", "fetch_allow", mode="before")
    @classmethod
    def _read_networks(cls, value: object) -> object:
        if isinstance(value, str):
            return tuple(map(ip_network, value.replace(",", " ").split()))
        return value


@contextmanager
def claim_folder(data: Path, role: str) -> Iterator[Path]:
    """The first of the role's folders that no other process uses. It is locked for the block."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    for number in count(1):
        folder = data.resolve() / (role if number == 1 else f"{role}-{number}")
        try:
            held = FileLock(f"{folder}.lock", thread_local=False).acquire(blocking=False)
        except Timeout:
            continue
        with held:
            folder.mkdir(exist_ok=True)
            yield folder
        return
