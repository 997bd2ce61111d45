"""Gives each of a wallet's transfers to the account that it concerns."""

import asyncio
from collections.abc import Sequence
from typing import Final

from paylatch_schemas import commands
from paylatch_schemas.books import WalletTransfer
from paylatch_services.operations.backend import Backend
from paylatch_services.operations.wallets.watchers import Watcher, tell_ledger
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.wallet_transfers import has_key_of, is_news, purchase_paid_by

_AT_ONCE: Final = 32


async def book_transfers(
    backend: Backend, watchers: Sequence[Watcher], transfers: Sequence[WalletTransfer]
) -> None:
    if not transfers:
        return
    # A purchase is journaled before it is signed, so this finds each that the chain has shown.
    await backend.catch_up_everywhere()
    for start in range(0, len(transfers), _AT_ONCE):
        with backend.history.archive.transaction():
            accounts = [(each, backend.history.account(each.account)) for each in watchers]
            bookings = [
                (watcher, transfer)
                for transfer in transfers[start : start + _AT_ONCE]
                for watcher, account in _concerned(accounts, transfer)
                if is_news(account, watcher.watch, transfer)
            ]
        await asyncio.gather(*(book(backend, *each) for each in bookings))


async def book(backend: Backend, watcher: Watcher, transfer: WalletTransfer) -> None:
    command = commands.ReconcileTransfer(watcher.watch.funding, watcher.watch.wallet, transfer)
    await tell_ledger(backend, watcher.account, command)


def _concerned(
    accounts: list[tuple[Watcher, Account]], transfer: WalletTransfer
) -> list[tuple[Watcher, Account]]:
    """The account that bought it, or else the one whose key it bears, or else all of them."""
    buyers = [(by, each) for by, each in accounts if purchase_paid_by(each, by.watch, transfer)]
    present = [(by, each) for by, each in accounts if by.watch.spans(transfer.time_s)]
    return buyers or [(by, each) for by, each in present if has_key_of(each, transfer)] or present
