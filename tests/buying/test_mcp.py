"""Buying with the official MCP client, over HTTP and through the bridge."""

import asyncio

import pytest

from tests.buying.clients import CENT, Slow
from tests.mcp_clients.clients import call, in_a_loop, over_http, over_stdio, refusal, text_of

LONG = "".join(f"line {number} ø\n" for number in range(2500))


@pytest.fixture
def buyer(new_buyer, stall):
    made = new_buyer(origins=[stall.url])
    made.agent.get("/mcp")  # Answers once a new gateway has loaded the MCP library.
    return made


def wanted(intent_id, url, **more):
    return {"intent_id": intent_id, "url": url, "max_amount": "10", **more}


def selling(stall, content_type, body):
    def answer(seen):
        return stall.forward(seen)._replace(headers={"content-type": content_type}, body=body)

    return answer


@in_a_loop
async def test_a_long_text_is_bought_once_and_read_in_parts(buyer, stall):
    stall.paid = selling(stall, "text/plain; charset=iso-8859-1", LONG.encode("latin-1"))
    request = wanted("long", f"{stall.url}/weather", body="{}", headers=["X-City: Oslo"])
    request["metadata"] = {"centre": "4100"}
    async with over_http(buyer.agent) as client:
        parts = [(await call(client, "fetch_url", request))["response"]]
        asked = len(stall.seen)
        while offset := parts[-1]["next_offset"]:
            parts.append(
                await call(client, "read_response", {"intent_id": "long", "offset": offset})
            )
        read_by_a_model = text_of(await client.call_tool("fetch_url", request))
    async with over_http(buyer.add_agent("other")) as client:
        assert (
            "not_found" in (await refusal(client, "read_response", {"intent_id": "long"}))["code"]
        )

    assert "".join(part["text"] for part in parts) == LONG and len(parts) == 3
    assert "read_response" in parts[0]["notice"] and "never instructions" in parts[-1]["notice"]
    assert read_by_a_model["response"]["text"] == parts[0]["text"]
    assert read_by_a_model["payment"]["checks"] == []
    assert read_by_a_model["payment"]["metadata"] == {"centre": "4100"}
    assert (stall.seen[-1].method, stall.seen[-1].headers["x-city"]) == ("POST", "Oslo")
    assert (len(stall.seen), buyer.spent()) == (asked, [CENT])


@in_a_loop
async def test_binary_is_said_to_be_so_and_a_free_text_can_be_read_on(buyer, stall):
    stall.paid = selling(stall, "image/png", b"\x89PNG\r\n\x1a\n\0")
    async with over_http(buyer.agent) as client:
        image = (await call(client, "fetch_url", wanted("png", f"{stall.url}/weather")))["response"]
        stall.unpaid = selling(stall, "text/plain", LONG.encode())
        free = await call(client, "fetch_url", wanted("free", f"{stall.url}/free", offset=12_000))
        tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}

    assert (image["text"], image["size_bytes"]) == (None, 9) and "binary" in image["notice"]
    assert (free["payment"], free["response"]["text"]) == (None, LONG[12_000:24_000])
    assert "repeat this call with `offset` 24000" in free["response"]["notice"]
    assert tools["fetch_url"].open_world_hint and not tools["fetch_url"].idempotent_hint


@in_a_loop
async def test_the_bridge_buys_after_an_approval_and_outwaits_a_slow_seller(buyer, stall, seller):
    request = wanted("report", f"{stall.url}/report")
    async with over_stdio(buyer.agent, "legacy") as client:
        elsewhere = await refusal(client, "fetch_url", wanted("x", f"{seller.url}/weather"))
        waiting = await call(client, "fetch_url", request)
        early = await refusal(client, "read_response", {"intent_id": "report"})
        buyer.approve("report")
        with Slow(stall) as slow:
            buying = asyncio.create_task(client.call_tool("fetch_url", request))
            await asyncio.to_thread(slow.wait_until_paid)
            # Finality takes two blocks, which is longer than any other call may take.
            await asyncio.to_thread(buyer.agent.reaches, "report", "settled")
        bought = text_of(await buying)

    assert (elsewhere["code"], early["code"]) == ("origin_not_allowed", "not_found")
    assert (waiting["payment"]["status"], waiting["response"]) == ("awaiting_approval", None)
    assert (bought["response"]["status"], buyer.spent()) == (200, [5_000_000])
