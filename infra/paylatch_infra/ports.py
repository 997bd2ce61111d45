"""Loopback ports that stay the same from one start to the next."""

import random
import socket
from pathlib import Path

from paylatch_infra.files import write_private

LOOPBACK = "127.0.0.1"
# Below the range that kernels give to outgoing connections, one of which could otherwise take
# a server's port while that server restarts.
_CANDIDATES = range(15_000, 32_000)
_offered: set[int] = set()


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


def free_port() -> int:
    """A port that is free now and that this process has not been given before."""
    while True:
        # Not the shared generator: two test runs with one seed would choose the same ports.
        port = random.SystemRandom().choice(_CANDIDATES)
        if port not in _offered and is_free(port):
            _offered.add(port)
            return port


def remembered_port(file: Path) -> int:
    """The port noted in `file`; a new one if there is none or something else has taken it."""
    if file.exists() and is_free(port := int(file.read_text())):
        _offered.add(port)
        return port
    port = free_port()
    write_private(file, f"{port}\n")
    return port
