"""A payee, together with every payee that has the same destination on the same rail."""

from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import Account
from paylatch_streams.core.payees.state import Payee, destination_key
from paylatch_streams.core.payment import Payment


def _destinations(payee: Payee | None) -> set[str]:
    return {destination_key(d.rail, d.address) for d in payee.destinations} if payee else set()


def _ever_at(account: Account, destinations: set[str]) -> list[str]:
    return sorted({payee for key in destinations for payee in account.payees_at.get(key) or ()})


def sharing_a_destination(account: Account, payee: Payee) -> list[str]:
    ours = _destinations(payee)
    others = (other for other in _ever_at(account, ours) if other != payee.id)
    return [other for other in others if ours & _destinations(account.payees[other])]


class Counterparty:
    """For a refund or a reversal, it is only what the money goes back to."""

    def __init__(self, account: Account, terms: Terms) -> None:
        self._account = account
        self._destinations = _destinations(account.payees.get(terms.payee) if terms.payee else None)
        others = (other for other in _ever_at(account, self._destinations) if other != terms.payee)
        # Where to look. One of these may have moved away, so `received` has the last word.
        self.names = [terms.counterparty, *(f"payee:{other}" for other in others)]

    def received(self, payment: Payment) -> bool:
        """Whether it was to this payee, to one that shares a destination, or to a destination."""
        if payment.terms.counterparty == self.names[0]:
            return True
        theirs = _destinations(self._account.payees.get(payment.terms.payee or ""))
        theirs.add(destination_key(payment.routed.rail, payment.routed.destination or ""))
        return not theirs.isdisjoint(self._destinations)
