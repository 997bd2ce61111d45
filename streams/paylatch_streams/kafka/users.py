"""Makes the Kafka users that the ACLs name."""

from collections.abc import Mapping
from typing import Final

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialAlteration,
    UserScramCredentialUpsertion,
)

from paylatch_streams.kafka.cluster import TIMEOUT_S
from paylatch_streams.kafka.connection import Denied, connection_config
from paylatch_streams.kafka.described import WITHHELD
from paylatch_streams.settings import Settings

_SCRAM: Final = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)


def set_passwords(settings: Settings, password_of: Mapping[str, str]) -> None:
    """Adds each user, or replaces its password."""
    users: list[UserScramCredentialAlteration] = [
        UserScramCredentialUpsertion(user, _SCRAM, password.encode())
        for user, password in password_of.items()
    ]
    admin = AdminClient({**connection_config(settings), "log_level": 0})
    try:
        for added in admin.alter_user_scram_credentials(users, request_timeout=TIMEOUT_S).values():
            added.result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.CLUSTER_AUTHORIZATION_FAILED:
            raise Denied("this Kafka user may not set passwords: use an administrator") from None
        if error.args[0].code() in WITHHELD:
            raise Denied("this Kafka takes no SCRAM users: make them at its provider") from None
        raise
