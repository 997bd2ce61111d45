"""Kafka and Redis in containers, for stacks whose data is thrown away."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import docker
from docker.errors import DockerException
from testcontainers.core.container import DockerContainer

from paylatch_infra.errors import StackError, tail
from paylatch_infra.jars import KAFKA_VERSION
from paylatch_infra.kafka import SINGLE_NODE_SETTINGS, coordinators_answer
from paylatch_infra.ports import LOOPBACK, free_port
from paylatch_infra.progress import step
from paylatch_infra.redis import answers_ping
from paylatch_infra.supervisor import POLL_S, READY_TIMEOUT_S

KAFKA_IMAGE = f"apache/kafka:{KAFKA_VERSION}"
REDIS_IMAGE = "redis:8-alpine"


def docker_answers() -> bool:
    """Whether an engine runs on this machine. A remote one's loopback would be out of reach."""
    if os.environ.get("PAYLATCH_DOCKER") == "off":
        return False
    if not (os.environ.get("DOCKER_HOST") or "unix://").startswith("unix://"):
        return False
    try:
        with closing(docker.from_env(timeout=2)) as client:
            return bool(client.ping())
    except (DockerException, OSError):
        return False


@contextmanager
def kafka_container() -> Iterator[str]:
    port = free_port()
    address = f"{LOOPBACK}:{port}"
    # The broker writes transaction markers to itself, and cannot reach the published port.
    inside = "INTERNAL://localhost:9093,CONTROLLER://localhost:9094"
    settings = {
        **SINGLE_NODE_SETTINGS,
        "listeners": f"HOST://:9092,{inside}",
        "advertised.listeners": f"HOST://{address},{inside}",
        "listener.security.protocol.map": "HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.quorum.voters": "1@localhost:9094",
    }
    env = {f"KAFKA_{key.upper().replace('.', '_')}": str(value) for key, value in settings.items()}
    with _running(KAFKA_IMAGE, env, 9092, port, lambda: coordinators_answer(address)):
        yield address


@contextmanager
def redis_container() -> Iterator[str]:
    port = free_port()
    url = f"redis://{LOOPBACK}:{port}/0"
    with _running(REDIS_IMAGE, {}, 6379, port, lambda: answers_ping(url)):
        yield url


@contextmanager
def _running(
    image: str, env: dict[str, str], inner_port: int, port: int, is_ready: Callable[[], bool]
) -> Iterator[None]:
    with ExitStack() as stack:
        with step(f"Starting {image} in Docker"):
            try:
                container = DockerContainer(image, env=env)
                # Docker takes an (address, port) pair here; a bare port would bind every address.
                container.with_bind_ports(inner_port, (LOOPBACK, port))  # type: ignore[arg-type]
                stack.enter_context(container)
            except (DockerException, OSError) as error:
                raise StackError(f"Docker could not run {image}: {error}") from error
            deadline = time.monotonic() + READY_TIMEOUT_S
            while not is_ready():
                if time.monotonic() > deadline:
                    output = tail(b"".join(container.get_logs()))
                    raise StackError(f"{image} did not become ready. Its log ends:\n{output}")
                time.sleep(POLL_S)
        yield
