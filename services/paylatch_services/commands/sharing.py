"""The supervisor's side of the process that several roles share."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from paylatch_infra.progress import say
from paylatch_infra.supervisor import Program

ENVIRONMENTS: Final = "PAYLATCH_DEV_ROLES"
RESTARTING: Final = "starting this role again"


def shared_program(environments: Mapping[str, Mapping[str, str]], logs: Path) -> Program:
    """Runs each role with its own variables. They start in the order given."""
    names, (first, *others) = tuple(environments), environments.values()
    common = {k: v for k, v in first.items() if all(env.get(k) == v for env in others)}
    own = {
        role: {k: v for k, v in env.items() if k not in common}
        for role, env in environments.items()
    }

    def logs_for(line: bytes) -> Sequence[str]:
        with suppress(ValueError, LookupError, TypeError):
            fields = json.loads(line)
            if (role := fields["role"]) in names:
                if fields["event"] == RESTARTING:
                    say(f"{role} ended; restarting it. Its log is {logs / role}.log")
                return [role]
        return names  # What the process itself says concerns them all.

    return Program(
        ", ".join(names),
        [sys.executable, "-P", "-m", "paylatch_services.commands.shared_roles"],
        {**common, ENVIRONMENTS: json.dumps(own)},
        parts=names,
        logs_for=logs_for,
    )
