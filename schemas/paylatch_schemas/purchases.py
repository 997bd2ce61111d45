"""A purchase: a payment for one HTTP request, at the price that its seller asked with a 402."""

from typing import Annotated, Final

from msgspec import Meta

from paylatch_schemas.identifiers import tag_of_provider_key
from paylatch_schemas.record import Count, Digest, Id, Instant, Label, Record

LONGEST_URL: Final = 2048
LONGEST_SIGNATURE_LIFE_S: Final = 300

Nonce = Annotated[str, Meta(pattern=r"\A0x[0-9a-f]{64}\Z")]


class Purchase(Record, frozen=True):
    """What is bought, and where its seller wants the money. A gateway read that from the seller."""

    method: Label
    origin: Label
    path: Annotated[str, Meta(max_length=LONGEST_URL)]  # No query, which may hold a secret.
    request: Digest  # Of the method, the whole URL and the body.
    rail: Id
    recipient: Label
    seller_sets_nonce: bool = False

    @property
    def url(self) -> str:
        return self.origin + self.path


class Checkout(Record, frozen=True):
    """A gateway holds the agent's request, and is ready to carry one signature to the seller."""

    courier_key: Label  # The signature is sealed to this key, which only that gateway can open.
    open_until_ms: Instant  # No send is permitted from then on.
    valid_before_s: Count  # The signature's deadline, by the chain's clock.
    nonce: Nonce | None = None  # If the seller sets it. Otherwise it is the provider key.


def nonce_of_key(key: str) -> str:
    """A provider key has 32 letters, as a nonce has 32 bytes. So the chain's logs name the key."""
    return "0x" + key.encode().hex()


def key_in_nonce(nonce: str) -> str | None:
    key = bytes.fromhex(nonce.removeprefix("0x")).decode("latin-1")
    return key if tag_of_provider_key(key) else None


def is_delivery(status: int | None) -> bool:
    """Whether a paid request that got this HTTP status, or none, got what it paid for."""
    return status is not None and status < 400
