"""Which way a payment would go today."""

from paylatch_schemas.payments import Route, Terms
from paylatch_streams.core.account import Account


def route_for(account: Account, terms: Terms) -> Route | None:
    """The first funding source on whose rail the payee has a destination."""
    payee = account.payees.get(terms.payee) if terms.payee else None
    if payee is None:
        return None
    for funding in account.setup.funding:
        for destination in payee.destinations:
            if destination.rail == funding.rail:
                return Route(funding.id, funding.rail, funding.source, destination.address)
    return None
