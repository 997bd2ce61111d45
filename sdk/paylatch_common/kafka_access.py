"""Tells a broker that refuses us from one that is down. librdkafka retries both for ever."""

import time
from collections.abc import Mapping
from typing import Any, Final

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from paylatch_common.errors import PaylatchError

_ASK_EVERY_S: Final = 1.0

# By text, because a connection that merely drops halfway is reported under the same codes.
_REFUSALS: Final = {
    "certificate verify failed": "has a certificate that is not trusted, or is for another host",
    "alert certificate required": "wants a client certificate",
    "alert bad certificate": "refused the client certificate, or wants one",
    "alert certificate unknown": "refused the client certificate",
    "alert unknown ca": "refused the client certificate",
    "unsupported sasl mechanism": "does not offer this SASL mechanism",
    "not valid in current sasl state": "does not use SASL on this port",
    "invalid_token": "refused the token. Compare its issuer and audience with the broker's",
    "insufficient_scope": "refused the token, whose scope is too narrow",
    "access denied": "refused access. With IAM, the policy must allow kafka-cluster:Connect",
    "invalid_client": "needs a token, and the token endpoint refused the client's ID or secret",
    "invalid_scope": "needs a token, and the token endpoint refused the scope",
    "authentication failed": "refused the user name or password",
}


class AccessRefused(PaylatchError):
    """Trying again will not help: a credential, a certificate or an ACL is wrong."""


def check_access(config: Mapping[str, Any], timeout_s: float) -> None:
    """Raises AccessRefused, or KafkaException if no broker answers. Asks nothing in plain text."""
    if str(config.get("security.protocol", "plaintext")).lower() == "plaintext":
        return
    errors: list[KafkaError] = []
    listening: dict[str, Any] = {**config, "error_cb": errors.append, "log_level": 0}
    try:
        probe = AdminClient(listening)
    except KafkaException as error:
        raise AccessRefused(f"Kafka's settings cannot be used: {error.args[0].str()}") from None
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            probe.list_topics(timeout=_ASK_EVERY_S)
            return
        except KafkaException:
            probe.poll(0)
            heard = " ".join(error.str() for error in errors).lower()
            for text, meaning in _REFUSALS.items():
                if text in heard:
                    place = config["bootstrap.servers"]
                    raise AccessRefused(f"Kafka at {place} {meaning}") from None
            if time.monotonic() > deadline:
                raise
