"""What each Kafka principal may do, and nothing more. None may create, alter or delete."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.connection import Denied
from paylatch_streams.kafka.topics import LANES, MIRRORS, PUBLISHED, WATCH_TOPICS, Topic

_SDK_GROUP: Final = "paylatch-client"
_FLAGS: Final = {
    ResourceType.TOPIC: "--topic",
    ResourceType.GROUP: "--group",
    ResourceType.TRANSACTIONAL_ID: "--transactional-id",
}


# Whoever writes one of these is believed.
GUARDED: Final = (Topic.JOURNAL, Topic.REPLIES, *LANES)
_MIRRORED: Final = tuple(MIRRORS.values())


class Rights(NamedTuple):
    reads: tuple[Topic, ...]
    writes: tuple[Topic, ...] = ()
    group: bool = False  # The group `PREFIX.NAME`.
    subgroups: tuple[str, ...] = ()  # For each, the group `PREFIX.NAME-SUBGROUP`.
    transactions: bool = False  # The transactional IDs `PREFIX.NAME-*`.
    outsider: bool = False  # Uses the SDK, so sees neither `identity` nor the other topics.


RIGHTS: Final[Mapping[str, Rights]] = {
    "ledger": Rights(
        reads=(Topic.JOURNAL, *LANES, Topic.POSITIONS, Topic.ATTACHMENTS, Topic.UNREADABLE),
        writes=(Topic.JOURNAL, Topic.ATTACHMENTS, Topic.POSITIONS, Topic.REPLIES, Topic.UNREADABLE),
        group=True,
        transactions=True,
    ),
    "gateway": Rights(
        reads=(Topic.JOURNAL, Topic.ATTACHMENTS, Topic.CHECKPOINTS, Topic.REPLIES),
        writes=(Topic.CONTROLS, Topic.PROPOSALS),
    ),
    "settler": Rights(reads=(Topic.REPLIES,), writes=(Topic.FROM_SETTLER,)),
    "intake": Rights(
        reads=(Topic.INTENTS, Topic.JOURNAL, Topic.REPLIES),
        writes=(Topic.FROM_INTAKE, Topic.RESULTS),
        group=True,
    ),
    "views": Rights(reads=(Topic.JOURNAL,), group=True),
    "publisher": Rights(
        reads=(Topic.JOURNAL, *PUBLISHED, *_MIRRORED),
        writes=(*PUBLISHED, *_MIRRORED),
        group=True,
        subgroups=_MIRRORED,
        transactions=True,
    ),
    "notary": Rights(
        reads=(Topic.JOURNAL, Topic.CHECKPOINTS, Topic.FROM_NOTARY, Topic.POSITIONS),
        writes=(Topic.CHECKPOINTS, Topic.FROM_NOTARY),
        group=True,
        transactions=True,
    ),
    "notify": Rights(
        reads=(Topic.JOURNAL, Topic.ATTACHMENTS, Topic.NOTICES), writes=(Topic.NOTICES,), group=True
    ),
    "watch": Rights(
        reads=(Topic.DECISIONS, Topic.ATTEMPTS, Topic.SETTLEMENTS, *WATCH_TOPICS),
        writes=(Topic.ALERTS, Topic.FROM_WATCH, *WATCH_TOPICS),
        group=True,
    ),
    "backup": Rights(reads=(Topic.JOURNAL, Topic.ATTACHMENTS, Topic.CHECKPOINTS)),
    "auditor": Rights(
        reads=(Topic.JOURNAL, Topic.CHECKPOINTS, *PUBLISHED, *_MIRRORED, Topic.ALERTS)
    ),
    "platform": Rights(reads=(Topic.RESULTS,), writes=(Topic.INTENTS,), group=True, outsider=True),
    "finance": Rights(reads=(Topic.SETTLEMENTS, *_MIRRORED), group=True, outsider=True),
}
CLIENTS: Final = ("platform", "finance", "auditor")


class _Grant(NamedTuple):
    operation: AclOperation
    kind: ResourceType
    names: tuple[str, ...]
    pattern: ResourcePatternType = ResourcePatternType.LITERAL
    permission: AclPermissionType = AclPermissionType.ALLOW


def set_acls(cluster: Cluster, *, any_group: bool = False) -> int:
    """Adds what is missing, and takes away a role's right to write in another's name.

    Returns how many ACLs the table has. With `any_group`, which suits only a broker that serves
    nothing else, the clients may name their consumer groups freely.
    """
    prefix = cluster.settings.topic_prefix
    grants = [*_all_grants(prefix), *(_free_groups(prefix) if any_group else ())]
    bindings = [
        AclBinding(kind, name, pattern, principal, "*", operation, permission)
        for principal, (operation, kind, names, pattern, permission) in grants
        for name in names
    ]
    withdrawn = [
        AclBindingFilter(kind, name, pattern, principal, "*", operation, permission)
        for principal, (operation, kind, names, pattern, permission) in _not_granted(prefix)
        for name in names
    ]
    try:
        for creation in cluster.admin.create_acls(bindings, request_timeout=TIMEOUT_S).values():
            creation.result()
        for deletion in cluster.admin.delete_acls(withdrawn, request_timeout=TIMEOUT_S).values():
            deletion.result()
    except KafkaException as error:
        if error.args[0].code() == KafkaError.SECURITY_DISABLED:
            raise Denied("Kafka keeps no ACLs: set the brokers' authorizer.class.name") from None
        if error.args[0].code() == KafkaError.CLUSTER_AUTHORIZATION_FAILED:
            raise Denied("this Kafka user may not create ACLs: use an administrator") from None
        raise
    return len(bindings)


def acl_commands(prefix: str, bootstrap: str) -> Iterator[str]:
    changes = [(["--add"], *each) for each in _all_grants(prefix)]
    changes += [(["--remove", "--force"], *each) for each in _not_granted(prefix)]
    for action, principal, (operation, kind, names, pattern, _) in changes:
        words = ["kafka-acls.sh", "--bootstrap-server", bootstrap]
        words += ["--command-config", "admin.properties", *action, "--allow-principal", principal]
        words += ["--operation", operation.name.title().replace("_", "")]
        words += ["--resource-pattern-type", pattern.name.lower()]
        yield shlex.join([*words, *(word for name in names for word in (_FLAGS[kind], name))])


def _all_grants(prefix: str) -> Iterator[tuple[str, _Grant]]:
    for name, rights in RIGHTS.items():
        for grant in _grants(prefix, name, rights):
            yield f"User:{prefix}-{name}", grant


def _not_granted(prefix: str) -> Iterator[tuple[str, _Grant]]:
    for name, rights in RIGHTS.items():
        topics = tuple(f"{prefix}.{topic}" for topic in GUARDED if topic not in rights.writes)
        yield f"User:{prefix}-{name}", _Grant(AclOperation.WRITE, ResourceType.TOPIC, topics)


def _free_groups(prefix: str) -> Iterator[tuple[str, _Grant]]:
    """Never a role's group, in which a client would be given that role's shards."""
    any_group = _Grant(AclOperation.READ, ResourceType.GROUP, ("*",))
    roles = tuple(
        f"{prefix}.{group}" for name in RIGHTS if name not in CLIENTS for group in _groups_of(name)
    )
    for name in CLIENTS:
        user = f"User:{prefix}-{name}"
        yield user, any_group
        yield user, any_group._replace(names=roles, permission=AclPermissionType.DENY)


def _groups_of(name: str) -> tuple[str, ...]:
    return (name, *(f"{name}-{subgroup}" for subgroup in RIGHTS[name].subgroups))


def _grants(prefix: str, name: str, rights: Rights) -> Iterator[_Grant]:
    def named(*suffixes: str) -> tuple[str, ...]:
        return tuple(f"{prefix}.{suffix}" for suffix in suffixes)

    starting_with = ResourcePatternType.PREFIXED
    reads = rights.reads if rights.outsider else (Topic.IDENTITY, *rights.reads)
    yield _Grant(AclOperation.READ, ResourceType.TOPIC, named(*reads))
    if rights.writes:
        yield _Grant(AclOperation.WRITE, ResourceType.TOPIC, named(*rights.writes))
    if rights.group:
        yield _Grant(AclOperation.READ, ResourceType.GROUP, named(*_groups_of(name)))
    if rights.transactions:
        own = named(f"{name}-")
        yield _Grant(AclOperation.WRITE, ResourceType.TRANSACTIONAL_ID, own, starting_with)
    # A reader that joins no group still looks up the coordinator of the one that it names.
    unjoined = (_SDK_GROUP,) if rights.outsider else named("reader")
    yield _Grant(AclOperation.DESCRIBE, ResourceType.GROUP, unjoined)
    if not rights.outsider:
        for operation in (AclOperation.DESCRIBE, AclOperation.DESCRIBE_CONFIGS):
            yield _Grant(operation, ResourceType.TOPIC, named(""), starting_with)
