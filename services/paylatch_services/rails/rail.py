"""What every kind of rail offers. A package that adds a kind builds on these names."""

import base64
import secrets
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from typing import ClassVar, Final, Literal, NamedTuple

from paylatch_schemas.rail_limits import RailLimits
from paylatch_schemas.settling import Answer, Order, RailProfile

CALLS_AT_ONCE: Final = 32


class ForgedCallback(Exception):
    """A callback's signature is missing, wrong or too old."""


class UnreadableCallback(Exception):
    """A callback is properly signed, but holds no result."""


class Finding(NamedTuple):
    """One thing that `paylatch doctor` learns of a rail. It quotes no secret."""

    level: Literal["ok", "warning", "problem"]
    what: str
    fix: str = ""  # Empty only where all is well.


class Rail(ABC):
    """An adapter translates and the ledger judges. No request that can move money is retried."""

    profile: RailProfile
    calls_at_once: int = CALLS_AT_ONCE  # From one settler, for each shard.
    has_refunds: bool = True  # Copied from its settings. False overrules `limits`.
    callback_receipt: ClassVar[str | None] = None  # The exact answer that a provider insists on.

    @abstractmethod
    async def send(self, order: Order, not_after_ms: int) -> Answer:
        """Asks the provider to pay. `not_run` means that this request provably had no effect."""

    @abstractmethod
    async def inquire(self, order: Order) -> Answer:
        """Asks what became of an order."""

    @abstractmethod
    async def probe(self) -> Answer:
        """A harmless call. Any result but `no_answer` shows that the provider is there."""

    def load_keys(self) -> None:
        """Reads the secrets that only a settler has. Raises ValueError with the fix."""
        return

    async def examine(self) -> list[Finding]:
        """For `paylatch doctor`. It moves no money, and reports a failure in place of raising."""
        return []

    async def look_up(self, order: Order) -> Answer:
        """Inquires after a restore. `prepared_id` may be lost, and `not_found` leads to a send."""
        return await self.inquire(order)

    async def prepare(self, order: Order) -> Answer:
        """Where `profile.prepares`: has the provider name the order, without moving money."""
        return Answer("no_answer", reason="this rail prepares nothing")

    async def fence(self, order: Order) -> Answer:
        """Where `profile.can_fence`: has the provider never run it, or say that it has."""
        return Answer("no_answer", reason="this rail cannot cancel")

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> tuple[str, Answer] | None:
        """A key and its answer, or None if it is genuine but not about a payment of ours."""
        raise ForgedCallback("This rail takes no callbacks.")

    async def news(self) -> AsyncIterator[tuple[str, Answer]]:
        """What the provider has left for us to fetch. Each is journaled before the next is asked
        for, and duplicates are harmless.
        """
        return
        yield

    def limits(self) -> RailLimits:
        """What it can never carry. The ledger denies such a payment before anybody signs it."""
        return RailLimits()

    def check_source(self, source: str) -> str:
        """A funding source in the rail's own spelling. Raises ValueError with the fix."""
        return source

    def check_destination(self, address: str) -> str:
        """A payee's address in the rail's own spelling. Raises ValueError with the fix."""
        return address

    async def close(self) -> None:
        """Releases its connections."""
        return


def made_up_key() -> str:
    """For a probe, so that no real payment tests a failing rail."""
    return base64.b32encode(secrets.token_bytes(20)).decode()
