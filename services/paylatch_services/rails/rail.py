"""What every kind of rail offers."""

from collections.abc import Mapping
from typing import Protocol

from paylatch_schemas.settling import Answer, Order, RailProfile


class ForgedCallback(Exception):
    """A callback's signature is missing, wrong or too old."""


class UnreadableCallback(Exception):
    """A callback is properly signed, but holds no result."""


class Rail(Protocol):
    """An adapter translates and the ledger judges. Each call is one request, never retried."""

    @property
    def profile(self) -> RailProfile: ...

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        """Asks the provider to pay. `not_run` means that this request provably had no effect."""

    async def inquire(self, key: str) -> Answer:
        """Asks what became of a key."""

    async def fence(self, key: str) -> Answer:
        """Asks the provider never to run a key, or to say that it already has."""

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> tuple[str, Answer]:
        """Returns the key and its answer, or raises ForgedCallback or UnreadableCallback."""

    async def close(self) -> None: ...
