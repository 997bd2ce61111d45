"""What a model is told when a command's fate is not known."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx2
import pytest
from mcp import MCPError

from paylatch_schemas.commands import Caller, RevokeDelegation
from paylatch_services.gateway.body_guard import BodyGuard
from paylatch_services.gateway.mcp.endpoint import McpEndpoint
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.limits.shares import Limits
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.settings import Settings
from tests.mcp_clients.clients import in_a_loop, intent, over_http, text_of
from tests.system.api import Api

pytestmark = pytest.mark.slow

WRITES = {
    "propose_payment": intent("paper", "45"),
    "withdraw_payment": {"intent_id": "paper"},
    "create_delegation": {
        "id": "trip",
        "currency": "EUR",
        "total": "60",
        "expires_at": "2031-01-01T00:00:00Z",
    },
    "revoke_delegation": {"id": "trip"},
    "request_payee": {"id": "syd", "name": "Syd", "destinations": {"sandbox": "NL02"}},
    "start_task": {"id": "t", "context": "maria"},
    "finish_task": {"id": "t", "summary": "Hotel Nord"},
}


class AdmitsAnyone(Backend):
    async def recognise(self, token, is_stop):
        return Principal("agent", Caller("token", token_digest="0" * 64), "acme")


async def never_answer(*_, **__):
    await asyncio.Event().wait()


async def fail(*_, **__):
    raise RuntimeError("a bug")


@asynccontextmanager
async def served(ask, **settings):
    """A client of an endpoint whose ledger is `ask`."""
    backend = AdmitsAnyone(
        cluster=SimpleNamespace(settings=Settings()),
        ledger=SimpleNamespace(ask=ask),
        history=SimpleNamespace(shard_of=lambda _: 0),
        hot=None,
        rails={},
        limits=Limits(Settings(**settings)),
        sellers=None,
        kept=None,
        errands=None,
        drafts=None,
    )
    endpoint = McpEndpoint()

    async def app(scope, receive, send):
        await endpoint({**scope, "state": {"backend": backend}}, receive, send)

    api, in_process = Api("http://127.0.0.1", "any"), httpx2.ASGITransport(BodyGuard(app))
    async with endpoint.running(), over_http(api, transport=in_process) as client:
        yield client


@pytest.mark.parametrize(("ask", "code"), [(never_answer, "unavailable"), (fail, "internal_error")])
@in_a_loop
async def test_a_write_without_an_answer_is_not_known_and_to_be_retried(ask, code):
    async with served(ask) as client:
        results = await asyncio.gather(*(client.call_tool(*each) for each in WRITES.items()))

    for result in results:
        assert result.is_error and text_of(result)["code"] == code
        assert "the outcome is not known. Retry this call" in text_of(result)["detail"]


@in_a_loop
async def test_a_revocation_reaches_the_ledger_when_other_calls_are_limited():
    asked = []

    async def note(_shard, _caller, command, **_):
        asked.append(command)
        raise Unavailable("it is silent")

    async with served(note, token_rate=1, token_burst=3) as client:
        with pytest.raises(MCPError, match="too fast"):
            for _ in range(100):
                await client.call_tool("withdraw_payment", WRITES["withdraw_payment"])
        for _ in range(5):
            await client.call_tool("revoke_delegation", {"id": "trip"})

    assert asked.count(RevokeDelegation("trip")) == 5
