"""The shortcut answers as the routes do."""

import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from paylatch_schemas.commands import Caller
from paylatch_services.gateway.shortcut import Shortcut
from paylatch_services.operations.backend import Principal
from paylatch_services.operations.limits.shares import Limits
from paylatch_streams.settings import Settings
from tests.mcp_clients.clients import in_a_loop
from tests.system.api import Account, Api


def told(response):
    return response.status_code, {**response.headers, "date": ""}, response.content


def test_a_payment_reads_the_same_by_either_way(stack):
    account = Account(stack)
    account.agent.propose("gadget", "180.00", description="Für später")
    stranger = Api(account.agent.url, "plt_unknown")
    readings = [
        (account.agent, "gadget", 200),
        (account.owner, "gadget", 200),
        (account.agent, "missing", 404),
        (account.add_agent("other"), "gadget", 404),
        (stranger, "gadget", 401),
    ]

    for reader, intent_id, status in readings:
        # Only the route reads a number with an exponent.
        short, long = (reader.get(f"/v1/payments/{intent_id}", wait=s) for s in ("0", "0e0"))
        assert short.status_code == status
        assert told(short) == told(long)


@in_a_loop
async def test_a_fault_is_told_as_an_unknown_outcome_and_frees_its_slot():
    async def recognise(token, is_stop):
        return Principal("agent", Caller("token", token_digest="0" * 64), "acme")

    async def confirm(who):
        raise RuntimeError("a bug")

    limits = Limits(Settings(account_requests=1))
    state = {"backend": SimpleNamespace(limits=limits, recognise=recognise, confirm=confirm)}

    scope = {"type": "http", "method": "GET", "path": "/v1/payments/a", "query_string": b""}
    scope |= {"headers": [(b"authorization", b"Bearer any")], "state": state}

    for _ in range(2):
        send = AsyncMock()
        with pytest.raises(RuntimeError, match="a bug"):  # For the server to log.
            await Shortcut(None)(scope, AsyncMock(return_value={"type": "http.request"}), send)
        head, body = (call.args[0] for call in send.await_args_list)
        assert (head["status"], json.loads(body["body"])["code"]) == (500, "internal_error")
