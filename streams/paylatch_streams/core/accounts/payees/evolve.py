"""Applies what happens to a payee's destinations."""

from collections.abc import Mapping
from typing import Final

from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_schemas.payments import Signature
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import DestinationChange, Payee, destination_key
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.tables import Stamp


def replaced_by(before: Payee | None, addresses: Mapping[str, str]) -> dict[str, str | None]:
    """The rails on which saving these addresses would be a change, each with what it replaces."""
    if before is None or not before.trusted:
        return {}
    replaced = {}
    for rail, address in addresses.items():
        # Going back to an address that an approver has replaced is a change too.
        old: str | None = before.last_signed.get(rail, address)
        if old == address:
            old = before.trusted.get(rail)
        if old != address:
            replaced[rail] = old
    return replaced


def _saved(account: Account, event: e.PayeeSaved, stamp: Stamp) -> None:
    addresses = {each.rail: each.address for each in event.destinations}
    before = account.payees.get(event.payee)
    trusted = before.trusted if before and before.trusted else addresses
    last_signed = before.last_signed if before else {}
    changes = {}
    for rail, old in replaced_by(before, addresses).items():
        change, new = before.changes.get(rail) if before else None, addresses[rail]
        if change is None or change.new != new:
            change = DestinationChange(rail, old, new, stamp.actor, stamp.at_ms, stamp.seq)
        changes[rail] = change
    keys = tuple(destination_key(rail, address) for rail, address in addresses.items())
    for key in keys:
        if event.payee not in (payees := account.payees_at.edit(key, list)):
            payees.append(event.payee)
    saved = (event.payee, event.name, event.category, event.destinations)
    account.payees.put(event.payee, Payee(*saved, stamp.seq, keys, trusted, last_signed, changes))


def _retired(account: Account, event: e.PayeeRetired, stamp: Stamp) -> None:
    """It keeps its destinations, so that what it was paid still counts against duplicates."""
    payee = account.payees.edit(event.payee)
    payee.retired, payee.changed_seq = True, stamp.seq


def _changes_signed(account: Account, event: e.PayeeChangeSigned, _: Stamp) -> None:
    sign_changes(account, event.payee, event.signed, set(account.payees[event.payee].changes))


def sign_changes(account: Account, payee_id: str, signed: Signature, rails: set[str]) -> None:
    payee = account.payees.edit(payee_id)
    covered = {rail: change for rail, change in payee.changes.items() if rail in rails}
    payee.changes |= {rail: replace(change, signed=signed) for rail, change in covered.items()}
    payee.last_signed |= {rail: change.new for rail, change in covered.items()}


def change_of(account: Account, payment: Payment) -> DestinationChange | None:
    """The change that the payment would be the first to follow."""
    payee = account.payees.get(payment.terms.payee) if payment.terms.payee else None
    return payee.change_on(payment.routed) if payee else None


def trust_destination(account: Account, payment: Payment) -> None:
    """A send has passed the recheck, so a person has seen any change that it follows."""
    if (change := change_of(account, payment)) is not None:
        payee = account.payees.edit(payment.terms.payee or "")
        payee.trusted[change.rail] = payee.changes.pop(change.rail).new
        payee.last_signed.pop(change.rail, None)


EVENTS: Final = (
    OnEvent(e.PayeeSaved, _saved, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(e.PayeeRetired, _retired, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(e.PayeeChangeSigned, _changes_signed, rechecks=Rechecks.NOTHING),
)
