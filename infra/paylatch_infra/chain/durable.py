"""A chain that outlives its node, so that it never disagrees with a journal that does too.

anvil saves itself only on a timer or an orderly exit, so a kill would undo final transfers.
Here it mines nothing by itself. A miner saves each block that has a transaction before it mines
the next, and so before that block can be final.
"""

import gzip
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from paylatch_infra.chain.client import LocalChain
from paylatch_infra.chain.node import local_node
from paylatch_infra.chain.rpc import RpcError
from paylatch_infra.chain.throwaway import throwaway_chain
from paylatch_infra.files import write_private
from paylatch_infra.progress import say
from paylatch_infra.supervisor import Program

_FINALITY_LAG: Final = 2
_POLL_S: Final = 0.1
# Only a block shows that a signature has expired, but each one makes the saved state larger.
_IDLE_BLOCK_S: Final = 15.0
# Empty blocks that were not saved are mined again at the next start, which takes time.
_MOST_BLOCKS_UNSAVED: Final = 100


def durable_node(folder: Path, first_balances: Mapping[str, int]) -> tuple[str, Program]:
    """The URL of the chain that is kept in `folder`, and what to run. It also needs `mining`.

    If there is none yet, one is made, on which these addresses hold USDC.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if not _state_in(folder).exists():
        with throwaway_chain(manual=True, finality_lag=_FINALITY_LAG) as chain:
            for address, amount in first_balances.items():
                chain.mint(address, amount)
            _save(chain, folder)
    options = ["--no-mining", "--load-state", str(_state_in(folder))]
    return local_node(folder, finality_lag=_FINALITY_LAG, options=options)


@contextmanager
def mining(chain: LocalChain, folder: Path) -> Iterator[None]:
    """Mines from a thread. The node must be ready at first, and may restart at any time."""
    miner, stop = _Miner(chain, folder), threading.Event()

    def keep_mining() -> None:
        complaint = None
        while not stop.wait(_POLL_S):
            try:
                miner.mine_what_is_due()
            except RpcError:
                continue  # The supervisor reports a node that has died, and restarts it.
            except OSError as error:
                if str(error) != complaint:
                    say(f"The chain stands still, since it cannot be saved: {error}")
                complaint = str(error)

    miner.mine_what_is_due()
    thread = threading.Thread(target=keep_mining, name="miner", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class _Miner:
    def __init__(self, chain: LocalChain, folder: Path) -> None:
        self._chain, self._folder = chain, folder
        self._height_file = folder / "height"
        noted = self._height_file.exists()
        self._height = int(self._height_file.read_text()) if noted else chain.block_number()
        self._saved_through = chain.block_number()  # Every transaction up to this block is saved.
        self._saved_at = self._saved_through
        self._idle_block_at = 0.0
        # A node that has just started can be asked about no state but its latest block's.
        self._blocks_owed = _FINALITY_LAG

    def mine_what_is_due(self) -> None:
        while True:
            self._catch_up()
            is_waited_for = self._chain.rpc("txpool_status")["pending"] != "0x0"
            if not (is_waited_for or self._blocks_owed or time.monotonic() > self._idle_block_at):
                return
            self._note(self._height + 1)
            self._chain.mine()
            self._blocks_owed = max(0, self._blocks_owed - 1)
            self._idle_block_at = time.monotonic() + _IDLE_BLOCK_S

    def _catch_up(self) -> None:
        """Make the node and the folder agree."""
        height = self._chain.block_number()
        if height < self._height:
            # A restart lost the last empty blocks. Readers go on from the height that they saw,
            # and would miss a transaction that was mined below it.
            self._chain.rpc("anvil_dropAllTransactions")
            self._saved_through = min(self._saved_through, height)
            self._blocks_owed = _FINALITY_LAG
            self._chain.mine(self._height - height)
        elif height > self._height:  # Someone has mined by hand.
            self._note(height)
        if any(map(self._has_transactions, range(self._height, self._saved_through, -1))):
            self._save()
            self._blocks_owed = _FINALITY_LAG
        elif self._height - self._saved_at >= _MOST_BLOCKS_UNSAVED:
            self._save()
        self._saved_through = self._height

    def _save(self) -> None:
        _save(self._chain, self._folder)
        self._saved_at = self._height

    def _has_transactions(self, block: int) -> bool:
        return bool(self._chain.rpc("eth_getBlockTransactionCountByNumber", hex(block)) != "0x0")

    def _note(self, height: int) -> None:
        write_private(self._height_file, f"{height}\n")
        self._height = height


def _state_in(folder: Path) -> Path:
    return folder / "state.json"


def _save(chain: LocalChain, folder: Path) -> None:
    packed = bytes.fromhex(chain.rpc("anvil_dumpState").removeprefix("0x"))
    write_private(_state_in(folder), gzip.decompress(packed).decode())
