import socket
import stat
from pathlib import Path

import pytest

from paylatch_infra.errors import StackError
from paylatch_infra.ports import LOOPBACK, free_port
from paylatch_services.commands.dev_folder import DevFolder


def identity(path: Path, port: int | None = None) -> tuple[int, str, int, str]:
    folder = DevFolder(path)
    with folder.claimed():
        port = folder.gateway_port(port)
        return port, folder.operator_token(), folder.bank_port(), folder.bank_secret()


def test_ports_and_secrets_survive_a_restart_and_stay_private(tmp_path: Path) -> None:
    first = identity(tmp_path)
    assert identity(tmp_path) == first
    for secret in ("operator.token", "bank.secret"):
        assert stat.S_IMODE((tmp_path / secret).stat().st_mode) == 0o600

    port = free_port()
    assert identity(tmp_path, port) == identity(tmp_path) == (port, *first[1:])


def test_busy_gateway_port_is_refused_rather_than_moved(tmp_path: Path) -> None:
    port, *_ = identity(tmp_path)
    with socket.create_server((LOOPBACK, port)), pytest.raises(StackError, match=f"Port {port}"):
        identity(tmp_path)


@pytest.mark.parametrize("port", [-1, 0, 65_536])
def test_impossible_port_is_refused(tmp_path: Path, port: int) -> None:
    with pytest.raises(StackError, match="not a port"):
        identity(tmp_path, port)


def test_only_the_folders_holder_has_a_manifest(tmp_path: Path) -> None:
    folder = DevFolder(tmp_path)
    folder.manifest.write_text("left by a crash")
    with folder.claimed():
        assert not folder.manifest.exists()
        folder.publish_manifest({"url": "current"})
        with pytest.raises(StackError, match="Another `paylatch dev`"):
            identity(tmp_path)
        assert "current" in folder.manifest.read_text()
    assert not folder.manifest.exists()
