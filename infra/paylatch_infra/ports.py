"""Chooses and probes loopback ports."""

import atexit
import random
import socket
from collections import deque
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from paylatch_infra.files import write_private

LOOPBACK = "127.0.0.1"
# Below the range that kernels give to outgoing connections, one of which could otherwise take
# a server's port while that server restarts.
_CANDIDATES = range(15_000, 32_000)
_offered: set[int] = set()
_MOST_CLAIMS = 128  # Each holds a file descriptor.
_claims: deque[socket.socket] = deque()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def answers_ok(port: int, path: str) -> bool:
    with closing(HTTPConnection(LOOPBACK, port, timeout=10)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False


def _claim(port: int) -> bool:
    """Holds the same number in UDP, so that no other process chooses it before it is bound."""
    claim = socket.socket(type=socket.SOCK_DGRAM)
    try:
        claim.bind((LOOPBACK, port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    _give_up_claims(keep=_MOST_CLAIMS)
    return True


@atexit.register
def _give_up_claims(keep: int = 0) -> None:
    while len(_claims) > keep:
        _claims.popleft().close()


def free_port() -> int:
    """A port that is free now, and that neither this process nor another has just been given."""
    while True:
        # Not the shared generator: two test runs with one seed would choose the same ports.
        port = random.SystemRandom().choice(_CANDIDATES)
        if port not in _offered and is_free(port) and _claim(port):
            _offered.add(port)
            return port


def remembered_port(file: Path) -> int:
    """The port noted in `file`; a new one if there is none or something else has taken it."""
    if file.exists() and is_free(port := int(file.read_text())):
        _offered.add(port)
        _claim(port)
        return port
    port = free_port()
    write_private(file, f"{port}\n")
    return port
