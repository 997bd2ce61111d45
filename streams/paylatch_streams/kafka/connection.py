"""How every client reaches Kafka: TLS, SASL and further properties, from the settings."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from paylatch_common.kafka_access import AccessRefused, check_access
from paylatch_common.kafka_tokens import (
    NoToken,
    Token,
    TokenRefused,
    Tokens,
    from_aws,
    from_file,
    from_issuer,
)
from paylatch_streams.kafka_properties import PASSED_ON
from paylatch_streams.settings import Settings


class Denied(Exception):
    """Kafka refused a credential, a certificate or an operation. Trying again will not help."""


class Unavailable(Exception):
    """Kafka or the ledger did not answer in time. A command may or may not have been applied."""


def connection_config(settings: Settings) -> dict[str, Any]:
    """For librdkafka. It holds secrets, so never log it."""
    protocol = "ssl" if settings.kafka_tls else "plaintext"
    given = {
        "bootstrap.servers": settings.kafka,
        "security.protocol": protocol,
        "ssl.ca.location": settings.kafka_ca,
        "ssl.certificate.location": settings.kafka_cert,
        "ssl.key.location": settings.kafka_key,
    }
    config: dict[str, Any] = {name: str(value) for name, value in given.items() if value}
    sasl = {"security.protocol": f"sasl_{protocol}", "sasl.mechanism": settings.kafka_mechanism}
    if tokens := tokens_of(settings):
        config |= {**sasl, "oauth_cb": tokens}
    elif settings.kafka_password is not None:
        password = settings.kafka_password.get_secret_value()
        config |= {**sasl, "sasl.username": settings.kafka_user, "sasl.password": password}
    return config | _passed_on(settings)


def tokens_of(settings: Settings) -> Tokens | None:
    if settings.kafka_mechanism != "OAUTHBEARER":
        return None
    extensions = settings.kafka_properties.get("sasl.oauthbearer.extensions", "")
    if settings.kafka_aws_region:
        return _shared(extensions, from_aws, settings.kafka_aws_region)
    if settings.kafka_password is None:
        return _shared(extensions, from_file, settings.kafka_token_file)
    client = (settings.kafka_user, settings.kafka_password.get_secret_value())
    scope, ca = settings.kafka_token_scope, settings.kafka_properties.get("https.ca.location")
    return _shared(extensions, from_issuer, settings.kafka_token_url, *client, scope, ca)


@cache
def _shared(extensions: str, source: Callable[..., Token], *arguments: object) -> Tokens:
    pairs = (each.strip().partition("=") for each in extensions.split(",") if each)
    return Tokens(partial(source, *arguments), {name: value for name, _, value in pairs})


def require_access(settings: Settings, timeout_s: float) -> None:
    """Raises Denied, or KafkaException or Unavailable if a server does not answer."""
    _try_properties(settings)
    try:
        if (tokens := tokens_of(settings)) and tokens.current().expires_at < time.time():
            raise NoToken("the token for Kafka has expired, and could not be renewed")
        check_access(connection_config(settings), timeout_s)
    except (AccessRefused, TokenRefused) as refusal:
        raise Denied(f"{refusal}. Check the PAYLATCH_KAFKA_* settings") from None
    except NoToken as error:
        raise Unavailable(str(error)) from None


def _passed_on(settings: Settings) -> dict[str, str]:
    return {name: value for name, value in settings.kafka_properties.items() if name in PASSED_ON}


def _try_properties(settings: Settings) -> None:
    """On clients that are as demanding as any role's, and that are given no broker to call."""
    if not (properties := _passed_on(settings)):
        return
    quiet: dict[str, Any] = {**properties, "log_level": 0}
    try:
        timeouts = {"transaction.timeout.ms": 10_000, "message.timeout.ms": 5000}
        Producer({"transactional.id": "trial", **timeouts, **quiet})
        Consumer({"group.id": "trial", **quiet}).close()
    except KafkaException as error:
        cause: KafkaError = error.args[0]
        raise Denied(f"PAYLATCH_KAFKA_PROPERTIES cannot be used: {cause.str()}") from None
