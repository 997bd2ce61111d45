"""A web page of another origin cannot use an agent's MCP endpoint."""

import pytest

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        (None, 200),
        ("http://localhost:{port}", 200),
        ("http://127.0.0.1:{port}", 200),
        ("http://localhost:1", 403),
        ("http://rebound.example:{port}", 403),
        ("null", 403),
    ],
)
def test_only_no_origin_or_our_own_is_served(stack, account, origin, status):
    headers = {"Accept": "application/json, text/event-stream"}
    if origin is not None:
        headers["Origin"] = origin.format(port=stack.url.rpartition(":")[2])

    assert account.agent.request("POST", "/mcp", PING, headers=headers).status_code == status
