"""One Redis server on loopback."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from redis import Redis, RedisError

from paylatch_infra.files import write_private
from paylatch_infra.ports import LOOPBACK, is_listening, remembered_port
from paylatch_infra.programs import find_redis_server
from paylatch_infra.supervisor import Program

# Redis holds only what the journal can rebuild.
_NO_PERSISTENCE = ("--save", "", "--appendonly", "no")


class User(NamedTuple):
    password: str
    rights: str  # As rules of Redis's ACLs.


def local_redis(folder: Path, users: Mapping[str, User] | None = None) -> tuple[str, Program]:
    """Find or fetch Redis. Returns the URL of the user `default`, and what to run.

    Without `users` it is open to anyone.
    """
    folder.mkdir(parents=True, exist_ok=True)
    server = find_redis_server()
    port = remembered_port(folder / "redis.port")
    url = f"redis://{LOOPBACK}:{port}/0"
    options = ["--bind", LOOPBACK, "--port", str(port), "--dir", str(folder), *_NO_PERSISTENCE]
    if users is not None:  # In a file, since anyone can read a process's arguments.
        rules = (f"user {name} on >{each.password} {each.rights}\n" for name, each in users.items())
        write_private(folder / "users.acl", "".join(rules))
        options += ["--aclfile", str(folder / "users.acl")]
        url = f"redis://default:{users['default'].password}@{LOOPBACK}:{port}/0"
    return url, Program(
        "redis", [server, *options], is_ready=lambda: is_listening(port) and answers_ping(url)
    )


def answers_ping(url: str) -> bool:
    try:
        with Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2) as client:
            return bool(client.ping())
    except RedisError:
        return False
