"""Which way a payment would go today."""

import msgspec

from paylatch_schemas.payments import Route, Terms
from paylatch_streams.core.account import Account
from paylatch_streams.core.refunds import reversible


def route_for(account: Account, terms: Terms) -> Route | None:
    """The first funding source on whose rail the payee has a destination.

    Money that goes back takes no destination from anyone: it follows the original payment.
    """
    if terms.refund_of is not None:
        charge = account.charges.get(terms.refund_of)
        for funding in account.setup.funding:
            if charge is not None and funding.rail == charge.rail:
                return Route(funding.id, funding.rail, funding.source, None, charge.provider_ref)
        return None
    if terms.reverses is not None:
        original = reversible(account, terms)
        if original is None or not any(
            (funding.id, funding.rail) == (original.routed.funding, original.routed.rail)
            for funding in account.setup.funding
        ):
            return None
        return msgspec.structs.replace(
            original.routed, destination=None, original_ref=original.provider_ref
        )
    payee = account.payees.get(terms.payee) if terms.payee else None
    if payee is None:
        return None
    for funding in account.setup.funding:
        for destination in payee.destinations:
            if destination.rail == funding.rail:
                return Route(funding.id, funding.rail, funding.source, destination.address)
    return None
