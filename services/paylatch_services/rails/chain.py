"""What a gateway reads of a chain, to reconcile a wallet. It needs no key."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import NamedTuple

from paylatch_schemas.books import WalletTransfer
from paylatch_schemas.settling import Wallet


class NodeError(Exception):
    """The node gave no usable answer. The message is short, and quotes no secret."""


class Stretch(NamedTuple):
    """Final blocks that follow each other, and all that left one wallet in them."""

    transfers: list[WalletTransfer]
    through_s: int  # No later stretch holds an older transfer.


class Chain(ABC):
    """Only final blocks are read, so nothing that it gives is ever undone."""

    id: int
    reconcile_every_s: float

    @abstractmethod
    def outgoing(self, wallet: Wallet, from_s: int) -> AsyncIterator[Stretch]:
        """From that time, or a little earlier, up to the last final block."""

    @abstractmethod
    async def transfer_under(
        self, wallet: Wallet, nonce: str, deadline_s: int
    ) -> WalletTransfer | None:
        """What the nonce paid, or None if nothing. The chain must be final past the deadline."""
