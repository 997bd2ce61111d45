"""Finds a PaymentIntent by our key, when a restored journal has lost its ID."""

import time
from typing import Final

from paylatch_schemas.settling import Order
from paylatch_services.rails.stripe.api import Api, Refused, Trouble, read
from paylatch_services.rails.stripe.objects import KEY_FIELD, Intent, Page, Unreadable
from paylatch_services.rails.stripe.parties import read_source
from paylatch_services.rails.stripe.payments import INTENTS

_SEARCH_LAG_S: Final = 6 * 3600  # Stripe names a minute, and up to an hour in an outage.
_MOST_FOUND: Final = 100
_BY_WEIGHT: Final = ("succeeded", "pending", "no_answer", "failed", "cancelled", "not_found")


async def find_intent(api: Api, order: Order) -> Intent | None:
    """A key may have spares that were never confirmed, so the one that got furthest counts."""
    try:
        customer = read_source(order.source).customer
    except ValueError as error:
        raise Trouble(str(error)) from None
    # A list is always current but grows without end. A search is quick but lags.
    recent: dict[str, object] = {"created": {"gte": int(time.time()) - _SEARCH_LAG_S}}
    try:
        found = await _search(api, order.key)
    except Refused:  # Not every Stripe account may search.
        found, recent = [], {}
    found += [each async for each in api.each(INTENTS, Intent, customer=customer, **recent)]
    ours = [each for each in found if each.key == order.key]
    return min(ours, key=lambda each: _BY_WEIGHT.index(each.answer().result), default=None)


async def _search(api: Api, key: str) -> list[Intent]:
    query = f"metadata['{KEY_FIELD}']:'{key}'"
    page = read(await api.get(f"{INTENTS}/search", query=query, limit=_MOST_FOUND), Page[Intent])
    if page.has_more:
        raise Unreadable("too many PaymentIntents have this key")
    return page.data
