"""Which wallets an account's funding sources stand for, and how far the chain has been read.

A funding source names a wallet, and only a settler knows its address. So a wallet is watched from
the time that a gateway hears of it, or that a purchase is permitted from it.
"""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.purchases import LONGEST_SIGNATURE_LIFE_S
from paylatch_schemas.settling import Wallet
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.purchases import latest_deadline_s
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.tables import Stamp
from paylatch_streams.core.wallets.state import WalletWatch


def watches_of(account: Account, funding: str) -> list[WalletWatch]:
    """Oldest first. There are several once the operator has changed the wallet's key."""
    return account.wallet_watches.get(funding) or []


def watch_of(account: Account, funding: str, wallet: Wallet) -> WalletWatch | None:
    return next((each for each in watches_of(account, funding) if each.is_of(wallet)), None)


def find_watch(account: Account, funding: str, wallet: Wallet) -> WalletWatch:
    if (watch := watch_of(account, funding, wallet)) is None:
        raise Refusal("conflict", "wallet_not_watched", f"{funding!r} has no such wallet.")
    return watch


def wallet_at_restore(account: Account, funding: str) -> Wallet | None:
    """The one that lost entries would have paid from, whatever the rails file says by now."""
    known = [each for each in watches_of(account, funding) if each.seq < restore_seq_of(account)]
    return known[-1].wallet if known else None


def restore_seq_of(account: Account) -> int:
    return account.setup.restore.seq if account.setup.restore else 0


def is_uncovered(account: Account, funding: str) -> bool:
    return account.setup.restore is not None and funding in account.setup.restore.uncovered_from


def deadline_of(account: Account, purchase: Payment) -> int:
    """By when it was paid, if ever. A restore may have lost the entry that gave the deadline."""
    if purchase.order is not None and purchase.order.checkout is not None:
        return purchase.order.checkout.valid_before_s
    restore = account.setup.restore
    return latest_deadline_s(restore.at_ms if restore else purchase.created_at_ms)


def chain_lacks(account: Account, payment: Payment) -> bool:
    """Whether it was found missing, and the chain has been read past the last time to pay it."""
    if payment.terms.purchase is None or not (payment.found_missing and payment.awaits_line):
        return False
    watches = watches_of(account, payment.routed.funding)
    return any(each.through_s >= deadline_of(account, payment) for each in watches)


def needs_watching(account: Account, watch: WalletWatch | None) -> bool:
    """For a wallet that a settler offers. While keys are changed, two settlers offer two."""
    if watch is None or watch.is_over:
        return True
    return all(each.until_s is not None for each in watches_of(account, watch.funding))


def watch_wallet(account: Account, command: commands.WatchWallet, _: Envelope) -> list[Event]:
    watch = watch_of(account, check_funding(account, command.funding), command.wallet)
    if not needs_watching(account, watch):
        return []
    return [events.WalletWatched(command.funding, command.wallet)]


def note_wallet_read(
    account: Account, command: commands.NoteWalletRead, _: Envelope
) -> list[Event]:
    watch = find_watch(account, command.funding, command.wallet)
    if command.restore_seq != restore_seq_of(account):
        return []  # What it booked on the way may have been lost since.
    noted: list[Event] = []
    if command.through_s > watch.through_s:
        noted.append(events.WalletRead(command.funding, command.wallet, command.through_s))
    if covers_restore(account, watch, command.through_s, command.signature_life_s):
        noted.append(events.StatementCovered(command.funding, None))
    return noted


def covers_restore(account: Account, watch: WalletWatch, through_s: int, life_s: int) -> bool:
    """Whether reading so far finds the last transfer that lost entries can have signed."""
    restore = account.setup.restore
    if restore is None or not is_uncovered(account, watch.funding):
        return False
    needed_s = latest_deadline_s(restore.at_ms) - LONGEST_SIGNATURE_LIFE_S + life_s
    return through_s > needed_s and all(
        other.is_of(watch.wallet) or other.is_over or other.through_s > needed_s
        for other in watches_of(account, watch.funding)
        if other.wallet.chain_id == watch.wallet.chain_id  # The rail can read no other.
    )


def note_wallet(account: Account, funding: str, wallet: Wallet, stamp: Stamp) -> None:
    """It is the funding source's wallet now, in place of any earlier one."""
    known = watches_of(account, funding)
    rail = next((each.rail for each in account.setup.funding if each.id == funding), None)
    if rail is None or (known and known[-1].is_of(wallet) and known[-1].until_s is None):
        return
    watch = watch_of(account, funding, wallet)
    if watch is None or watch.is_over:
        from_s = _held_since_s(account, funding, stamp)
        watch = WalletWatch(funding, rail, wallet, stamp.seq, from_s)
    others = [each for each in known if not each.is_of(wallet)]
    for other in others:
        other.until_s = other.until_s or stamp.at_ms // 1000
    watch.rail, watch.until_s = rail, None
    account.wallet_watches.put(funding, [*others, watch])


def _held_since_s(account: Account, funding: str, stamp: Stamp) -> int:
    granted_s = account.setup.funded_at_ms.get(funding, stamp.at_ms) // 1000
    known = watches_of(account, funding)
    if not known or known[-1].until_s is not None:  # It is the first since the grant.
        return granted_s
    if is_uncovered(account, funding):  # Lost entries may have known this wallet already.
        return max(granted_s, known[-1].from_s, known[-1].through_s)
    return stamp.at_ms // 1000


def _watched(account: Account, event: events.WalletWatched, stamp: Stamp) -> None:
    note_wallet(account, event.funding, event.wallet, stamp)


def _read(account: Account, event: events.WalletRead, _: Stamp) -> None:
    for watch in account.wallet_watches.edit(event.funding):
        if watch.is_of(event.wallet):
            watch.through_s = event.through_s


COMMANDS: Final = (
    Command(commands.WatchWallet, watch_wallet, roles={"operator"},
            emits=(events.WalletWatched,), when_late=APPLY, is_stop=False),
    Command(commands.NoteWalletRead, note_wallet_read, roles={"operator"},
            emits=(events.WalletRead, events.StatementCovered), when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.WalletWatched, _watched, rechecks=Rechecks.NOTHING),
    OnEvent(events.WalletRead, _read, rechecks=Rechecks.NOTHING),
)
