"""A purchase is delivered when its agent has the response, and not when the gateway has."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.buying.clients import CENT, Slow, only_payment, wait_for_delivery
from tests.system.api import ok
from tests.waiting import eventually


def as_a_tool_call(arguments):
    params = {"name": "fetch_url", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


@pytest.mark.parametrize(("route", "wrap"), [("/v1/fetch", dict), ("/mcp", as_a_tool_call)])
def test_an_agent_that_timed_out_cannot_pay_again_under_a_new_id(new_buyer, stall, route, wrap):
    buyer, url = new_buyer(origins=[stall.url]), f"{stall.url}/weather"
    request = wrap({"intent_id": "w1", "url": url, "max_amount": "1", "currency": "USDC"})
    headers = {
        "Authorization": f"Bearer {buyer.agent.token}",
        "Accept": "application/json, text/event-stream",
    }
    buyer.agent.get("/mcp")  # Answers once a new gateway has loaded the MCP library.
    with Slow(stall) as slow:
        with closing(HTTPConnection(buyer.url.removeprefix("http://"))) as impatient:
            impatient.request("POST", route, json.dumps(request), headers)
            slow.wait_until_paid()
        only_payment(buyer)  # The gateway has answered this, so it has seen the agent leave.
    wait_for_delivery(buyer)

    second = ok(buyer.fetch("w2", url))["payment"]
    assert (second["status"], second["duplicate_of"]) == ("awaiting_approval", "w1")
    assert buyer.spent() == [CENT]

    assert ok(buyer.fetch("w1", url))["response"]["status"] == 200
    assert ok(buyer.fetch("w3", url))["response"]["status"] == 200
    assert eventually(lambda: ok(buyer.owner.get("/v1/payments/w1"))["purchase"]["delivered"])
    assert buyer.spent() == [CENT] * 2


def test_the_response_does_not_wait_for_the_ledger_to_hear_of_it(new_buyer, stall, buying_stack):
    def answer_with_the_ledger_down(seen):
        buying_stack.stop_role("ledger")
        return stall.forward(seen)

    buyer, stall.paid = new_buyer(origins=[stall.url]), answer_with_the_ledger_down
    try:
        fetched = ok(buyer.fetch("w", f"{stall.url}/weather"))
    finally:
        buying_stack.start_role("ledger")

    assert (fetched["response"]["status"], fetched["payment"]["purchase"]["delivered"]) == (
        200,
        True,
    )
    assert eventually(lambda: only_payment(buyer)["purchase"]["delivered"])
