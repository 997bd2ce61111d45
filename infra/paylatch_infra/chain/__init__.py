"""A real EVM node on loopback, running USDC's contract with money that is worth nothing.

    with throwaway_chain() as chain:
        wallet = chain.new_wallet(5 * USDC)
        rails = {"chain": chain.rail_settings({"main": wallet.key})}

`client.py` has everything that can be asked of the chain or done to it.
"""

from paylatch_infra.chain.client import USDC, LocalChain, Transfer
from paylatch_infra.chain.rpc import RpcError
from paylatch_infra.chain.throwaway import ThrowawayChain, throwaway_chain
from paylatch_infra.chain.wallet import Wallet

__all__ = [
    "USDC",
    "LocalChain",
    "RpcError",
    "ThrowawayChain",
    "Transfer",
    "Wallet",
    "throwaway_chain",
]
