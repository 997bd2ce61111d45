"""What is said and done while a purchase is on its way."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from paylatch_services.operations.limits.shares import FETCHES_PER_ACCOUNT
from tests.buying.clients import CENT, Slow, only_payment
from tests.buying.stalls import Said
from tests.system.api import ok
from tests.waiting import eventually


@pytest.fixture
def buyer(new_buyer, stall):
    return new_buyer(origins=[stall.url])


@pytest.mark.parametrize("said", [None, Said(402), Said(503)])
def test_a_call_that_fails_tells_of_what_another_has_paid_meanwhile(buyer, stall, said):
    url, is_bought = f"{stall.url}/weather", threading.Event()
    stall.unpaid = lambda _: is_bought.wait(60) and said
    with ThreadPoolExecutor(1) as pool:
        held_up = pool.submit(buyer.fetch, "w", url)
        eventually(lambda: stall.seen)
        stall.unpaid = stall.forward
        bought = ok(buyer.fetch("w", url))
        is_bought.set()

    assert ok(held_up.result())["response"] == bought["response"]
    assert buyer.spent() == [CENT]


def test_a_response_on_its_way_is_not_called_lost_nor_a_lost_one_kept(buyer, stall, buying_stack):
    url = f"{stall.url}/weather"
    with ThreadPoolExecutor(1) as pool, Slow(stall) as slow:
        pool.submit(buyer.fetch, "w", url)
        slow.wait_until_paid()
        settled = buyer.agent.reaches("w", "settled")
    assert settled["next_step"].startswith("It is being bought, and it is paid: repeat")

    eventually(lambda: only_payment(buyer)["purchase"]["delivered"])
    with redis.Redis.from_url(buying_stack.redis) as store:
        store.delete(*store.keys(f"*:response:{buyer.id}/*"))
    assert "no longer kept" in ok(buyer.fetch("w", url))["payment"]["next_step"]


def test_a_purchase_that_awaits_its_signature_is_not_called_idle(buyer, stall, buying_stack):
    buying_stack.stop_role("settler")
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(buyer.fetch, "w", f"{stall.url}/weather")
            waiting = only_payment(buyer)
        finally:
            buying_stack.start_role("settler")

    assert "a new ID could pay twice" in waiting["next_step"]


def test_a_response_that_redis_could_not_take_is_kept_once_it_can(buyer, stall, buying_stack):
    url = f"{stall.url}/weather"
    with redis.Redis.from_url(buying_stack.redis) as store:
        store.config_set("min-replicas-to-write", 1)  # It has none, so it refuses every write.
        try:
            first = ok(buyer.fetch("w", url))["response"]
            assert store.keys(f"*:response:{buyer.id}/*") == []
        finally:
            store.config_set("min-replicas-to-write", 0)

    assert eventually(lambda: ok(buyer.fetch("w", url))["response"]) == first


def test_a_flood_of_fetches_blocks_no_pause_and_gives_its_slots_back(buyer, stall):
    is_released = threading.Event()
    stall.unpaid = lambda _: is_released.wait(60) and None
    with ThreadPoolExecutor(FETCHES_PER_ACCOUNT + 4) as pool:
        flood = [pool.submit(buyer.fetch, "w", stall.url) for _ in range(FETCHES_PER_ACCOUNT + 4)]
        eventually(lambda: len(stall.seen) >= FETCHES_PER_ACCOUNT)
        ok(buyer.owner.once("POST", "/v1/agents/ops/pause"))
        at_once = len(stall.seen)
        is_released.set()

    assert at_once == FETCHES_PER_ACCOUNT
    assert {each.result().status_code for each in flood} == {502}
