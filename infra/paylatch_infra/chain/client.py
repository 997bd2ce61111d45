"""What can be asked of the local chain, and done to it. Amounts are millionths of a USDC."""

import os
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

from eth_account import Account
from eth_utils.address import to_checksum_address
from eth_utils.crypto import keccak

from paylatch_common.closeable import Closeable
from paylatch_infra.chain.downloads import bytecode_of
from paylatch_infra.chain.rpc import Rpc, RpcError, calldata
from paylatch_infra.chain.wallet import Wallet

DECIMALS: Final = 6
USDC: Final[int] = 10**DECIMALS

# anvil's first account, for which the node itself signs. It owns the token and mints it.
_ADMIN: Final = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"
_TRANSFER: Final = "0x" + keccak(text="Transfer(address,address,uint256)").hex()
_AUTHORIZATION_USED: Final = "0x" + keccak(text="AuthorizationUsed(address,bytes32)").hex()


@dataclass(frozen=True)
class Transfer:
    sender: str
    to: str
    amount: int
    nonce: str | None  # Of the authorization that it spent. A plain transfer has none.
    transaction: str
    log_index: int
    block: int


class LocalChain(Closeable):
    """A client of a running local node. Any process can make one from the node's URL.

    A method that sends a transaction returns its hash once it is mined, and raises `RpcError`
    if the token refuses it. `rpc(method, *params)` makes any other call.
    """

    # A contract's address follows from who deployed it, and after how many transactions.
    asset: Final = "0xe7f1725E7734CE288F8367e1Bb143E90bb3F0512"
    asset_name: Final = "USDC"
    asset_version: Final = "2"

    def __init__(self, rpc_url: str) -> None:
        self.rpc_url = rpc_url
        self.rpc = Rpc(rpc_url)
        self._one_sender = threading.Lock()  # Two at once would take one transaction nonce.
        self._ahead_s = 0

    def close(self) -> None:
        self.rpc.close()

    @cached_property
    def chain_id(self) -> int:
        return int(self.rpc("eth_chainId"), 16)

    @property
    def network(self) -> str:
        """The chain's name in x402 version 2."""
        return f"eip155:{self.chain_id}"

    def rail_settings(self, wallets: Mapping[str, str | Wallet]) -> dict[str, Any]:
        """A section of the rails file. A wallet is a `Wallet`, a key, `env:NAME` or `file:PATH`."""
        return {
            "kind": "x402",
            "rpc_url": self.rpc_url,
            "chain_id": self.chain_id,
            "asset": self.asset,
            "asset_name": self.asset_name,
            "asset_version": self.asset_version,
            "currency": "USDC",
            "wallets": {
                name: each.key if isinstance(each, Wallet) else each
                for name, each in wallets.items()
            },
        }

    # Money

    def deploy_token(self) -> None:
        """Deploy USDC on a new chain. There is no proxy, since it is never upgraded."""
        library = self._transact({"data": bytecode_of("SignatureChecker")})["contractAddress"]
        linked = re.sub(r"__\$\w{34}\$__", library[2:], bytecode_of("FiatTokenV2_2"))
        self._transact({"data": linked})
        self._send(
            "initialize(string,string,string,uint8,address,address,address,address)",
            *(self.asset_name, "USDC", "USD", DECIMALS, *[_ADMIN] * 4),
        )
        self._send("initializeV2(string)", self.asset_name)
        self._send("initializeV2_1(address)", _ADMIN)
        self._send("initializeV2_2(address[],string)", [], "USDC")
        self._send("configureMinter(address,uint256)", _ADMIN, 2**255)

    def new_wallet(self, balance: int = 100 * USDC) -> Wallet:
        """A wallet that holds USDC and no gas, as a buyer's does."""
        wallet = Wallet.create()
        if balance:
            self.mint(wallet.address, balance)
        return wallet

    def mint(self, address: str, amount: int) -> str:
        return self._send("mint(address,uint256)", address, amount)

    def give_gas(self, address: str) -> None:
        """Enough for a million transactions."""
        self._transact({"to": address, "value": hex(10**21)})

    def balance_of(self, address: str, block: str = "latest") -> int:
        return self._read(calldata("balanceOf(address)", address), block)

    def transfers(self, sender: str) -> list[Transfer]:
        """Every transfer out of an address, oldest first, final or not, from the token's logs."""
        topics = [[_TRANSFER, _AUTHORIZATION_USED], "0x" + sender[2:].lower().rjust(64, "0")]
        logs = self.rpc(
            "eth_getLogs", {"address": self.asset, "fromBlock": "0x0", "topics": topics}
        )
        found: list[Transfer] = []
        nonce = None
        for log in logs:
            kind, _, subject = log["topics"]
            if kind == _AUTHORIZATION_USED:  # The token logs this just before its transfer.
                nonce = subject
                continue
            found.append(
                Transfer(
                    sender=to_checksum_address(sender),
                    to=to_checksum_address(subject[-40:]),
                    amount=int(log["data"], 16),
                    nonce=nonce,
                    transaction=log["transactionHash"],
                    log_index=int(log["logIndex"], 16),
                    block=int(log["blockNumber"], 16),
                )
            )
            nonce = None
        return found

    def transfer(self, wallet: Wallet, to: str, amount: int) -> str:
        """A plain transfer, as anyone who has the key can make. The gas is given."""
        self.give_gas(wallet.address)
        call = {"to": self.asset, "data": calldata("transfer(address,uint256)", to, amount)}
        with self._one_sender:
            costs = {
                "gas": 2 * int(self.rpc("eth_estimateGas", {**call, "from": wallet.address}), 16),
                "gasPrice": 2 * int(self.rpc("eth_gasPrice"), 16),
                "nonce": int(self.rpc("eth_getTransactionCount", wallet.address, "pending"), 16),
            }
            signed = Account.sign_transaction(
                {**call, **costs, "chainId": self.chain_id}, wallet.key
            )
            sent = self.rpc("eth_sendRawTransaction", signed.raw_transaction.to_0x_hex())
            return str(self._receipt(sent)["transactionHash"])

    # Authorizations (EIP-3009)

    def authorize(
        self, wallet: Wallet, to: str, amount: int, *, life_s: int = 60, nonce: str | None = None
    ) -> tuple[dict[str, str], str]:
        """Sign a transfer without sending it. Returns the two arguments of `spend`."""
        fields = {
            "from": ("address", wallet.address),
            "to": ("address", to),
            "value": ("uint256", amount),
            "validAfter": ("uint256", 0),
            "validBefore": ("uint256", self._now() + life_s),
            "nonce": ("bytes32", nonce or "0x" + os.urandom(32).hex()),
        }
        signature = self._sign(wallet, "TransferWithAuthorization", fields)
        return {name: str(value) for name, (_, value) in fields.items()}, "0x" + signature.hex()

    def spend(self, authorization: Mapping[str, Any], signature: str) -> str:
        """Submit a signed authorization from a stranger's account, as its holder can at any time.

        It has the wire's names: `from`, `to`, `value`, `validAfter`, `validBefore` and `nonce`.
        """
        return self._send(
            "transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,bytes)",
            authorization["from"],
            authorization["to"],
            *(int(authorization[name]) for name in ("value", "validAfter", "validBefore")),
            _bytes(authorization["nonce"]),
            _bytes(signature),
        )

    def cancel(self, wallet: Wallet, nonce: str) -> str:
        """Use up a nonce without paying, by `cancelAuthorization`."""
        fields = {"authorizer": ("address", wallet.address), "nonce": ("bytes32", nonce)}
        signature = self._sign(wallet, "CancelAuthorization", fields)
        function = "cancelAuthorization(address,bytes32,bytes)"
        return self._send(function, wallet.address, _bytes(nonce), signature)

    def is_used(self, address: str, nonce: str, block: str = "latest") -> bool:
        """Whether a nonce was spent or cancelled."""
        call = calldata("authorizationState(address,bytes32)", address, _bytes(nonce))
        return bool(self._read(call, block))

    # Blocks and time

    def block_number(self, block: str = "latest") -> int:
        return int(self.rpc("eth_getBlockByNumber", block, False)["number"], 16)

    def block_time(self, block: str = "latest") -> int:
        return int(self.rpc("eth_getBlockByNumber", block, False)["timestamp"], 16)

    def mine(self, blocks: int = 1) -> None:
        self.rpc("anvil_mine", blocks)

    def finalize(self) -> None:
        """Make final all that has happened, and a block with the present time."""
        self.mine()
        present = self.block_number()
        while (behind := present - self.block_number("finalized")) > 0:
            self.mine(behind)

    def reorg(self, depth: int) -> None:
        """Replace the last `depth` blocks with empty ones. It does not spare final blocks."""
        self.rpc("anvil_reorg", depth, [])
        self.set_clock()  # anvil has turned its clock back to the last block that it kept.

    def undo(self, transaction: str) -> None:
        """Reorganize away the block of a transaction, and all later ones. It must not be final."""
        block = int(self._receipt(transaction)["blockNumber"], 16)
        if block <= self.block_number("finalized"):
            raise RpcError(f"{transaction} is final, so no honest chain would undo it.")
        self.reorg(self.block_number() - block + 1)

    def skip_time(self, seconds: int) -> None:
        """Put the chain's clock ahead for good, and mine a block.

        Buyers and sellers go by the wall clock, so what they sign afterwards may be expired
        already. Do this only to a chain that no other test uses.
        """
        self._ahead_s += seconds
        self.set_clock()
        self.mine()

    def set_clock(self) -> None:
        """Give the next blocks the wall clock's time, plus whatever was skipped."""
        self.rpc("evm_setTime", max(self._now(), self.block_time()))

    def _now(self) -> int:
        return int(time.time()) + self._ahead_s

    def _sign(self, wallet: Wallet, kind: str, fields: Mapping[str, tuple[str, object]]) -> bytes:
        domain = {
            "name": self.asset_name,
            "version": self.asset_version,
            "chainId": self.chain_id,
            "verifyingContract": self.asset,
        }
        types = {kind: [{"name": name, "type": type_} for name, (type_, _) in fields.items()]}
        message = {name: value for name, (_, value) in fields.items()}
        return bytes(Account.sign_typed_data(wallet.key, domain, types, message).signature)

    def _read(self, data: str, block: str) -> int:
        return int(self.rpc("eth_call", {"to": self.asset, "data": data}, block), 16)

    def _send(self, function: str, *arguments: object) -> str:
        call = {"to": self.asset, "data": calldata(function, *arguments)}
        return str(self._transact(call)["transactionHash"])

    def _transact(self, call: Mapping[str, str]) -> Any:
        call = {**call, "from": _ADMIN}
        with self._one_sender:
            # The estimate fails with the token's own reason, which a receipt would not give.
            gas = int(self.rpc("eth_estimateGas", call, "pending"), 16)
            return self._receipt(self.rpc("eth_sendTransaction", {**call, "gas": hex(2 * gas)}))

    def _receipt(self, transaction: str) -> Any:
        deadline = time.monotonic() + 30
        while not (receipt := self.rpc("eth_getTransactionReceipt", transaction)):
            if time.monotonic() > deadline:
                raise RpcError(f"The transaction {transaction} is in no block.")
            time.sleep(0.002)
        if receipt["status"] != "0x1":
            raise RpcError(f"The transaction {transaction} reverted.")
        return receipt


def _bytes(hexadecimal: str) -> bytes:
    return bytes.fromhex(hexadecimal.removeprefix("0x"))
