"""The chain and the official sellers, and a way to keep the chain still for a reorganization."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Final

from paylatch_infra.chain import Wallet, throwaway_chain
from paylatch_services.proving.drill.buying.plan import Plan
from paylatch_services.sandbox.seller import running_seller

_FINALITY_LAG: Final = 16
_BLOCK_EVERY_S: Final = 0.2


class Market:
    """Everything that it starts is stopped by `cleanup`.

    Each transaction makes a block, so under load a payment is final within a second. To undo
    one before that, a fault has the chain `alone`, and all else that makes blocks is `sharing`.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        self.chain = cleanup.enter_context(throwaway_chain(manual=True, finality_lag=_FINALITY_LAG))
        self.seller = cleanup.enter_context(running_seller(self.chain.rpc_url))
        self._door = threading.Lock()
        self._sharers = 0
        self._one_left = threading.Condition()
        closing = threading.Event()
        miner = threading.Thread(target=self._mine_until, args=(closing,), daemon=True)
        miner.start()
        cleanup.callback(miner.join)
        cleanup.callback(closing.set)

    def new_wallets(self, plan: Plan) -> dict[str, Wallet]:
        return {account: self.chain.new_wallet(plan.balance_minor) for account in plan.accounts}

    @contextmanager
    def sharing(self) -> Iterator[None]:
        with self._door, self._one_left:
            self._sharers += 1
        try:
            yield
        finally:
            with self._one_left:
                self._sharers -= 1
                self._one_left.notify()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._one_left:
                self._one_left.wait_for(lambda: not self._sharers)
            yield

    def _mine_until(self, closing: threading.Event) -> None:
        while not closing.wait(_BLOCK_EVERY_S):
            with self.sharing():
                self.chain.mine()
