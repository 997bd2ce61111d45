"""The `exact` scheme of x402, versions 2 and 1, paid by EIP-3009. No I/O."""

import base64
import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any, Final

import rfc8785

from paylatch_services.rails.wallet import Demand, SellerOffer, SignedTransfer, Unpayable
from paylatch_services.rails.x402.seller_text import (
    MOST_OFFERS,
    Object,
    authorization_fields,
    base64url,
    check_asset,
    compact_json,
    header_values,
    object_in,
    quoted,
    read_amount,
    read_base64_object,
    read_object,
    read_recipient,
    usable_life,
)
from paylatch_services.rails.x402.token import Token

# Version 1 knows a chain by a name. These are the ones on which Circle issues USDC.
_V1_NAMES: Final = {
    1: "ethereum",
    137: "polygon",
    143: "monad",
    1328: "sei-testnet",
    1329: "sei",
    8453: "base",
    10143: "monad-testnet",
    42220: "celo",
    43113: "avalanche-fuji",
    43114: "avalanche",
    80002: "polygon-amoy",
    84532: "base-sepolia",
}


def v2_offers(
    demand: Demand, token: Token, life_s: int, key: str
) -> list[Callable[[], SellerOffer]]:
    """A reader for each offer, since one that cannot be paid must not hide the others."""
    values = set(header_values(demand, "PAYMENT-REQUIRED"))
    if len(values) > 1:
        raise Unpayable("there are several PAYMENT-REQUIRED headers")
    if not values:
        return []
    required = read_base64_object(values.pop(), "PAYMENT-REQUIRED")
    accepts = _accepts(required, version=2)
    return [partial(_read_v2, required, each, token, life_s, key) for each in accepts]


def v1_offers(demand: Demand, token: Token, life_s: int) -> list[Callable[[], SellerOffer]]:
    if b'"x402Version"' not in demand.body:
        return []
    required = read_object(demand.body, "the body")
    if required.get("x402Version") == 2 and header_values(demand, "PAYMENT-REQUIRED"):
        return []  # Some sellers repeat the header in the body.
    return [partial(_read_v1, each, token, life_s) for each in _accepts(required, version=1)]


def _accepts(required: Object, *, version: int) -> list[Any]:
    stated, accepts = required.get("x402Version"), required.get("accepts")
    if type(stated) is not int or stated != version:
        raise Unpayable(f"x402Version is {quoted(stated)} where {version} belongs")
    if not isinstance(accepts, list) or not accepts:
        raise Unpayable("accepts lists no offer")
    if len(accepts) > MOST_OFFERS:
        raise Unpayable(f"accepts lists more than {MOST_OFFERS} offers")
    return accepts


def _read_v2(required: Object, offer: Any, token: Token, life_s: int, key: str) -> SellerOffer:
    recipient, life_s = _read_terms(offer, token, life_s, networks=(token.network,))
    amount_minor = read_amount(offer.get("amount"))
    resource = object_in(required, "resource")
    extensions = dict(object_in(required, "extensions"))
    if object_in(object_in(extensions, "payment-identifier"), "info").get("required") is True:
        _fill_in(extensions, "payment-identifier", "id", key)
    nonce = None
    if "mppx" in extensions:
        _fill_in(extensions, "mppx", "nonce", key)
        nonce = _route_nonce(offer, resource, extensions)
    echo: Object = {"x402Version": 2, "accepted": offer}
    echo |= {"resource": resource} if resource else {}
    echo |= {"extensions": extensions} if extensions else {}
    credential = partial(_credential, echo, offer["payTo"], amount_minor)
    return SellerOffer(amount_minor, recipient, life_s, nonce, "PAYMENT-SIGNATURE", credential)


def _read_v1(offer: Any, token: Token, life_s: int) -> SellerOffer:
    networks = (token.network, _V1_NAMES.get(token.chain_id, token.network))
    recipient, life_s = _read_terms(offer, token, life_s, networks)
    amount_minor = read_amount(offer.get("maxAmountRequired"))
    echo = {"x402Version": 1, "scheme": "exact", "network": offer["network"]}
    credential = partial(_credential, echo, offer["payTo"], amount_minor)
    return SellerOffer(amount_minor, recipient, life_s, None, "X-PAYMENT", credential)


def _read_terms(
    offer: object, token: Token, life_s: int, networks: tuple[str, ...]
) -> tuple[str, int]:
    """The recipient and the signature's life, which both versions state alike."""
    if not isinstance(offer, dict):
        raise Unpayable("an offer is not an object")
    if offer.get("network") not in networks:
        raise Unpayable(f"it asks for another network, {quoted(offer.get('network'))}")
    if offer.get("scheme") != "exact":
        raise Unpayable(f"it asks for the scheme {quoted(offer.get('scheme'))}, not exact")
    check_asset(offer.get("asset"), token)
    extra = object_in(offer, "extra")
    # A seller that expects anything else would refuse our signature, and could still spend it.
    for field, payable in (
        ("assetTransferMethod", ("eip3009",)),
        ("paymentFlow", ("authorization", "upfront")),
        ("name", (token.name,)),
        ("version", (token.version,)),
    ):
        if extra.get(field) not in (None, *payable):
            raise Unpayable(f"its extra.{field} is {quoted(extra[field])}, not {payable[0]}")
    allowed_s = offer.get("maxTimeoutSeconds")
    if type(allowed_s) is not int:
        raise Unpayable(f"maxTimeoutSeconds is {quoted(allowed_s)}, not a whole number")
    return read_recipient(offer.get("payTo"), token), usable_life(allowed_s, life_s)


def _fill_in(extensions: Object, name: str, field: str, value: str) -> None:
    """Adds what an extension leaves to the buyer."""
    extension = object_in(extensions, name)
    extensions[name] = {**extension, "info": {**object_in(extension, "info"), field: value}}


def _route_nonce(*parts: Object) -> str:
    """A seller built on mppx or pympp binds the nonce to its route."""
    try:
        joined = "|".join(base64url(rfc8785.dumps(part)) for part in parts)
    except ValueError:
        raise Unpayable("its route binding has no canonical form") from None
    return "0x" + hashlib.sha256(joined.encode()).hexdigest()


def _credential(echo: Object, recipient: str, amount_minor: int, signed: SignedTransfer) -> str:
    authorization = authorization_fields(signed, recipient, amount_minor)
    payload = {"signature": signed.signature, "authorization": authorization}
    return base64.b64encode(compact_json({**echo, "payload": payload})).decode()
