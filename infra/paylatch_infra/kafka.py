"""Apache Kafka in KRaft mode, run from its jars: one node, or three."""

import base64
import json
import logging
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from paylatch_infra.files import write_private
from paylatch_infra.jars import kafka_classpath
from paylatch_infra.ports import LOOPBACK, free_port, is_listening, remembered_port
from paylatch_infra.programs import find_java
from paylatch_infra.supervisor import Program
from paylatch_infra.tools import run_tool

Properties = Mapping[str, str | int]

_SHARED_SETTINGS: Properties = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 2 * 2**20,
    "metric.reporters": "",  # Nothing here reads JMX.
}
SINGLE_NODE_SETTINGS: Properties = {
    **_SHARED_SETTINGS,
    "node.id": 1,
    # A single node has no replica to stand in for fsync.
    "log.flush.interval.messages": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    # A running broker keeps two sparse files of this size for each partition. A copy fills them.
    "log.index.size.max.bytes": 2**20,
    # After a crash the broker may not register again until its old session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    # These two serve only other nodes, and would write to disk for as long as this one runs.
    "metadata.max.idle.interval.ms": 0,
    "replica.high.watermark.checkpoint.interval.ms": 60_000,
    # Each thread wakes several times a second. Those that wait for the disk stay as many.
    "num.network.threads": 2,
    "group.coordinator.threads": 1,
    "background.threads": 2,
}

# Kafka's own timeouts and no fsync, as in production.
_REPLICATED_SETTINGS: Properties = {
    **_SHARED_SETTINGS,
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "leader.imbalance.check.interval.seconds": 2,  # A node that is back soon leads again.
}
_SMALL_HEAP = ("-Xms128m", "-Xmx384m")

# On few cores, the optimising compiler and a parallel collector only compete with start-up.
_JVM_OPTIONS = (
    "-Xms48m",
    "-Xmn10m",  # The young generation, which even an idle broker fills in time.
    "-Xmx1g",
    "-XX:MinHeapFreeRatio=15",  # It fills the old one too, which would otherwise grow by a half.
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:CICompilerCount=1",
    "-XX:CompileThresholdScaling=0.3",  # What runs once for a commit would long stay interpreted.
    "-XX:+IgnoreUnrecognizedVMOptions",  # The next two give freed memory back, from Java 17.0.9.
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:TrimNativeHeapInterval=30000",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.awt.headless=true",
    "-Djava.net.preferIPv4Stack=true",
)

# Log4j's full engine would load megabytes of classes, only to print a few warnings.
_LOGGING = (
    "-Dlog4j2.loggerContextFactory=org.apache.logging.log4j.simple.SimpleLoggerContextFactory",
    "-Dorg.apache.logging.log4j.simplelog.level=WARN",
    "-Dorg.apache.logging.log4j.simplelog.showdatetime=true",
)

ADMIN = "paylatch-admin"
_LOGIN = "org.apache.kafka.common.security"
_PROTOCOLS = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,DETOUR:PLAINTEXT"
_PROBE_ID = "paylatch-readiness-probe"
_PROBE_TIMEOUT_S = 5
_silent = logging.Logger("kafka-probe", logging.CRITICAL + 1)


class Detour(NamedTuple):
    """A second listener, which tells its clients to come back through a proxy."""

    broker_port: int
    proxy_port: int


def security_settings(admin_password: str, plain_users: Mapping[str, str] = {}) -> Properties:
    """Both listeners want a password. The broker is its own administrator, by PLAIN.

    SCRAM's users are kept in the broker's data, and so cannot be there before its first start.
    `plain_users` gives the passwords of others who may log in by PLAIN.
    """
    admin = (
        f'{_LOGIN}.plain.PlainLoginModule required username="{ADMIN}" '
        f'password="{admin_password}" user_{ADMIN}="{admin_password}";'
    )
    others = "".join(f' user_{name}="{password}"' for name, password in plain_users.items())
    return {
        "listener.security.protocol.map": "CLIENTS:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
        "inter.broker.listener.name": "CLIENTS",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "listener.name.clients.plain.sasl.jaas.config": f"{admin.removesuffix(';')}{others};",
        "listener.name.clients.scram-sha-512.sasl.jaas.config": (
            f"{_LOGIN}.scram.ScramLoginModule required;"
        ),
        "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.controller.plain.sasl.jaas.config": admin,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:{ADMIN}",
    }


