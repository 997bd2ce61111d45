"""Finds Java and Redis on PATH, or installs conda-forge's builds in the cache."""

import asyncio
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from paylatch_infra.cache import cached
from paylatch_infra.errors import StackError
from paylatch_infra.progress import step

OLDEST_JAVA = 17


def find_java() -> str:
    java = shutil.which("java")
    if java and _java_release(java) >= OLDEST_JAVA:
        return java
    return fetch_java()


def fetch_java() -> str:
    """A whole JDK, with its compiler."""
    return str(from_conda_forge("openjdk", "21") / "lib" / "jvm" / "bin" / "java")


def find_redis_server() -> str:
    return shutil.which("redis-server") or str(
        from_conda_forge("redis-server", "8") / "bin" / "redis-server"
    )


def _java_release(java: str) -> int:
    """The major version, or 0 for a `java` that does not work, such as macOS's placeholder."""
    try:
        answer = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    version = re.search(r'version "(\d+)', answer.stderr)
    return int(version[1]) if version else 0


def from_conda_forge(package: str, major: str) -> Path:
    def fill(prefix: Path) -> None:
        with step(f"Fetching {package} {major} from conda-forge (first run only)"):
            try:
                asyncio.run(_install(f"{package} {major}.*", prefix))
            except Exception as error:  # rattler's errors share no narrower base.
                raise StackError(
                    f"Could not fetch {package} from conda-forge: {error}\n"
                    "Check the network, or install it yourself and put it on PATH."
                ) from error

    return cached(f"{package}-{major}", fill)


async def _install(spec: str, prefix: Path) -> None:
    # Imported here because only a first run needs it.
    from rattler import Gateway, VirtualPackage, install, solve

    with TemporaryDirectory(dir=prefix) as scratch:
        records = await solve(
            ["conda-forge"],
            [spec],
            gateway=Gateway(cache_dir=Path(scratch, "index")),
            virtual_packages=VirtualPackage.detect(),
        )
        await install(records, prefix, cache_dir=Path(scratch, "packages"), show_progress=False)
