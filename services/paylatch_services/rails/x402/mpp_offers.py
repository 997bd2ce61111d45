"""The `evm/charge` method of the Machine Payments Protocol, paid by EIP-3009. No I/O."""

import json
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Final

from eth_utils.crypto import keccak

from paylatch_services.rails.wallet import Demand, SellerOffer, SignedTransfer, Unpayable
from paylatch_services.rails.x402.challenges import payment_challenges
from paylatch_services.rails.x402.seller_text import (
    MOST_OFFERS,
    authorization_fields,
    base64url,
    check_asset,
    compact_json,
    header_values,
    object_in,
    quoted,
    read_amount,
    read_base64_object,
    read_recipient,
    usable_life,
)
from paylatch_services.rails.x402.token import DECIMALS, Token

_REQUIRED: Final = ("id", "realm", "method", "intent", "request")
_ECHOED: Final = (*_REQUIRED, "expires", "digest", "opaque", "header", "description")
# A seller that could name any header could overwrite Host, or one that the agent set.
_HEADERS: Final = {name.lower(): name for name in ("Authorization", "Payment-Authorization")}


def mpp_offers(
    demand: Demand, token: Token, life_s: int, now_s: float
) -> list[Callable[[], SellerOffer]]:
    """A reader for each challenge, since one that cannot be paid must not hide the others."""
    headers = header_values(demand, "WWW-Authenticate")
    ours = [header for header in headers if "payment" in header.lower()]
    challenges = [each for header in ours for each in payment_challenges(header)]
    if len(challenges) > MOST_OFFERS:
        raise Unpayable(f"there are more than {MOST_OFFERS} challenges")
    return [partial(_read, each, token, life_s, now_s) for each in challenges]


def _read(challenge: dict[str, str], token: Token, life_s: int, now_s: float) -> SellerOffer:
    for name in _REQUIRED:
        if not challenge.get(name):
            raise Unpayable(f"a challenge has no {name}")
    if (kind := f"{challenge['method']}/{challenge['intent']}") != "evm/charge":
        raise Unpayable(f"it asks for {quoted(kind)}, not evm/charge")
    request = read_base64_object(challenge["request"], "a challenge's request")
    details = object_in(request, "methodDetails")
    if type(chain_id := details.get("chainId")) is not int or chain_id != token.chain_id:
        raise Unpayable(f"it asks for another network, chain {quoted(chain_id)}")
    check_asset(request.get("currency"), token)
    if details.get("decimals", DECIMALS) != DECIMALS:
        raise Unpayable(f"it takes the token to have {quoted(details['decimals'])} decimals")
    accepted = details.get("credentialTypes")
    if not (isinstance(accepted, list) and "authorization" in accepted):
        raise Unpayable("it does not take a signed authorization")
    if details.get("splits") or request.get("splits"):
        raise Unpayable("it splits the payment between recipients")
    header = _HEADERS.get((challenge.get("header") or "Authorization").lower())
    if header is None:
        raise Unpayable(f"it wants the payment in the header {quoted(challenge['header'])}")
    if "expires" in challenge:
        life_s = usable_life(int(_read_time(challenge["expires"]) - now_s), life_s)

    amount_minor = read_amount(request.get("amount"))
    recipient = read_recipient(request.get("recipient"), token)

    def credential(signed: SignedTransfer) -> str:
        authorization = authorization_fields(signed, request["recipient"], amount_minor)
        document = {
            "challenge": {name: challenge[name] for name in _ECHOED if name in challenge},
            "payload": {"type": "authorization", **authorization, "signature": signed.signature},
            "source": f"did:pkh:{token.network}:{signed.payer}",
        }
        return "Payment " + base64url(compact_json(document))

    return SellerOffer(amount_minor, recipient, life_s, _nonce_of(challenge), header, credential)


def _read_time(text: str) -> float:
    try:
        if (moment := datetime.fromisoformat(text.upper())).tzinfo is not None:
            return moment.timestamp()
    except (ValueError, OverflowError):
        pass
    raise Unpayable(f"expires is {quoted(text)}, not a time with its zone")


def _nonce_of(challenge: dict[str, str]) -> str:
    """As the official SDKs make it. They refuse the draft's, which joins the two strings."""
    pair = [challenge["id"], challenge["realm"]]
    return "0x" + keccak(text=json.dumps(pair, separators=(",", ":"), ensure_ascii=False)).hex()
