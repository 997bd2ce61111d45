"""What the final part of the chain proves about one signature. No HTTP answer is evidence."""

from collections import OrderedDict
from typing import Final

from paylatch_schemas.purchases import LONGEST_SIGNATURE_LIFE_S
from paylatch_schemas.settling import Answer, Order, Wallet
from paylatch_services.rails.chain import NodeError
from paylatch_services.rails.x402.blocks import FinalBlocks
from paylatch_services.rails.x402.node import Block, Log, Node
from paylatch_services.rails.x402.token import (
    AUTHORIZATION_CANCELED,
    AUTHORIZATION_USED,
    CLOCK_SKEW_S,
    TRANSFER,
    address_in,
    word,
)

_EARLIEST_USE_S: Final = LONGEST_SIGNATURE_LIFE_S + CLOCK_SKEW_S  # Before a signature's deadline.
_WIDENINGS_AT_ONCE: Final = 20
_SEARCHES_REMEMBERED: Final = 1024


class Outcomes:
    """Each method raises NodeError if the node's answers do not add up."""

    def __init__(self, node: Node, blocks: FinalBlocks) -> None:
        self._node = node
        self._blocks = blocks
        self._widened: OrderedDict[str, int] = OrderedDict()  # By nonce, in blocks each way.

    async def of_signature(
        self, order: Order, wallet: Wallet, nonce: str, deadline_s: int
    ) -> Answer:
        head = await self._node.finalized()
        if head.time_s < deadline_s - _EARLIEST_USE_S:
            return Answer("pending")  # Every final block is older than the signature.
        if await self._node.is_used(wallet.asset, wallet.address, nonce, at=head):
            return await self._of_used(order, wallet, nonce, deadline_s, head)
        if head.time_s >= deadline_s:
            return Answer("failed", reason="signature_expired")
        return Answer("pending")

    async def of_lost_signature(
        self, order: Order, wallet: Wallet, nonce: str, latest_deadline_s: int
    ) -> Answer:
        """For a signature that entries lost in a restore may or may not have let out."""
        head = await self._node.finalized()
        if await self._node.is_used(wallet.asset, wallet.address, nonce, at=head):
            return await self._of_used(order, wallet, nonce, latest_deadline_s, head)
        if head.time_s >= latest_deadline_s:
            return Answer("not_found")
        return Answer("no_answer", reason="the chain is not yet final past the restore")

    async def _of_used(
        self, order: Order, wallet: Wallet, nonce: str, deadline_s: int, head: Block
    ) -> Answer:
        if transfer := await self.find_transfer(wallet, nonce, deadline_s, head):
            return _judge_transfer(order, transfer)
        return Answer("failed", reason="signature_cancelled")

    async def find_transfer(
        self, wallet: Wallet, nonce: str, deadline_s: int, head: Block
    ) -> Log | None:
        """What a nonce paid that is used at `head`, or None if it was cancelled."""
        use = await self._find_use(wallet, nonce, deadline_s, head)
        if use.topics[0] == AUTHORIZATION_CANCELED:
            return None
        outgoing = ((TRANSFER,), (word(wallet.address),))
        for log in await self._node.logs_in(wallet.asset, outgoing, use.block_hash):
            if is_transfer_of(use, log):
                return log
        raise NodeError("the nonce is used, but the node shows no transfer")

    async def _find_use(self, wallet: Wallet, nonce: str, deadline_s: int, head: Block) -> Log:
        """It looks where the signature could be spent, and then further and further both ways.

        A cancellation can come at any time, and a restore may have lost an earlier signature.
        """
        blocks, step = self._blocks, self._blocks.log_blocks
        topics = ((AUTHORIZATION_USED, AUTHORIZATION_CANCELED), (word(wallet.address),), (nonce,))

        async def search(first: int, last: int) -> list[Log]:
            return await blocks.logs(wallet.asset, topics, max(first, 0), min(last, head.number))

        slack = step // 4
        first = await blocks.last_before(deadline_s - _EARLIEST_USE_S, head, slack=slack) + 1
        last = await blocks.last_before(deadline_s, head, slack=slack) + slack
        found = await search(first, last)
        reach = self._widened.pop(nonce, 0)
        for _ in range(_WIDENINGS_AT_ONCE):
            if found or (first - reach <= 0 and last + reach >= head.number):
                self._widened.pop(nonce, None)  # A node that lagged gets a whole new search.
                break
            self._note_reach(nonce, reach)
            found = await search(first - reach - step, first - reach - 1)
            found += await search(last + reach + 1, last + reach + step)
            reach += step
        if len(found) != 1:
            raise NodeError(f"the nonce is used, but the node shows {len(found)} logs of that")
        return found[0]

    def _note_reach(self, nonce: str, reach: int) -> None:
        """A long search goes on from here at the next inquiry."""
        self._widened[nonce] = reach
        if len(self._widened) > _SEARCHES_REMEMBERED:
            self._widened.popitem(last=False)


def is_transfer_of(use: Log, log: Log) -> bool:
    """The token logs that it has used a nonce, and straight after that the transfer."""
    is_next = (log.transaction, log.place) == (use.transaction, use.place + 1)
    return is_next and (use.topics[0], log.topics[0]) == (AUTHORIZATION_USED, TRANSFER)


def amount_of(transfer: Log) -> int:
    if transfer.data == "0x":
        raise NodeError("the node shows a transfer with no amount")
    return int(transfer.data, 16)


def _judge_transfer(order: Order, transfer: Log) -> Answer:
    amount, recipient = amount_of(transfer), address_in(transfer.topics[2])
    if (amount, recipient) == (order.amount_minor, (order.destination or "").lower()):
        return Answer("succeeded", transfer.reference, amount, order.currency)
    # Without a reference the ledger settles nothing, and asks a person.
    return Answer(
        "succeeded",
        reason="nonce_paid_other_terms",
        message=f"{transfer.reference} paid {amount} units to {recipient}",
    )
