"""What the tests of the clients share: a seller that is slow, and the payment that it holds up."""

import threading

import redis

from tests.waiting import eventually

CENT = 10_000


class Slow:
    """Makes a stall take the money, and then hold its answer back until the block ends."""

    def __init__(self, stall):
        self._stall, self._paid, self._released = stall, threading.Event(), threading.Event()

    def __enter__(self):
        self._stall.paid = self._answer
        return self

    def __exit__(self, *_):
        self._stall.paid = self._stall.forward
        self._released.set()

    def wait_until_paid(self):
        assert self._paid.wait(60)

    def _answer(self, seen):
        said = self._stall.forward(seen)
        self._paid.set()
        self._released.wait(100)
        return said


def only_payment(buyer):
    [payment] = eventually(lambda: buyer.owner.items("/v1/payments"))
    return payment


def wait_for_delivery(buyer):
    """The gateway has the response, whether or not the program that asked for it does."""
    with redis.Redis.from_url(buyer.redis) as store:
        eventually(lambda: store.keys(f"*:response:{buyer.id}/*"))
