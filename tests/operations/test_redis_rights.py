"""The gateway's user in the Compose file's Redis, on a real server."""

import re
from pathlib import Path

import pytest
import redis

from paylatch_services.operations.drafts import Draft, Drafts
from tests.mcp_clients.clients import in_a_loop

COMPOSE = (Path(__file__).parents[2] / "infra" / "compose.yaml").read_text()


@pytest.fixture
def gateways_url(redis_url):
    reads = re.search(r'reads="(.*)"', COMPOSE)[1]
    rules = re.search(r"user gateway on >\S+ \S+ (.*)", COMPOSE)[1].replace("$$reads", reads)
    with redis.Redis.from_url(redis_url) as server:
        given = re.findall(r"\(.*?\)|\S+", rules)
        server.execute_command("ACL", "SETUSER", "gateway", "reset", "on", ">pw", *given)
    return redis_url.replace("//", "//gateway:pw@")


@in_a_loop
async def test_it_keeps_drafts_and_uploads_and_cannot_write_a_budget(gateways_url):
    drafts, page = Drafts(gateways_url, "ledger"), Draft(200, {"en": "<p>"})

    assert await drafts.keep("acme/maria", "id", "cookie", page)
    assert await drafts.keep_file("acme/maria", "id", "cookie", b"statement")
    assert await drafts.find("acme/maria", "id", "cookie") == page
    assert await drafts.find_file("acme/maria", "id", "cookie") == b"statement"
    await drafts.close()
    with redis.Redis.from_url(gateways_url) as client, pytest.raises(redis.ResponseError):
        client.set("paylatch/ledger/account/acme/seq", 1)
