"""The limit on time covers a whole response, however steadily its bytes come."""

import asyncio
from contextlib import closing, suppress
from ipaddress import ip_network

import pytest

from paylatch_services.operations.purchases import sellers
from paylatch_services.operations.purchases.request import SellerRequest, Target
from paylatch_streams.core.refusals import Refusal


async def drip(_, writer):
    with closing(writer), suppress(OSError):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            writer.write(b".")
            await writer.drain()
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(("way", "limit"), [("ask", "ASK_TIMEOUT_S"), ("pay", "PAID_TIMEOUT_S")])
def test_a_response_that_drips_for_ever_is_cut_off(monkeypatch, way, limit):
    async def request():
        client = sellers.Sellers([ip_network("127.0.0.1")])
        with closing(await asyncio.start_server(drip, "127.0.0.1", 0)) as server:
            target = Target.of(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            try:
                await getattr(client, way)(SellerRequest("GET", target, {}, None))
            finally:
                await client.close()

    monkeypatch.setattr(sellers, limit, 0.2)
    with pytest.raises(Refusal, match="did not answer in time"):
        asyncio.run(request())
