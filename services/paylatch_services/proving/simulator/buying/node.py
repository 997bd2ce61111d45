"""The simulated chain, as the real rail reads one. No call here ever waits."""

from collections.abc import Iterable, Iterator

from paylatch_services.proving.simulator.buying.chain import BLOCK_S, Chain, Use
from paylatch_services.rails.x402.node import Block, Log, Node, Topics
from paylatch_services.rails.x402.token import (
    AUTHORIZATION_CANCELED,
    AUTHORIZATION_USED,
    TRANSFER,
    address_in,
    word,
)


class SimulatedNode(Node):
    def __init__(self, chain: Chain) -> None:
        super().__init__(url="", chain_id=0, timeout_s=0)
        self._chain = chain

    async def finalized(self) -> Block:
        return await self.block(self._chain.final_block)

    async def block(self, number: int) -> Block:
        return Block(number, hex(number), number * BLOCK_S)

    async def is_used(self, asset: str, payer: str, nonce: str, *, at: Block | None) -> bool:
        use = self._chain.use_of(payer, nonce)
        return use is not None and (at is None or use.block <= at.number)

    async def logs_between(self, asset: str, topics: Topics, first: int, last: int) -> list[Log]:
        _, (payer,), (nonce,) = topics  # The rail searches a range only for the use of one nonce.
        use = self._chain.use_of(address_in(payer), nonce)
        return _matching([use] if use and first <= use.block <= last else [], topics)

    async def logs_in(self, asset: str, topics: Topics, block_hash: str) -> list[Log]:
        return _matching(self._chain.uses_in(int(block_hash, 16)), topics)


def _matching(uses: Iterable[Use], topics: Topics) -> list[Log]:
    return [
        log
        for use in uses
        for log in _logs_of(use)
        if all(topic in asked for topic, asked in zip(log.topics, topics, strict=False))
    ]


def _logs_of(use: Use) -> Iterator[Log]:
    signature, payer = use.signature, word(use.signature.payer)
    event = AUTHORIZATION_USED if use.is_transfer else AUTHORIZATION_CANCELED
    block, place = (use.block, hex(use.block)), use.place
    yield Log(*block, place, use.transaction, (event, payer, signature.nonce), "0x")
    if use.is_transfer:
        topics = (TRANSFER, payer, word(signature.order.destination or ""))
        amount = word(hex(signature.order.amount_minor))
        yield Log(*block, place + 1, use.transaction, topics, amount)
