"""Kept responses on a real Redis."""

import asyncio

import pytest
import redis

from paylatch_infra.ports import free_port
from paylatch_schemas.minting import attach
from paylatch_services.operations.background import Errands
from paylatch_services.operations.purchases.kept import KeptResponses
from paylatch_services.operations.purchases.request import SellerResponse
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.settings import Settings

RESPONSE = SellerResponse(200, (("content-type", "text/plain"),), b"x" * 600)
TEXTS = attach(url="https://example.com/")


def use(url, work, **settings):
    async def using():
        kept = KeptResponses(Settings(redis=url, **settings), "ledger", Errands())
        try:
            return await work(kept)
        finally:
            await kept.close()

    return asyncio.run(using())


def test_an_agent_that_has_filled_its_room_leaves_anothers_alone(redis_url):
    async def fill(kept):
        seen = []
        for name in ("a", "b"):
            seen.append(await kept.is_full("acme", "greedy"))
            await kept.keep("acme", "greedy", name, TEXTS, RESPONSE)
        assert await kept.find("acme", "b", TEXTS) == RESPONSE
        assert await kept.find("acme", "b", attach(url="https://example.com/")) is None
        return [*seen, await kept.is_full("acme", "greedy"), await kept.is_full("acme", "modest")]

    assert use(redis_url, fill, daily_kept_bytes=1000) == [False, False, True, False]


def test_a_user_that_may_not_write_is_found_out_before_anything_is_paid(redis_url):
    with redis.Redis.from_url(redis_url) as server:
        server.execute_command(
            "ACL", "SETUSER", "reader", "on", ">pw", "~*", "+@read", "+@connection"
        )
    with pytest.raises(Unavailable, match="may not keep responses"):
        use(redis_url.replace("//", "//reader:pw@"), lambda kept: kept.is_full("acme", "ops"))


def test_an_outage_stops_no_purchase_and_passes_for_no_loss():
    async def without_redis(kept):
        assert not await kept.is_full("acme", "ops")
        await kept.keep("acme", "ops", "a", TEXTS, RESPONSE)
        with pytest.raises(Unavailable):
            await kept.find("acme", "a", TEXTS)
        with pytest.raises(Unavailable):
            await kept.claim_nonce("chain", "0x01", "KEY")

    use(f"redis://127.0.0.1:{free_port()}", without_redis)
