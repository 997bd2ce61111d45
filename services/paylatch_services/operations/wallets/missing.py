"""Finds purchases that are settled in the journal, and that the chain does not show."""

from typing import Final, NamedTuple

from paylatch_schemas import commands
from paylatch_schemas.books import WalletTransfer
from paylatch_schemas.purchases import nonce_of_key
from paylatch_services.operations.backend import Backend
from paylatch_services.operations.wallets.booking import book
from paylatch_services.operations.wallets.watchers import Watcher, tell_ledger
from paylatch_services.rails.chain import Chain
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.wallet_transfers import purchase_paid_by
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.tables import prefix_of
from paylatch_streams.core.wallets.watches import deadline_of, wallet_at_restore

_MOST_AT_ONCE: Final = 1000  # The oldest come first, and the next round takes the rest.


class _Unlisted(NamedTuple):
    intent_id: str
    nonce: str
    deadline_s: int


async def flag_missing(backend: Backend, chain: Chain, watcher: Watcher, through_s: int) -> bool:
    """Whether it flagged any. A node can drop a log, so each is first asked for by its nonce."""
    history, has_flagged = backend.history, False
    for purchase in await history.read(
        watcher.account, lambda account: _unlisted(backend, account, watcher, through_s)
    ):
        found = await chain.transfer_under(
            watcher.watch.wallet, purchase.nonce, purchase.deadline_s
        )
        if found is not None and _is_a_purchase(backend, watcher, found):
            await book(backend, watcher, found)
        else:
            await tell_ledger(backend, watcher.account, commands.FlagMissing(purchase.intent_id))
            has_flagged = True
    return has_flagged


def _is_a_purchase(backend: Backend, watcher: Watcher, transfer: WalletTransfer) -> bool:
    return backend.history.peek(
        watcher.account,
        lambda account: purchase_paid_by(account, watcher.watch, transfer) is not None,
    )


def unlisted_purchases(backend: Backend, account: Account, funding: str) -> list[Payment]:
    table = account.unreconciled
    keys = backend.history.archive.keys(
        table.name, account.id, "", _MOST_AT_ONCE, prefix_of(funding)
    )
    payments = (account.payments[table[key]] for key in keys)
    return [payment for payment in payments if payment.terms.purchase is not None]


def _unlisted(
    backend: Backend, account: Account, watcher: Watcher, through_s: int
) -> list[_Unlisted]:
    watch, due = watcher.watch, []
    for payment in unlisted_purchases(backend, account, watch.funding):
        order, deadline_s = payment.order, deadline_of(account, payment)
        signer = (order and order.wallet) or wallet_at_restore(account, watch.funding)
        is_due = watch.is_of(signer or watch.wallet) and deadline_s <= through_s
        if is_due and not payment.found_missing:
            sellers_nonce = order.checkout.nonce if order and order.checkout else None
            nonce = sellers_nonce or nonce_of_key(payment.paid_key or "")
            due.append(_Unlisted(payment.intent_id, nonce, deadline_s))
    return due
