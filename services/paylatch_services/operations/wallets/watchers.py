"""Which accounts have which wallet. A gateway has no key, so it hears that from the settlers."""

import asyncio
from collections import defaultdict
from typing import Final, NamedTuple

from paylatch_schemas import commands
from paylatch_schemas.commands import Caller
from paylatch_schemas.operator_acts import RECONCILER
from paylatch_schemas.settling import Wallet
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.rails.health import rail_statuses
from paylatch_streams.core.account import Account
from paylatch_streams.core.wallets.state import WalletWatch
from paylatch_streams.core.wallets.watches import needs_watching, restore_seq_of, watch_of

_RECONCILER: Final = Principal("operator", Caller("operator", RECONCILER))


class Watcher(NamedTuple):
    """One account's funding source, and the wallet that it stands for."""

    account: str
    watch: WalletWatch
    restore_seq: int


async def tell_ledger(backend: Backend, account: str, command: commands.AccountCommand) -> None:
    await backend.command(_RECONCILER.within(account), command)


async def watch_new_wallets(backend: Backend, rail: str) -> None:
    offered = await _offered(backend, rail)

    def unwatched(account: Account) -> list[commands.WatchWallet]:
        return [
            commands.WatchWallet(funding.id, wallet)
            for funding in (() if account.setup.state == "closed" else account.setup.funding)
            for wallet in offered
            if (funding.rail, funding.source) == (rail, wallet.name)
            and needs_watching(account, watch_of(account, funding.id, wallet))
        ]

    for account in list(backend.history.archive.accounts()):
        for command in backend.history.peek(account, unwatched):
            await tell_ledger(backend, account, command)
            await backend.history.settle(account)
        await asyncio.sleep(0)


async def _offered(backend: Backend, rail: str) -> set[Wallet]:
    """Every settler serves every shard, so one shard has heard from them all."""
    return set((await rail_statuses(backend, 0)).of(rail).wallets)


async def watchers_by_wallet(backend: Backend, chain_id: int) -> list[list[Watcher]]:
    """All who share a wallet, by any rail. One who has left it still owns the purchases made."""

    def watchers_in(account: Account) -> list[Watcher]:
        watches = (watch for each in account.wallet_watches.values() for watch in each)
        return [
            Watcher(account.id, watch, restore_seq_of(account))
            for watch in watches
            if watch.wallet.chain_id == chain_id
        ]

    groups: defaultdict[tuple[str, str], list[Watcher]] = defaultdict(list)
    for account in list(backend.history.archive.accounts()):
        for watcher in backend.history.peek(account, watchers_in):
            groups[watcher.watch.wallet.asset, watcher.watch.wallet.address].append(watcher)
        await asyncio.sleep(0)
    return list(groups.values())
