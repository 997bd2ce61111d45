"""Finds out whether the broker lets anyone write the journal or a lane who should not."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from paylatch_streams.kafka.acls import GUARDED, RIGHTS
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.described import WITHHELD
from paylatch_streams.kafka.safety import Problem
from paylatch_streams.settings import Settings

_OR_TRUST: Final = (
    "Or, if nothing but Paylatch can reach Kafka, accept that with PAYLATCH_TRUSTED_NETWORK=true"
)
_EVERYONE: Final = ("User:*", "User:ANONYMOUS")
_SEE_TO_IT: Final = "make sure that each role has only its rights (see docs/reference/security.md)"


class Exposure(NamedTuple):
    found: Sequence[Problem] = ()
    unchecked: Sequence[Problem] = ()


def without_credentials(settings: Settings) -> list[Problem]:
    if settings.trusted_network or settings.has_kafka_credentials:
        return []
    what = (
        "Kafka is reached without credentials, so anyone who can reach it can write the journal "
        "and the lanes, and so controls the money"
    )
    fix = (
        "run `paylatch init --acls` as an administrator, and give each role its own "
        f"PAYLATCH_KAFKA_USER and PAYLATCH_KAFKA_PASSWORD (see docs/reference/security.md). "
        f"{_OR_TRUST}"
    )
    return [Problem(what, fix)]


def beyond_role(cluster: Cluster, role: str) -> Exposure:
    """It shows a broker with no authorizer, a wildcard ACL, or a user that roles share."""
    if cluster.settings.trusted_network:
        return Exposure()
    others = [cluster.name(topic) for topic in GUARDED if topic not in RIGHTS[role].writes]
    if (writable := _writable(cluster, others)) is None:
        what = f"whether the {role} can write in another role's name, since Kafka does not say"
        return Exposure(unchecked=[Problem(what, _SEE_TO_IT)])
    if not writable:
        return Exposure()
    names = ", ".join(sorted(writable))
    what = f"Kafka lets this user write {names}, which the {role} must not be able to"
    fix = (
        "give the brokers an authorizer, run `paylatch init --acls` as an administrator, and run "
        f"this role as the user {cluster.settings.topic_prefix}-{role}. {_OR_TRUST}"
    )
    return Exposure([Problem(what, fix)])


def exposures(cluster: Cluster) -> Exposure:
    """For `doctor`: as much as its user may see. An administrator sees the ACLs themselves."""
    settings = cluster.settings
    if (problems := without_credentials(settings)) or settings.trusted_network:
        return Exposure(problems)
    role_of = {f"{settings.topic_prefix}-{role}": role for role in RIGHTS}
    if settings.kafka_user in role_of:
        return beyond_role(cluster, role_of[settings.kafka_user])
    if settings.kafka_aws_region:
        return _writers_unknown("IAM policies decide that, and not Kafka's ACLs")
    try:
        writers = [(user, topic) for topic in GUARDED for user in _writers(cluster, topic)]
    except KafkaException as error:
        if error.args[0].code() in WITHHELD:
            return _writers_unknown("Kafka does not show its ACLs to this user")
        if error.args[0].code() != KafkaError.SECURITY_DISABLED:
            raise
        what = "Kafka keeps no ACLs, so any of its users can write the journal and the lanes"
        return Exposure([Problem(what, f"set the brokers' authorizer.class.name. {_OR_TRUST}")])
    if not writers:
        return _writers_unknown("no ACL gives anyone that right")
    for user, topic in writers:
        role = role_of.get(user.removeprefix("User:"))
        if user in _EVERYONE or (role is not None and topic not in RIGHTS[role].writes):
            fix = "paylatch init --acls" if role else "remove that ACL with kafka-acls.sh"
            problems.append(Problem(f"an ACL lets {user} write {cluster.name(topic)}", fix))
    return Exposure(problems)


def _writers_unknown(why: str) -> Exposure:
    what = f"who can write the journal and the lanes, since {why}"
    return Exposure(unchecked=[Problem(what, _SEE_TO_IT)])


def _writable(cluster: Cluster, names: list[str]) -> list[str] | None:
    """Those that the broker would let this Kafka user write, or None if it does not say."""
    admin = cluster.admin  # Its answer is lost if another thread drops it meanwhile.
    asked = admin.describe_topics(
        TopicCollection(names), include_authorized_operations=True, request_timeout=TIMEOUT_S
    )
    allowed = {name: asked[name].result().authorized_operations for name in names}
    if not all(allowed.values()):  # A user who has an answer may at least describe the topic.
        return None
    return [name for name in names if AclOperation.WRITE in allowed[name]]


def _writers(cluster: Cluster, topic: str) -> set[str]:
    matching = AclBindingFilter(
        ResourceType.TOPIC,
        cluster.name(topic),
        ResourcePatternType.MATCH,
        None,  # type: ignore[arg-type]  # Any principal.
        None,  # type: ignore[arg-type]  # Any host.
        AclOperation.ANY,
        AclPermissionType.ALLOW,
    )
    acls = cluster.admin.describe_acls(matching, request_timeout=TIMEOUT_S).result()
    return {a.principal for a in acls if a.operation in (AclOperation.WRITE, AclOperation.ALL)}
