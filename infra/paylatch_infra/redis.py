"""One Redis server on loopback."""

import socket
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from paylatch_infra.files import write_private
from paylatch_infra.ports import LOOPBACK, remembered_port
from paylatch_infra.programs import find_redis_server
from paylatch_infra.supervisor import Program

# Redis holds only what the journal can rebuild.
_NO_PERSISTENCE = ("--save", "", "--appendonly", "no")
# It raises this by itself as clients grow many. An expired key is never read, whatever it is.
_CHORES_A_SECOND = "2"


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
    options += ["--hz", _CHORES_A_SECOND]
    if users is not None:  # In a file, since anyone can read a process's arguments.
        rules = (f"user {name} on >{each.password} {each.rights}\n" for name, each in users.items())
        write_private(folder / "users.acl", "".join(rules))
        options += ["--aclfile", str(folder / "users.acl")]
        url = f"redis://default:{users['default'].password}@{LOOPBACK}:{port}/0"
    return url, Program("redis", [server, *options], is_ready=lambda: answers_ping(url))


def answers_ping(url: str) -> bool:
    """To ask for a password is an answer. Redis's client would add 10 MB to a supervisor."""
    address = urlsplit(url)
    try:
        with socket.create_connection((address.hostname, address.port or 6379), 2) as server:
            server.sendall(b"PING\r\n")
            return server.recv(64).startswith((b"+PONG", b"-NOAUTH"))
    except OSError:
        return False
