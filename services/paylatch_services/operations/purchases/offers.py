"""Which of a seller's offers to take."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Terms
from paylatch_services.operations.purchases.request import SellerRequest, SellerResponse
from paylatch_services.rails.wallet import Demand, SellerOffer, Unpayable, WalletRail
from paylatch_streams.core.refusals import Refusal


class Wanted(NamedTuple):
    provider_key: str
    currency: str
    max_minor: int
    rails: Sequence[str]  # Of the account's funding sources, in order.
    pinned: Set[str]
    decided: Terms | None  # If the purchase has been proposed before.


def choose_offer(
    rails: Mapping[str, WalletRail], wanted: Wanted, request: SellerRequest, asked: SellerResponse
) -> tuple[str, SellerOffer]:
    """The rail and the offer. The ledger still judges it: this only prefers what it would allow."""
    demand = Demand(str(request.target), asked.headers, asked.body)
    offers: list[tuple[str, SellerOffer]] = []
    obstacles: list[str] = []
    for name in dict.fromkeys(wanted.rails):
        if name in rails and rails[name].currency == wanted.currency:
            try:
                found = rails[name].read_offers(demand, wanted.provider_key)
            except Unpayable as cause:
                obstacles.append(str(cause).rstrip("."))
                continue
            offers += ((name, each) for each in found if each.header.lower() not in request.headers)
            obstacles.append("the payment must go in a header that your request already uses")
    if not offers:
        why = "; ".join(obstacles) or f"the account has no wallet in {wanted.currency}"
        detail = f"The seller's 402 cannot be paid: {why}. This call signed nothing."
        raise Refusal("invalid", "offer_not_payable", detail)

    rail, offer = min(offers, key=lambda each: _drawbacks(wanted, *each))
    if offer.amount_minor > wanted.max_minor:
        price, most = (
            format_money(minor, wanted.currency) for minor in (offer.amount_minor, wanted.max_minor)
        )
        detail = f"The price is {price}, and max_amount is {most}. This call signed nothing."
        raise Refusal("invalid", "price_above_max", detail, "max_amount")
    return rail, offer


def _drawbacks(wanted: Wanted, rail: str, offer: SellerOffer) -> tuple[int, ...]:
    decided = wanted.decided
    is_as_decided = (
        decided is not None
        and decided.purchase is not None
        and (decided.amount_minor, decided.purchase.rail, decided.purchase.recipient)
        == (offer.amount_minor, rail, offer.recipient)
    )
    return (
        not is_as_decided,
        bool(wanted.pinned) and offer.recipient not in wanted.pinned,
        offer.amount_minor > wanted.max_minor,
        wanted.rails.index(rail),
        offer.amount_minor,
    )
