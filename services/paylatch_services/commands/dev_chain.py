"""What `paylatch dev --chain` adds: a local chain, a wallet on it, and the sample seller."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Final

from paylatch_infra.chain import USDC, LocalChain, Wallet
from paylatch_infra.chain.durable import durable_node, mining
from paylatch_infra.progress import step
from paylatch_infra.supervisor import Supervisor
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.sandbox.seller import Seller, local_seller

FIRST_BALANCE: Final = 1_000 * USDC


@dataclass(frozen=True)
class DevChain:
    client: LocalChain
    wallet: Wallet
    seller: Seller
    rail: dict[str, Any]  # Its section of the rails file, naming a key that only the settler reads.

    @property
    def manifest(self) -> dict[str, str]:
        return {
            "chain_url": self.client.rpc_url,
            "wallet": self.wallet.address,
            "seller_url": self.seller.url,
        }

    def describe(self) -> str:
        balance = Decimal(self.client.balance_of(self.wallet.address)) / USDC
        return (
            f"The sample seller is at {self.seller.url}. "
            f"The funding source chain=main holds {balance} USDC of play money."
        )


@contextmanager
def running_chain(
    folder: DevFolder, supervisor: Supervisor, seller_port: int | None
) -> Iterator[DevChain]:
    """The chain is ready on entering. The seller is still starting, under `supervisor`."""
    port = folder.seller_port(seller_port)
    keys = {n: folder.wallet_key_file(n, lambda: Wallet.create().key) for n in ("main", "seller")}
    wallet, sellers_wallet = (Wallet.of(file.read_text().strip()) for file in keys.values())
    url, node = durable_node(folder.chain, {wallet.address: FIRST_BALANCE})
    with step(f"Starting {node.name}"):
        supervisor.start(node)
        supervisor.wait_until_ready(node.name)
    with LocalChain(url) as client, mining(client, folder.chain):
        seller, program = local_seller(url, sellers_wallet.address, port)
        supervisor.start(program)
        rail = client.rail_settings({"main": f"file:{keys['main']}"})
        rail["inquire_after_s"] = 0.5  # Finality here takes less than that.
        yield DevChain(client, wallet, seller, rail)
