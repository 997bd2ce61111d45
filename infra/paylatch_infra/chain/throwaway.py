"""A new chain for a test, a drill or a benchmark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from paylatch_infra.chain.client import LocalChain
from paylatch_infra.chain.node import CHAIN_ID, NODE, local_node
from paylatch_infra.supervisor import Supervisor


class ThrowawayChain(LocalChain):
    """A chain whose node this process runs, and so can stop."""

    def __init__(self, rpc_url: str, supervisor: Supervisor) -> None:
        super().__init__(rpc_url)
        self._supervisor = supervisor

    @contextmanager
    def down(self) -> Iterator[None]:
        """Stop the node for a while. It comes back on the same port, with every block and log.

        It does not keep the state of older blocks, so all its blocks are then made final.
        """
        self._supervisor.hold(NODE)
        try:
            yield
        finally:
            self._supervisor.release(NODE)
            self._supervisor.wait_until_ready(NODE)
            self.set_clock()
            self.finalize()


@contextmanager
def throwaway_chain(
    *, manual: bool = False, finality_lag: int | None = None, chain_id: int = CHAIN_ID
) -> Iterator[ThrowawayChain]:
    """A ready chain with USDC on it. Each transaction is mined at once, at the wall clock's time.

    By default a block also comes each second, and is final two blocks later. With `manual`, no
    other block comes unless `mine` or `finalize` is called, and finality takes 64 blocks.
    `finality_lag` sets another even number of blocks.
    """
    if finality_lag is None:
        finality_lag = 64 if manual else 2
    with TemporaryDirectory(prefix="paylatch-") as name, Supervisor(Path(name)) as supervisor:
        options = ["--state", str(Path(name, "state.json"))]
        if not manual:
            options += ["--block-time", "1", "--mixed-mining"]
        url, node = local_node(
            Path(name), finality_lag=finality_lag, chain_id=chain_id, options=options
        )
        supervisor.start(node)
        supervisor.wait_until_ready()
        with ThrowawayChain(url, supervisor) as chain:
            chain.deploy_token()
            chain.finalize()
            try:
                yield chain
            finally:
                supervisor.hold(NODE, kill=True)  # Stopped in order, it would save its state.
