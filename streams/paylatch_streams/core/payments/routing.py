"""Which way a payment would go today."""

from collections.abc import Sequence

import msgspec

from paylatch_schemas.payments import Funding, Route, Terms
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.rail_limits import obstacle_on
from paylatch_streams.core.payments.refunds import reversible


def route_for(account: Account, terms: Terms) -> Route | None:
    """The first funding source on whose rail the payee has a destination, and which can carry it.

    If no such rail can, it is the first of them, and the `rail_limit` rule says why.
    Money that goes back takes no destination from anyone: it follows the original payment.
    A purchase goes where its seller asked.
    """
    if terms.refund_of is not None:
        charge = account.charges.get(terms.refund_of)
        for funding in account.setup.funding:
            if charge is not None and funding.rail == charge.rail:
                return Route(funding.id, funding.rail, funding.source, None, charge.provider_ref)
        return None
    if terms.reverses is not None:
        original = reversible(account, terms)
        if original is None:
            return None
        paid_from = Funding(original.routed.funding, original.routed.rail, original.routed.source)
        if paid_from not in account.setup.funding:
            return None
        return msgspec.structs.replace(
            original.routed, destination=None, original_ref=original.provider_ref
        )
    if (purchase := terms.purchase) is not None:
        for funding in funding_in_order(account, terms.run):
            if funding.rail == purchase.rail:
                return Route(funding.id, funding.rail, funding.source, purchase.recipient)
        return None
    payee = account.payees.get(terms.payee) if terms.payee else None
    if payee is None:
        return None
    routes = [
        Route(funding.id, funding.rail, funding.source, destination.address)
        for funding in funding_in_order(account, terms.run)
        for destination in payee.destinations
        if destination.rail == funding.rail
    ]
    if len(routes) > 1:  # With no choice, the limits need not be checked twice.
        for route in routes:
            if obstacle_on(account, route.rail, terms) is None:
                return route
    return routes[0] if routes else None


def funding_in_order(account: Account, run_id: str | None) -> Sequence[Funding]:
    """In a run: the mandate's order, with any source that has failed in this run last."""
    granted = account.setup.funding
    run = account.runs.get(run_id) if run_id else None
    if run is None:
        return granted
    by_id = {funding.id: funding for funding in granted}
    names = account.mandates[run.mandate].terms.funding or tuple(by_id)
    return [by_id[name] for name in sorted(names, key=run.failed_funding.count) if name in by_id]
