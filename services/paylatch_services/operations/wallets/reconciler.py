"""Reads each wallet's new transfers, again and again.

Booking a transfer twice changes nothing, so every gateway does this, and none needs another. How
far a wallet has been read is journaled only now and then, and a gateway that starts goes on from
there.
"""

import asyncio
from collections.abc import Sequence
from typing import Final

import structlog

from paylatch_schemas import commands
from paylatch_schemas.settling import Wallet
from paylatch_services.operations.backend import Backend
from paylatch_services.operations.wallets.booking import book_transfers
from paylatch_services.operations.wallets.missing import flag_missing
from paylatch_services.operations.wallets.watchers import (
    Watcher,
    tell_ledger,
    watch_new_wallets,
    watchers_by_wallet,
)
from paylatch_services.rails.chain import Chain, NodeError
from paylatch_services.rails.wallet import wallet_rails
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.wallets.watches import covers_restore
from paylatch_streams.kafka.cluster import Unavailable

_JOURNALED_EVERY_S: Final = 3600
_LEAD_S: Final = 60  # A block's time can be a little earlier than the purchase that it holds.

_log: Final = structlog.get_logger()


class Reconciler:
    """For the wallets of one rail."""

    def __init__(self, backend: Backend, rail: str, chain: Chain) -> None:
        self._backend, self._rail, self._chain = backend, rail, chain
        self._life_s = backend.rails[rail].profile.lingers_ms // 1000
        self._one_round = asyncio.Lock()
        self._archive = backend.history.archive
        self._through_s: dict[tuple[str, str, Wallet, int, int], int] = {}

    async def keep_reconciling(self) -> None:
        logged_cause = None
        while True:
            await asyncio.sleep(self._chain.reconcile_every_s)
            try:
                await self.reconcile()
                cause = None
            except (NodeError, Unavailable, Refusal) as error:
                cause = str(error)
            except Exception:
                _log.exception("reconciling the wallets has failed", rail=self._rail)
                continue
            if cause not in (None, logged_cause):
                _log.warning("the wallets cannot be reconciled", rail=self._rail, cause=cause)
            logged_cause = cause

    async def reconcile(self, account: str | None = None) -> None:
        """Every wallet, or those of one account. It can be cancelled, and goes on from there."""
        async with self._one_round:
            await self._backend.catch_up_everywhere()
            if self._archive is not self._backend.history.archive:  # Entries may have been lost.
                self._archive, self._through_s = self._backend.history.archive, {}
            await watch_new_wallets(self._backend, self._rail)
            trouble: Exception | None = None
            for sharers in await watchers_by_wallet(self._backend, self._chain.id):
                watchers = [
                    each
                    for each in sharers
                    if each.watch.rail == self._rail and not each.watch.is_over
                ]
                try:
                    if any(account in (None, each.account) for each in watchers):
                        await self._reconcile_wallet(watchers, sharers)
                except (NodeError, Refusal) as error:  # It must not hold up other wallets.
                    trouble = error
            if trouble is not None:
                raise trouble

    def through_s(self, watcher: Watcher) -> int:
        """By the chain's clock. Zero if nothing has been read."""
        return max(watcher.watch.through_s, self._through_s.get(_key_of(watcher), 0))

    async def _reconcile_wallet(
        self, watchers: Sequence[Watcher], sharers: Sequence[Watcher]
    ) -> None:
        from_s = min(self.through_s(each) or each.watch.from_s - _LEAD_S for each in watchers)
        async for stretch in self._chain.outgoing(watchers[0].watch.wallet, from_s):
            await book_transfers(self._backend, sharers, stretch.transfers)
            for each in watchers:
                self._through_s[_key_of(each)] = max(self.through_s(each), stretch.through_s)
        for each in watchers:
            through_s = self.through_s(each)
            has_flagged = await flag_missing(self._backend, self._chain, each, through_s)
            if has_flagged or self._is_worth_noting(each, through_s):
                watch = each.watch
                note = commands.NoteWalletRead(
                    watch.funding, watch.wallet, through_s, each.restore_seq, self._life_s
                )
                await tell_ledger(self._backend, each.account, note)

    def _is_worth_noting(self, watcher: Watcher, through_s: int) -> bool:
        watch = watcher.watch
        is_long_ago = through_s >= max(watch.from_s, watch.through_s) + _JOURNALED_EVERY_S
        if is_long_ago or watch.ends_by(through_s):
            return True
        return self._backend.history.peek(
            watcher.account, lambda account: covers_restore(account, watch, through_s, self._life_s)
        )


def _key_of(watcher: Watcher) -> tuple[str, str, Wallet, int, int]:
    """After a restore the journal's own word counts again, since later bookings may be lost."""
    watch = watcher.watch
    return watcher.account, watch.funding, watch.wallet, watch.seq, watcher.restore_seq


class Reconcilers(dict[str, Reconciler]):
    """By rail."""

    def __init__(self, backend: Backend) -> None:
        self._rails = wallet_rails(backend.rails)
        for name, rail in self._rails.items():
            if rail.chain is not None:
                self[name] = Reconciler(backend, name, rail.chain)

    async def keep_reconciling(self) -> None:
        try:
            await asyncio.gather(*(each.keep_reconciling() for each in self.values()))
        finally:
            for rail in self._rails.values():
                await rail.close()