def local_kafka(
    folder: Path,
    detour: Detour | None = None,
    *,
    admin_password: str | None = None,
    plain_users: Mapping[str, str] = {},
    adapt: Callable[[Properties], Properties] = dict,
) -> tuple[str, Program]:
    """Fetch Kafka and prepare its storage in `folder`. Returns `host:port` and what to run.

    Without `admin_password` it is open to anyone. `adapt` may change the broker's settings.
    """
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    port = remembered_port(folder / "broker.port")
    address = f"{LOOPBACK}:{port}"
    controller = f"{LOOPBACK}:{remembered_port(folder / 'controller.port')}"
    name = "CLIENTS" if admin_password else "PLAINTEXT"
    listeners = advertised = f"{name}://{address},CONTROLLER://{controller}"
    if detour is not None:
        listeners += f",DETOUR://{LOOPBACK}:{detour.broker_port}"
        advertised += f",DETOUR://{LOOPBACK}:{detour.proxy_port}"
    properties = {
        **SINGLE_NODE_SETTINGS,
        "listeners": listeners,
        "advertised.listeners": advertised,
        "listener.security.protocol.map": _PROTOCOLS,
        "controller.quorum.bootstrap.servers": controller,
        "log.dirs": str(folder / "data"),
        **(security_settings(admin_password, plain_users) if admin_password else {}),
    }
    settings = _write_properties(folder / "server.properties", adapt(properties))
    argv = _formatted(settings, _new_cluster_id(), format_options=["--standalone"])
    return address, Program(
        "kafka",
        argv,
        env={"MALLOC_ARENA_MAX": "1", **os.environ},
        is_ready=lambda: is_listening(port) and coordinators_answer(address, admin_password),
        stop_timeout_s=15,
    )


def replicated_kafka(folder: Path) -> tuple[str, dict[int, Program]]:
    """Prepare three nodes in a new `folder`. Returns their addresses, and what to run by node ID.

    None is ready until a second one runs.
    """
    ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
    voters = ",".join(f"{node}@{LOOPBACK}:{port}" for node, (_, port) in ports.items())
    cluster_id = _new_cluster_id()

    def prepare(node: int) -> Program:
        port, controller_port = ports[node]
        (own := folder.resolve() / str(node)).mkdir(parents=True)
        listeners = f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller_port}"
        properties = {
            **_REPLICATED_SETTINGS,
            "node.id": node,
            "listeners": listeners,
            "controller.quorum.voters": voters,
            "log.dirs": str(own / "data"),
        }
        settings = _write_properties(own / "server.properties", properties)
        argv = _formatted(settings, cluster_id, jvm_options=_SMALL_HEAP)
        return Program(f"kafka-{node}", argv, is_ready=lambda: is_listening(port))

    addresses = ",".join(f"{LOOPBACK}:{port}" for port, _ in ports.values())
    return addresses, {node: prepare(node) for node in ports}


def coordinators_answer(address: str, admin_password: str | None = None) -> bool:
    """Whether groups and transactions work. Asking makes the broker create their topics."""
    client: dict[str, Any] = {
        "bootstrap.servers": address,
        "logger": _silent,
        "retry.backoff.ms": 20,
        "reconnect.backoff.max.ms": 200,
    }
    if admin_password is not None:
        client |= {"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN"}
        client |= {"sasl.username": ADMIN, "sasl.password": admin_password}
    # Not the admin client's `describe_consumer_groups`, which aborts the process if it times out
    # while the coordinator is being found (librdkafka issue 4605).
    consumer = Consumer({**client, "group.id": _PROBE_ID, "enable.auto.commit": False})
    try:
        consumer.list_topics(timeout=_PROBE_TIMEOUT_S)
        Producer({**client, "transactional.id": _PROBE_ID}).init_transactions(_PROBE_TIMEOUT_S)
        consumer.committed([TopicPartition(_PROBE_ID, 0)], _PROBE_TIMEOUT_S)
    except KafkaException:
        return False
    finally:
        consumer.close()
    return True


def _new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def _formatted(
    settings: Path,
    cluster_id: str,
    *,
    format_options: Sequence[str] = (),
    jvm_options: Sequence[str] = (),
) -> list[str]:
    """Formats the storage beside `settings` if it is new, and returns the node's command."""
    java = [find_java(), *_JVM_OPTIONS, *_LOGGING, *jvm_options, "-cp", kafka_classpath()]
    # Formatting writes this file last, so an interrupted format is simply done again.
    if not (settings.parent / "data" / "meta.properties").exists():
        arguments = [*format_options, f"--cluster-id={cluster_id}", f"--config={settings}"]
        run_tool("format Kafka's storage", [*java, "kafka.tools.StorageTool", "format", *arguments])
    return [*java, "kafka.Kafka", str(settings)]


def _write_properties(path: Path, settings: Properties) -> Path:
    # Java reads these as Latin-1 with the escapes of JSON, and a folder may have any name.
    lines = (f"{key}={json.dumps(str(value))[1:-1]}\n" for key, value in settings.items())
    write_private(path, "".join(lines))
    return path
