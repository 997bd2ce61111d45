"""How anvil is run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from paylatch_infra.chain.downloads import find_anvil
from paylatch_infra.ports import LOOPBACK, is_listening, remembered_port
from paylatch_infra.supervisor import Program

CHAIN_ID: Final = 31337  # By custom, the ID of a chain on a developer's machine.
NODE: Final = "chain"
# As a public node does, it keeps every log, but the state of recent blocks only. Otherwise anvil
# writes gigabytes of old states to disk.
_OLDER_STATES: Final = 64


def local_node(
    folder: Path, *, finality_lag: int, chain_id: int = CHAIN_ID, options: Sequence[str] = ()
) -> tuple[str, Program]:
    """Find or fetch anvil. Returns its URL, and what to run.

    Each transaction is mined at once, in a block of its own. The `finalized` block is
    `finality_lag` blocks behind the latest; that is two epochs, so it must be even.
    """
    folder.mkdir(parents=True, exist_ok=True)
    port = remembered_port(folder / "chain.port")
    argv = [
        str(find_anvil()),
        *("--host", LOOPBACK, "--port", str(port), "--no-cors", "--quiet"),
        *("--chain-id", str(chain_id), "--accounts", "1", "--balance", str(10**12)),
        *("--slots-in-an-epoch", str(finality_lag // 2)),
        *("--prune-history", str(finality_lag + _OLDER_STATES)),
        *("--cache-path", str(folder)),  # Or it makes a folder in the user's home.
        *options,
    ]
    # Without an environment, since ANVIL_IP_ADDR could make it listen beyond loopback.
    program = Program(NODE, argv, {}, is_ready=lambda: is_listening(port), stop_timeout_s=30)
    return f"http://{LOOPBACK}:{port}", program
