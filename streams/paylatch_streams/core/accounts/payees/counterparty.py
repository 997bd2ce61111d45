"""A payee, together with every payee that has the same destination on the same rail."""

from collections.abc import Iterable

from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import Payee, destination_key
from paylatch_streams.core.payments.state import Payment


def _destinations(payee: Payee | None) -> tuple[str, ...]:
    return payee.destination_keys if payee else ()


def _ever_at(account: Account, destinations: tuple[str, ...]) -> Iterable[str]:
    payees: list[str] = []
    for key in destinations:
        payees += account.payees_at[key]
    return dict.fromkeys(payees)


def sharing_a_destination(account: Account, payee: Payee) -> list[str]:
    ours = _destinations(payee)
    others = (other for other in _ever_at(account, ours) if other != payee.id)
    return [other for other in others if set(ours) & set(_destinations(account.payees[other]))]


class Counterparty:
    """For a refund or a reversal, it is only what the money goes back to."""

    def __init__(self, account: Account, terms: Terms) -> None:
        self._account = account
        self._destinations = _destinations(account.payees.get(terms.payee) if terms.payee else None)
        # Where to look. One of these may have moved away, so `received` has the last word.
        self.names = [terms.counterparty]
        for other in _ever_at(account, self._destinations):
            if other != terms.payee:
                self.names.append(f"payee:{other}")

    def received(self, payment: Payment) -> bool:
        """Whether it was to this payee, to one that shares a destination, or to a destination."""
        if payment.terms.counterparty == self.names[0]:
            return True
        theirs = set(_destinations(self._account.payees.get(payment.terms.payee or "")))
        theirs.add(destination_key(payment.routed.rail, payment.routed.destination or ""))
        return not theirs.isdisjoint(self._destinations)
