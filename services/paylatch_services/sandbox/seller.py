"""The sample seller, as the process that starts it sees it.

It is built from the official `x402` and `pympp` packages, and settles on the local chain through
the official facilitator. Every route takes GET or POST and any query, and answers with JSON that
repeats the request and has a `serial`, which is new for each answer.

| Path | USDC | Protocol |
|---|---|---|
| `/` and `/free` | | `/` lists the routes |
| `/weather` | 0.01 | x402, version 2 |
| `/report` | 5.00 | x402, version 2 |
| `/v1/weather` | 0.01 | x402, version 1 |
| `/mpp/weather` | 0.01 | MPP's `evm/charge`, and x402 with the extension `mppx` |
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from paylatch_infra.chain import Wallet
from paylatch_infra.ports import LOOPBACK, answers_ok, free_port
from paylatch_infra.supervisor import Program, Supervisor

# In millionths of a USDC.
PRICES: Final = {
    "/weather": 10_000,
    "/report": 5_000_000,
    "/v1/weather": 10_000,
    "/mpp/weather": 10_000,
}


@dataclass(frozen=True)
class Seller:
    url: str  # Its origin, with no slash at the end.
    pay_to: str
    facilitator_url: str  # Has /supported, /verify and /settle. Other sellers may use it too.


def local_seller(rpc_url: str, pay_to: str, port: int) -> tuple[Seller, Program]:
    """Where the seller will be, and what to run once the chain is ready."""
    facilitator_port = free_port()
    argv = [
        *(sys.executable, "-m", "paylatch_services.sandbox.seller_server"),
        *(rpc_url, pay_to, str(port), str(facilitator_port)),
    ]
    env = {name: value for name, value in os.environ.items() if not _is_withheld(name)}
    return (
        Seller(f"http://{LOOPBACK}:{port}", pay_to, f"http://{LOOPBACK}:{facilitator_port}"),
        Program("seller", argv, env, is_ready=lambda: answers_ok(port, "/")),
    )


@contextmanager
def running_seller(rpc_url: str) -> Iterator[Seller]:
    """A ready seller on the chain at `rpc_url`, paid at a new address."""
    with TemporaryDirectory(prefix="paylatch-") as name, Supervisor(Path(name)) as supervisor:
        seller, program = local_seller(rpc_url, Wallet.create().address, free_port())
        supervisor.start(program)
        supervisor.wait_until_ready()
        yield seller


def _is_withheld(variable: str) -> bool:
    """The official packages would use a proxy even for loopback. Nor do they need our secrets."""
    return variable.upper().endswith("_PROXY") or variable.startswith("PAYLATCH_")
