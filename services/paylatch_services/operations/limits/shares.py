"""What a caller may ask of this gateway, so that a noisy account cannot starve another."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Final

from paylatch_services.operations.limits.rates import Rates
from paylatch_services.operations.limits.slots import NoSlot, Slots
from paylatch_streams.core.engine.quota import Quota
from paylatch_streams.core.envelope import ON_PROPOSALS_LANE, Authority
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.settings import Settings

SLOT_TIMEOUT_S: Final = 5.0
FETCHES_PER_ACCOUNT: Final = 32
FETCHES: Final = 128  # Each may hold a whole response in memory.
EXPORTS: Final = 2  # Each is a process. An account has one at a time.

_STRANGERS_PER_ACCOUNT: Final = 256
_STRANGERS: Final = 1024
_RETRY: Final = "This request changed nothing. Retry it in a second, under the same ID."


class Limits:
    def __init__(self, settings: Settings) -> None:
        self.quota = Quota(text_bytes=settings.daily_text_bytes)
        self._rates = Rates(settings.token_rate, settings.token_burst)
        self._requests = Slots(settings.account_requests, settings.gateway_requests)
        self._waits = Slots(settings.account_waits, settings.gateway_waits)
        self._strangers = Slots(_STRANGERS_PER_ACCOUNT, _STRANGERS)
        self._fetches = Slots(FETCHES_PER_ACCOUNT, FETCHES)
        self._exports = Slots(1, EXPORTS)

    async def enter(
        self,
        account: str,
        role: Authority,
        digest: str | None,
        timeout_s: float = SLOT_TIMEOUT_S,
        *,
        is_long_poll: bool = False,
    ) -> Callable[[], None]:
        """Counts a recognised caller's request. Call the result to give its slot back."""
        if not self._rates.allows(digest or role):
            detail = f"This token or session is sending requests too fast. {_RETRY}"
            raise Refusal("too_many", "rate_limited", detail)
        # People have a share apart from programs, so an owner can still see a runaway agent.
        holder = (account, role in ON_PROPOSALS_LANE)
        slots = self._waits if is_long_poll else self._requests
        try:
            await slots.take(holder, 0 if is_long_poll else timeout_s)
        except NoSlot as shortage:
            if not shortage.is_over_share:
                raise Unavailable("it is serving too many requests") from None
            detail = f"This account has too many requests in flight. {_RETRY}"
            raise Refusal("too_many", "too_many_requests", detail) from None
        return partial(slots.release, holder)

    async def enter_fetch(self, account: str) -> Callable[[], None]:
        """A fetch can outlast its request, so it has a slot of its own."""
        try:
            await self._fetches.take(account, SLOT_TIMEOUT_S)
        except NoSlot:
            detail = f"Too many fetches are in flight. {_RETRY}"
            raise Refusal("too_many", "too_many_requests", detail) from None
        return partial(self._fetches.release, account)

    @asynccontextmanager
    async def export(self, account: str, timeout_s: float = SLOT_TIMEOUT_S) -> AsyncIterator[None]:
        try:
            await self._exports.take(account, timeout_s)
        except NoSlot:
            detail = "Another export is being written. Try again in a moment."
            raise Refusal("too_many", "too_many_requests", detail) from None
        try:
            yield
        finally:
            self._exports.release(account)

    @asynccontextmanager
    async def stranger(self, claimed_account: str | None) -> AsyncIterator[None]:
        """Bounds the work for callers not yet recognised. Never a 401: they may be genuine."""
        try:
            await self._strangers.take(claimed_account, SLOT_TIMEOUT_S)
        except NoSlot:
            raise Unavailable("it is checking too many unknown callers") from None
        try:
            yield
        finally:
            self._strangers.release(claimed_account)
