"""A private PostgreSQL on loopback that is as durable as our broker."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

from paylatch_infra.errors import StackError, log_tail
from paylatch_infra.ports import LOOPBACK, free_port
from paylatch_infra.programs import from_conda_forge

_SETTINGS: Final = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": "1GB",
    "max_wal_size": "4GB",
    "timezone": "UTC",
    "jit": "off",
    "random_page_cost": "1.1",
}


def _programs() -> Path:
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return debian[-1].parent if debian else from_conda_forge("postgresql", "17") / "bin"


@contextmanager
def postgres_server() -> Iterator[str]:
    """Its connection string. Under root it runs as `nobody`."""
    programs, port = _programs(), free_port()
    with TemporaryDirectory(prefix="paylatch-peer-") as folder:
        data, log = Path(folder, "data"), Path(folder, "log")
        with log.open("wb") as output:
            how: dict[str, Any] = {"cwd": folder, "stdout": output, "stderr": output}
            if os.geteuid() == 0:
                shutil.chown(folder, "nobody")
                how |= {"user": "nobody", "group": 65534, "extra_groups": []}
            options = ["--no-sync", "--auth=trust", "--username=peer", "--locale=C", "-EUTF8"]
            if subprocess.call([programs / "initdb", *options, data], **how):
                raise StackError(f"Could not prepare PostgreSQL. {log_tail(log)}")
            settings = [f"--{name}={value}" for name, value in {**_SETTINGS, "port": port}.items()]
            server = subprocess.Popen([programs / "postgres", "-D", data, *settings], **how)
        try:
            probe = [str(programs / "pg_isready"), "-q", "-h", LOOPBACK, "-p", str(port)]
            while subprocess.call([*probe, "-U", "peer", "-d", "postgres"]):
                if server.poll() is not None:
                    raise StackError(f"PostgreSQL did not start. {log_tail(log)}")
                time.sleep(0.1)
            yield f"host={LOOPBACK} port={port} user=peer dbname=postgres"
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()
