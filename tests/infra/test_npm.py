"""An npm package is unpacked only if it is the one that was pinned."""

import hashlib
import io
import json
import tarfile

import pytest

from paylatch_infra.errors import StackError
from paylatch_infra.npm import unpack_from_npm

pytestmark = pytest.mark.slow


@pytest.fixture
def archive(tmp_path):
    """npm takes the path of an archive wherever it takes a package's name."""
    files = {"package.json": json.dumps({"name": "tool", "version": "1.0.0"}), "bin/tool": "hello"}
    with tarfile.open(path := tmp_path / "tool.tgz", "w:gz") as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size, member.mode = len(text), 0o777
            tar.addfile(member, io.BytesIO(text.encode()))
    return path


def test_a_program_comes_out_ready_to_run(archive, tmp_path):
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()

    unpack_from_npm(str(archive), sha256, {"bin/tool": (tool := tmp_path / "tool")})

    assert (tool.read_text(), tool.stat().st_mode & 0o777) == ("hello", 0o755)


def test_a_package_with_another_hash_is_not_unpacked(archive, tmp_path):
    with pytest.raises(StackError, match="but Paylatch expects 0000"):
        unpack_from_npm(str(archive), "0" * 64, {"bin/tool": tmp_path / "tool"})

    assert not (tmp_path / "tool").exists()
