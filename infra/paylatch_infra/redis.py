"""One Redis server on loopback."""

from pathlib import Path

from redis import Redis, RedisError

from paylatch_infra.ports import LOOPBACK, is_listening, remembered_port
from paylatch_infra.programs import find_redis_server
from paylatch_infra.supervisor import Program

# Redis holds only what the journal can rebuild.
_NO_PERSISTENCE = ("--save", "", "--appendonly", "no")


def local_redis(folder: Path) -> tuple[str, Program]:
    """Find or fetch Redis. Returns its URL and what to run."""
    folder.mkdir(parents=True, exist_ok=True)
    server = find_redis_server()
    port = remembered_port(folder / "redis.port")
    url = f"redis://{LOOPBACK}:{port}/0"
    options = ["--bind", LOOPBACK, "--port", str(port), "--dir", str(folder), *_NO_PERSISTENCE]
    return url, Program(
        "redis", [server, *options], is_ready=lambda: is_listening(port) and answers_ping(url)
    )


def answers_ping(url: str) -> bool:
    try:
        with Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2) as client:
            return bool(client.ping())
    except RedisError:
        return False
