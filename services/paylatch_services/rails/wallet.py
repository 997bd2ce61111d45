"""A rail whose send is a signature, which a gateway carries to a seller who answered 402.

The settler signs, and never meets the seller. The gateway meets the seller, and never holds the
key. The signature passes between them through the journal, sealed to a key that the gateway made
for this one purchase, so that no other reader of Kafka can spend it.
"""

import base64
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple

import msgspec
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from paylatch_schemas.settling import Order
from paylatch_services.rails.chain import Chain
from paylatch_services.rails.rail import Rail

_SUITE: Final = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


class SignedTransfer(msgspec.Struct, frozen=True):
    """Whoever holds it can move the money, until its deadline."""

    payer: str
    nonce: str
    valid_before_s: int
    signature: str


class Demand(NamedTuple):
    """A seller's 402. All but the URL is the seller's own word."""

    url: str
    headers: Sequence[tuple[str, str]]
    body: bytes


class SellerOffer(NamedTuple):
    amount_minor: int
    recipient: str  # In lower case.
    life_s: int  # The longest that the signature may live, by the seller and by the rails file.
    nonce: str | None  # If the seller sets it.
    header: str  # The request header that carries the payment.
    credential: Callable[[SignedTransfer], str]  # That header's value.


class Unpayable(Exception):
    """A 402 holds no offer that the rail can pay. The message is safe to show to an agent."""


class WalletRail(Rail):
    currency: str
    chain: Chain | None = None  # Without one, its wallets are not reconciled.

    @abstractmethod
    def read_offers(self, demand: Demand, key: str) -> list[SellerOffer]:
        """At least one, the preferred kind first, or it raises Unpayable. It needs no wallet key.

        `key` is the purchase's provider key.
        """


def wallet_rails(rails: Mapping[str, Rail]) -> dict[str, WalletRail]:
    return {name: rail for name, rail in rails.items() if isinstance(rail, WalletRail)}


def seal(signed: SignedTransfer, order: Order) -> str:
    if order.checkout is None:
        raise ValueError("the order has no checkout")
    courier = X25519PublicKey.from_public_bytes(base64.b64decode(order.checkout.courier_key))
    sealed = _SUITE.encrypt(msgspec.json.encode(signed), courier, info=order.key.encode())
    return base64.b64encode(sealed).decode()


class CourierKey:
    """It lives in one gateway's memory, for one checkout."""

    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = base64.b64encode(self._private.public_key().public_bytes_raw()).decode()

    def unseal(self, sealed: str, provider_key: str) -> SignedTransfer:
        opened = _SUITE.decrypt(base64.b64decode(sealed), self._private, info=provider_key.encode())
        return msgspec.json.decode(opened, type=SignedTransfer)
