"""`paylatch init`: makes the topics and the ACLs, so that no role needs the right to."""

from pathlib import Path
from typing import Annotated, Final

import typer
from confluent_kafka.admin import AdminClient

from paylatch.cli import output
from paylatch_common.errors import PaylatchError
from paylatch_services.commands.doctor import explained, report
from paylatch_services.commands.local_stack import DEFAULT_DATA, DataFolder, as_user
from paylatch_services.commands.serve import read_settings
from paylatch_streams.kafka.acls import RIGHTS, acl_commands, set_acls
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.connection import connection_config, require_access
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.safety import dangers
from paylatch_streams.kafka.shortfalls import shortfalls, unchecked
from paylatch_streams.kafka.topics import OPTIONAL, Replication, Topic
from paylatch_streams.kafka.users import set_passwords
from paylatch_streams.settings import Settings, read_secret

_USUAL_REPLICAS: Final = 3


def init(
    *,
    shards: Annotated[
        int | None, typer.Option(min=1, max=256, help="Default: PAYLATCH_SHARDS. Fixed for good.")
    ] = None,
    replication: Annotated[
        int | None, typer.Option(min=1, help="Default: 3, or as many as there are brokers.")
    ] = None,
    min_isr: Annotated[
        int | None, typer.Option(min=1, help="Default: 2, or 1 with a single replica.")
    ] = None,
    acls: Annotated[bool, typer.Option("--acls", help="Also create each role's ACLs.")] = False,
    print_acls: Annotated[
        bool, typer.Option("--print-acls", help="Only print them, as kafka-acls commands.")
    ] = False,
    passwords: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Also make a Kafka user for each file there that is named like kafka_ledger.",
        ),
    ] = None,
    data: DataFolder = DEFAULT_DATA,
) -> None:
    """Make whichever topics are missing at PAYLATCH_KAFKA. Those that exist stay as they are."""
    with explained("init"):
        settings = read_settings()
        if print_acls:
            typer.echo("\n".join(acl_commands(settings.topic_prefix, settings.kafka)))
            return
        settings = as_user("admin", settings, data)
        settings = settings.model_copy(update={"shards": shards or settings.shards})
        if (acls or passwords) and settings.kafka_aws_region:
            raise PaylatchError(
                "With IAM, policies in AWS take the place of Kafka's users and ACLs. Leave out "
                "--acls and --passwords, and see docs/reference/own-kafka.md."
            )
        cluster = Cluster(settings, replication=_choose(settings, replication, min_isr))
        cluster.create_missing(OPTIONAL)
        cluster.end_offset(Topic.JOURNAL, cluster.shards - 1)  # Waits for a new topic's leader.
        replicas = len(cluster.listed_topics[cluster.name(Topic.JOURNAL)].partitions[0].replicas)
        if shards not in (None, cluster.shards) or replication not in (None, replicas):
            raise PaylatchError(
                f"This ledger exists, with --shards {cluster.shards} --replication {replicas}. "
                "Only a backup and a restore change its shards, and only "
                "kafka-reassign-partitions.sh its replicas."
            )
        made = {"Ledger": cluster.ledger_id, "Shards": cluster.shards, "Replicas": replicas}
        if passwords is not None:
            made["Users"] = _add_users(settings, passwords)
        output.print_fields({**made, "ACLs": set_acls(cluster)} if acls else made)
        if cluster.refused_settings:
            refused = ", ".join(sorted(cluster.refused_settings))
            typer.echo(f"Kafka refused {refused}, so some topics have other values.")
        topics = describe(cluster)
        report(dangers(cluster, topics), shortfalls(topics), (), unchecked(cluster, topics))


def _add_users(settings: Settings, folder: Path) -> int:
    files = {name: file for name in RIGHTS if (file := folder / f"kafka_{name}").exists()}
    if not files:
        raise PaylatchError(f"{folder} has no file named like kafka_ledger.")
    password_of = {}
    for name, file in files.items():
        try:
            password_of[f"{settings.topic_prefix}-{name}"] = read_secret(file)
        except ValueError as error:
            raise PaylatchError(f"{file} is {error}.") from None
    set_passwords(settings, password_of)
    return len(password_of)


def _choose(settings: Settings, replicas: int | None, min_isr: int | None) -> Replication:
    require_access(settings, TIMEOUT_S)
    admin = AdminClient({**connection_config(settings), "log_level": 0})
    brokers = len(admin.list_topics(timeout=TIMEOUT_S).brokers)
    replicas = replicas or min(_USUAL_REPLICAS, brokers)
    min_isr = min_isr or min(2, replicas)
    if min_isr > replicas:
        raise PaylatchError(f"--min-isr {min_isr} is more than the replication, {replicas}.")
    if replicas >= _USUAL_REPLICAS and min_isr < 2:
        raise PaylatchError("--min-isr 1 would acknowledge what only one replica has. Give 2.")
    if replicas > brokers:
        raise PaylatchError(f"--replication {replicas} needs as many brokers. Kafka has {brokers}.")
    return Replication(replicas, min_isr)
