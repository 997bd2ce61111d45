"""An x402 rail on a real chain, driven as the ledger and a gateway drive it."""

import asyncio
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from paylatch_schemas.purchases import Checkout, nonce_of_key
from paylatch_schemas.settling import Order
from paylatch_services.rails.rail import made_up_key
from paylatch_services.rails.wallet import CourierKey, Demand
from paylatch_services.rails.x402.settings import X402Settings
from tests.waiting import eventually

RECIPIENT = "0x" + "5e" * 20
PRICE = 10_000


@dataclass
class Purchase:
    order: Order
    courier: CourierKey

    @property
    def nonce(self):
        return self.order.checkout.nonce or nonce_of_key(self.order.key)


class Bench:
    def __init__(self, chain, rail, run):
        self.chain, self.rail, self.run = chain, rail, run

    def purchase(self, *, key=None, amount=PRICE, to=RECIPIENT, life_s=60, nonce=None):
        courier, now_s = CourierKey(), int(time.time())
        order = Order(
            key=key or made_up_key(),
            intent_id="purchase-1",
            amount_minor=amount,
            currency="USDC",
            source="main",
            destination=to,
            checkout=Checkout(courier.public, (now_s + 10) * 1000, now_s + life_s, nonce),
            wallet=self.rail.profile.wallet_named("main"),
        )
        return Purchase(order, courier)

    def send(self, order):
        return self.run(self.rail.send(order, int(time.time() * 1000) + 15_000))

    def inquire(self, order):
        return self.run(self.rail.inquire(order))

    def look_up(self, order):
        return self.run(self.rail.look_up(order))

    def outcome(self, order):
        """What an inquiry says once it says more than to wait."""
        waiting = ("pending", "no_answer")
        return eventually(lambda: (answer := self.inquire(order)).result not in waiting and answer)

    def sign(self, purchase):
        answer = self.send(purchase.order)
        assert answer.result == "pending", answer
        return purchase.courier.unseal(answer.sealed, purchase.order.key)

    def spend(self, purchase, signed):
        authorization = {
            "from": signed.payer,
            "to": purchase.order.destination,
            "value": purchase.order.amount_minor,
            "validAfter": 0,
            "validBefore": signed.valid_before_s,
            "nonce": signed.nonce,
        }
        return self.chain.spend(authorization, signed.signature)

    def buy(self, url, choice=0):
        """The purchase, and the seller's answer to the paid request."""
        key = made_up_key()
        with httpx.Client(trust_env=False, timeout=60) as client:
            asked = client.get(url)
            demand = Demand(url, asked.headers.multi_items(), asked.content)
            offer = self.rail.read_offers(demand, key)[choice]
            purchase = self.purchase(
                key=key,
                amount=offer.amount_minor,
                to=offer.recipient,
                life_s=offer.life_s,
                nonce=offer.nonce,
            )
            credential = offer.credential(self.sign(purchase))
            return purchase, client.get(url, headers={offer.header: credential})


@contextmanager
def opened(chain, wallet, **changes):
    settings = X402Settings.model_validate(chain.rail_settings({"main": wallet}) | changes)
    rail = settings.open("chain")
    rail.load_keys()
    with asyncio.Runner() as runner:
        try:
            yield Bench(chain, rail, runner.run)
        finally:
            runner.run(rail.close())
