"""How Faust reaches Kafka. Its client is aiokafka, to which librdkafka's names mean nothing."""

import asyncio
from typing import Any, Final

import structlog
from aiokafka.abc import AbstractTokenProvider  # type: ignore[import-untyped]
from faust.auth import Credentials, OAuthCredentials, SASLCredentials, SSLCredentials

from paylatch_common.kafka_tokens import Tokens
from paylatch_streams.kafka.connection import tls_context, tokens_of
from paylatch_streams.kafka_properties import PASSED_ON
from paylatch_streams.settings import Settings

_IN_SECONDS: Final = {
    "session.timeout.ms": "broker_session_timeout",
    "heartbeat.interval.ms": "broker_heartbeat_interval",
}
_FOR_BOTH_CLIENTS: Final = ("metadata.max.age.ms", "connections.max.idle.ms")

_log: Final = structlog.get_logger()


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """aiokafka asks at each new connection, which it makes when the broker ends an expired one."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def token(self) -> str:
        return (await asyncio.to_thread(self._tokens.current)).value

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions


def broker_options(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "broker": [f"kafka://{_address(server)}" for server in settings.kafka.split(",")],
        "broker_credentials": _credentials(settings),
        "broker_session_timeout": 10,
        "broker_heartbeat_interval": 1,
    }
    unused = []
    for name, value in settings.kafka_properties.items():
        if name == "client.id":
            options["broker_client_id"] = value
        elif name in _IN_SECONDS:
            options[_IN_SECONDS[name]] = int(value) / 1000
        elif name in _FOR_BOTH_CLIENTS:
            for client in ("consumer", "producer"):
                options[f"{client}_{name.replace('.', '_')}"] = int(value)
        elif name in PASSED_ON and not name.startswith("ssl."):
            unused.append(name)
    # Faust refuses a session that is longer than its wait for a request.
    options["broker_request_timeout"] = max(90, options["broker_session_timeout"])
    if unused:
        _log.warning("Faust cannot use these Kafka properties, and keeps its own", names=unused)
    return options


def _address(server: str) -> str:
    """Some providers write `SASL_SSL://HOST:PORT`, which librdkafka takes."""
    return server.strip().rpartition("://")[2]


def _credentials(settings: Settings) -> Credentials | None:
    tls = tls_context(settings)
    if tokens := tokens_of(settings):
        return OAuthCredentials(oauth_cb=_TokenProvider(tokens), ssl_context=tls)
    if settings.kafka_password is None:
        return None if tls is None else SSLCredentials(tls)
    return SASLCredentials(
        username=settings.kafka_user,
        password=settings.kafka_password.get_secret_value(),
        ssl_context=tls,
        mechanism=settings.kafka_mechanism,
    )
