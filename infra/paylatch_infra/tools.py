"""Runs a command that does one job and exits."""

import subprocess
from collections.abc import Mapping, Sequence

from paylatch_infra.errors import StackError, tail
from paylatch_infra.tether import Tether


def run_tool(purpose: str, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
    with Tether() as tether:
        process = tether.spawn(argv, env=env, output=subprocess.PIPE)
        output, _ = process.communicate()
    if process.returncode != 0:
        raise StackError(f"Could not {purpose}. The end of the output:\n{tail(output)}")
