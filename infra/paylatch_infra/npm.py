"""Takes files out of an npm package that is pinned by its hash. None of its scripts is run."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from paylatch_infra.errors import StackError
from paylatch_infra.programs import from_conda_forge
from paylatch_infra.progress import step
from paylatch_infra.tools import run_tool


def unpack_from_npm(package: str, sha256: str, files: Mapping[str, Path]) -> None:
    """Copy each of `files`, named by its path in `package` (NAME@VERSION), to its place."""
    env = _env_with_npm()
    with step(f"Fetching {package} (first run only)"), TemporaryDirectory() as scratch:
        # npm is asked, and no address, so that the user's own registry and proxy apply.
        pack = ["npm", "pack", "--ignore-scripts", "--pack-destination", scratch, package]
        run_tool(f"fetch {package} with npm", pack, env)
        (archive,) = Path(scratch).glob("*.tgz")
        found = hashlib.sha256(archive.read_bytes()).hexdigest()
        if found != sha256:
            raise StackError(
                f"{package} has the SHA-256 {found}, but Paylatch expects {sha256}. "
                "It was not unpacked. Check which registry npm uses."
            )
        with tarfile.open(archive) as tar:
            for name, target in files.items():
                member = tar.getmember(f"package/{name}")
                if source := tar.extractfile(member):
                    target.write_bytes(source.read())
                    target.chmod(member.mode & 0o755)


def _env_with_npm() -> Mapping[str, str]:
    if shutil.which("npm"):
        return os.environ
    folder = from_conda_forge("nodejs", "22") / "bin"
    return {**os.environ, "PATH": os.pathsep.join([str(folder), *os.get_exec_path()])}
