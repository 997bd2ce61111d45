"""Every offer in a 402 that one rail can pay, in whichever protocol it is made. No I/O."""

from collections.abc import Callable
from typing import Final

from paylatch_services.rails.wallet import Demand, SellerOffer, Unpayable
from paylatch_services.rails.x402.mpp_offers import mpp_offers
from paylatch_services.rails.x402.token import Token
from paylatch_services.rails.x402.x402_offers import v1_offers, v2_offers

_MOST_REASONS: Final = 4


def read_offers(
    demand: Demand, token: Token, life_s: int, key: str, now_s: float
) -> list[SellerOffer]:
    protocols: dict[str, Callable[[], list[Callable[[], SellerOffer]]]] = {
        "x402": lambda: v2_offers(demand, token, life_s, key),
        "x402 version 1": lambda: v1_offers(demand, token, life_s),
        "MPP": lambda: mpp_offers(demand, token, life_s, now_s),
    }
    offers: list[SellerOffer] = []
    reasons: list[str] = []
    for protocol, find in protocols.items():
        try:
            readers = find()
        except Unpayable as why:
            reasons.append(f"{protocol}: {why}")
            continue
        for read in readers:
            try:
                offers.append(read())
            except Unpayable as why:
                reasons.append(f"{protocol}: {why}")
    if offers:
        # A nonce of our own can be derived again after a restore, so those offers come first.
        return sorted(offers, key=lambda offer: offer.nonce is not None)
    if not reasons:
        raise Unpayable("The 402 holds no offer by x402 or MPP.")
    listed = "; ".join(list(dict.fromkeys(reasons))[:_MOST_REASONS])
    raise Unpayable(f"No offer can be paid with USDC on {token.network}. {listed}.")
