"""The short wait for an outcome, after the ledger has accepted a payment."""

import asyncio
from types import SimpleNamespace

import pytest

from paylatch_services.gateway.mcp.paying import with_outcome
from paylatch_services.operations.payments import actions
from paylatch_streams.kafka.cluster import Unavailable
from tests.mcp_clients.clients import in_a_loop


def payment(**fields):
    plain = {"intent_id": "a", "status": "authorized", "waits_for": None, "frozen": False}
    return SimpleNamespace(**plain | fields)


async def outcome(accepted, left_s):
    return await with_outcome(None, None, accepted, asyncio.get_running_loop().time() + left_s)


@pytest.mark.parametrize(
    ("accepted", "left_s", "is_waited_for"),
    [
        (payment(), 60, True),
        (payment(status="processing"), 60, True),
        (payment(), 0, False),
        (payment(frozen=True), 60, False),
        *((payment(status=it), 60, False) for it in ("awaiting_approval", "denied", "unknown")),
        *((payment(waits_for=it), 60, False) for it in ("due_date", "capture", "hours")),
    ],
)
@in_a_loop
async def test_only_a_payment_on_its_way_is_waited_for(
    accepted, left_s, is_waited_for, monkeypatch
):
    async def settles(_backend, _who, _intent_id, wait_s):
        assert 0 < wait_s < 1
        return payment(status="settled")

    monkeypatch.setattr(actions, "read_payment", settles)

    assert ((await outcome(accepted, left_s)).status == "settled") is is_waited_for


@pytest.mark.parametrize("failure", [None, Unavailable("it is behind"), RuntimeError("a bug")])
@in_a_loop
async def test_an_accepted_payment_stands_if_the_wait_hangs_or_fails(failure, monkeypatch):
    async def fails(*_):
        if failure is None:
            await asyncio.Event().wait()
        raise failure

    monkeypatch.setattr(actions, "read_payment", fails)
    accepted = payment()

    assert await outcome(accepted, 0.2) is accepted
