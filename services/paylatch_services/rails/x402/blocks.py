"""Finds places in the final part of a chain, and searches it in pieces that a provider allows."""

import bisect
from typing import Final

from paylatch_services.rails.x402.node import Block, Log, Node, NodeRefused, Topics

_BLOCKS_REMEMBERED: Final = 4096
_FIRST_STEP: Final = 256


class FinalBlocks:
    def __init__(self, node: Node, log_blocks: int) -> None:
        self.log_blocks = log_blocks
        self._node = node
        # In order. A final block never changes, so each search for a time shortens the next.
        self._seen: list[Block] = []

    async def last_before(self, time_s: int, head: Block, *, slack: int = 0) -> int:
        """The last block up to `head` that is older than the time, or -1 if none is.

        The answer may be up to `slack` blocks too early, which takes fewer requests.
        """
        if head.time_s < time_s:
            return head.number
        self._remember(head)
        place = bisect.bisect_left(self._seen, time_s, key=lambda block: block.time_s)
        low = self._seen[place - 1].number if place else -1
        high = min(self._seen[place].number, head.number)
        step = _FIRST_STEP
        while high - low > slack + 1:
            # It steps back from the head before it halves, since a node may lack the oldest blocks.
            block = await self.numbered(max((low + high) // 2, high - step))
            low, high = (block.number, high) if block.time_s < time_s else (low, block.number)
            step *= 4
        return low

    async def numbered(self, number: int) -> Block:
        """It must be final."""
        place = bisect.bisect_left(self._seen, number, key=lambda block: block.number)
        if place < len(self._seen) and self._seen[place].number == number:
            return self._seen[place]
        block = await self._node.block(number)
        self._remember(block)
        return block

    def _remember(self, block: Block) -> None:
        if len(self._seen) >= _BLOCKS_REMEMBERED:
            del self._seen[::2]
        place = bisect.bisect_left(self._seen, block)
        if self._seen[place : place + 1] != [block]:
            self._seen.insert(place, block)

    async def logs(self, asset: str, topics: Topics, first: int, last: int) -> list[Log]:
        """The logs of these blocks, in order. If the node refuses a piece, the pieces shrink."""
        found: list[Log] = []
        width = self.log_blocks
        while first <= last:
            end = min(last, first + width - 1)
            try:
                found += await self._node.logs_between(asset, topics, first, end)
                first = end + 1
            except NodeRefused:
                if end == first:
                    raise
                width = (end - first + 1) // 2
        return found
