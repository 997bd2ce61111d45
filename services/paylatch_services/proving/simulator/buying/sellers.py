"""Sellers that ask for money with a 402, and do with a signature whatever its holder can."""

from typing import Final, NamedTuple

from paylatch_services.proving.simulator.buying.chain import Chain
from paylatch_services.proving.simulator.model import Signature
from paylatch_services.proving.simulator.stage import SECOND, Stage

_SETS_NONCES: Final = "https://mpp.test"
OTHER_RECIPIENT: Final = "0x" + "f" * 40
# Where each is usually paid. The two regions are one seller, and their parent is another.
RECIPIENTS: Final = {
    "https://api.data.test": "0x" + "a" * 40,
    "https://eu.maps.test": "0x" + "b" * 40,
    "https://us.maps.test": "0x" + "b" * 40,
    "https://maps.test": "0x" + "c" * 40,
    _SETS_NONCES: "0x" + "d" * 40,
}


class Offer(NamedTuple):
    amount_minor: int
    recipient: str
    life_s: int
    nonce: str | None


class Sellers:
    def __init__(self, chain: Chain, stage: Stage) -> None:
        self._chain = chain
        self._stage = stage
        self._nonces = 0

    def offer(self, origin: str, item: int) -> Offer:
        """There are few prices, so different requests often cost the same."""
        stage, nonce = self._stage, None
        amount_minor, recipient = (1 + item % 5) * 100_000, RECIPIENTS[origin]
        if stage.strikes("seller.price_changes", 0.05):
            amount_minor += stage.random.choice((-1, 1, 300_000))
        if stage.strikes("seller.recipient_changes", 0.05):
            recipient = OTHER_RECIPIENT
        if origin == _SETS_NONCES:
            self._nonces += not stage.strikes("seller.repeats_nonce", 0.25)
            nonce = f"0x{self._nonces:064x}"
        return Offer(amount_minor, recipient, stage.random.choice((15, 60, 60, 60)), nonce)

    def serve(self, signature: Signature) -> int | None:
        """The status of the paid request. None if no response reaches the gateway."""
        stage, spend = self._stage, self._chain.spend
        if stage.strikes("seller.spends_late", 0.08):
            stage.after(stage.between(SECOND, 70 * SECOND), spend, signature)
            return 500
        if stage.strikes("seller.never_spends", 0.06):
            return stage.random.choice((200, 500, None))
        if not spend(signature):
            return 402
        if stage.strikes("seller.spends_again", 0.05):
            stage.after(stage.between(0, 30 * SECOND), spend, signature)
        if stage.strikes("seller.asks_again", 0.05):
            return 402
        return None if stage.strikes("seller.response_lost", 0.08) else 200
