"""Reads a wallet's transfers from the token's logs."""

from collections.abc import AsyncIterator
from itertools import pairwise
from typing import Final

from paylatch_schemas.books import WalletTransfer
from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.settling import Wallet
from paylatch_services.rails.chain import Chain, NodeError, Stretch
from paylatch_services.rails.x402.blocks import FinalBlocks
from paylatch_services.rails.x402.node import Log, Node
from paylatch_services.rails.x402.outcome import Outcomes, amount_of, is_transfer_of
from paylatch_services.rails.x402.token import (
    AUTHORIZATION_USED,
    CURRENCY,
    TRANSFER,
    address_in,
    word,
)

_BLOCKS_READ_AGAIN: Final = 16  # At most. An exact start would take more requests.


class TokenLogs(Chain):
    def __init__(
        self, chain_id: int, every_s: float, node: Node, blocks: FinalBlocks, outcomes: Outcomes
    ) -> None:
        self.id, self.reconcile_every_s = chain_id, every_s
        self._node, self._blocks, self._outcomes = node, blocks, outcomes

    async def outgoing(self, wallet: Wallet, from_s: int) -> AsyncIterator[Stretch]:
        head = await self._node.read_finalized()
        topics = ((TRANSFER, AUTHORIZATION_USED), (word(wallet.address),))
        first = await self._blocks.last_before(from_s, head, slack=_BLOCKS_READ_AGAIN) + 1
        while first <= head.number:
            last = min(head.number, first + self._blocks.log_blocks - 1)
            logs = await self._blocks.logs(wallet.asset, topics, first, last)
            nonces = {log: use.topics[2] for use, log in pairwise(logs) if is_transfer_of(use, log)}
            # Anybody can have the token log a transfer of nothing out of any wallet.
            moved = [log for log in logs if log.topics[0] == TRANSFER and amount_of(log)]
            transfers = [await self._transfer(log, nonces.get(log)) for log in moved]
            yield Stretch(transfers, head.time_s if last == head.number else await self._time(last))
            first = last + 1

    async def transfer_under(
        self, wallet: Wallet, nonce: str, deadline_s: int
    ) -> WalletTransfer | None:
        head = await self._node.read_finalized()
        if head.time_s < deadline_s:
            raise NodeError("the node's last final block has gone back in time")
        if not await self._node.is_used(wallet.asset, wallet.address, nonce, at=head):
            return None
        log = await self._outcomes.find_transfer(wallet, nonce, deadline_s, head)
        return await self._transfer(log, nonce) if log and amount_of(log) else None

    async def _transfer(self, log: Log, nonce: str | None) -> WalletTransfer:
        return WalletTransfer(
            reference=log.reference,
            recipient=address_in(log.topics[2]),
            amount_minor=min(amount_of(log), MAX_MINOR),
            currency=CURRENCY,
            time_s=log.time_s or await self._time(log.block),
            nonce=nonce,
        )

    async def _time(self, block: int) -> int:
        return (await self._blocks.numbered(block)).time_s
