"""Notifications, through the gateway's own route and into the core."""

import asyncio
from types import SimpleNamespace

import pytest
from fastapi import Request

from paylatch_schemas.settling import Answer
from paylatch_services.gateway.routes.callbacks import receive_callback
from paylatch_services.rails import ForgedCallback
from paylatch_services.sandbox.faults import Fault
from tests.conformance.bench import Bench
from tests.conformance.providers import alipay as fake
from tests.conformance.providers.alipay import notification
from tests.rails.samples import KEY

PAID = {
    "out_trade_no": KEY,
    "trade_no": "2026001",
    "trade_status": "TRADE_SUCCESS",
    "total_amount": "40.00",
    "subject": "发票 88+1%",
    "body": "",
}


@pytest.fixture(scope="module")
def rail():
    with fake.running() as alipay:
        yield alipay.settings.open("alipay")


@pytest.mark.parametrize("charset", ["utf-8", "gbk"])
def test_a_signed_notification_gives_its_key_and_answer(rail, charset):
    heard = rail.read_callback({}, notification(PAID, charset))
    assert heard == (KEY, Answer("succeeded", "2026001", 40_00, "CNY"))


@pytest.mark.parametrize(
    "forge",
    [
        lambda: b"",
        lambda: b"\xff\x00&sign=%ff",
        lambda: b"a=1&" * 1000,
        lambda: notification(PAID).partition(b"&sign=")[0],
        lambda: notification(PAID, signer="app"),
        lambda: notification(PAID).replace(b"40.00", b"41.00"),
        lambda: notification(PAID) + b"&refund_fee=1",
        lambda: b"total_amount=1.00&" + notification(PAID),
        lambda: notification(PAID | {"app_id": "2021000000000002"}),
        lambda: notification(PAID | {"seller_id": "2088999999999999"}),
    ],
)
def test_a_forged_notification_is_refused(rail, forge):
    with pytest.raises(ForgedCallback):
        rail.read_callback({}, forge())


@pytest.mark.parametrize("change", [{"out_trade_no": "shop_7"}, {"trade_status": "TRADE_CLOSED"}])
def test_other_trades_and_closed_ones_tell_the_ledger_nothing(rail, change):
    assert rail.read_callback({}, notification(PAID | change)) is None


async def post(bench, body):
    async def receive():
        return {"type": "http.request", "body": body}

    async def ask(shard, caller, command):
        return bench.ledger.do(command, caller, account=None)

    backend = SimpleNamespace(
        rails={"bank": bench.rail},
        cluster=SimpleNamespace(shards=1),
        ledger=SimpleNamespace(ask=ask),
        accept=lambda reply: reply,
    )
    return await receive_callback(
        "bank", Request({"type": "http", "headers": []}, receive), backend
    )


@pytest.mark.parametrize(("amount", "status"), [("40.00", "settled"), ("0.01", "unknown")])
def test_a_notification_settles_only_our_amount_and_is_answered_with_success(amount, status):
    with fake.running(timeout_s=10) as alipay, asyncio.Runner() as loop:
        bench = Bench(alipay, loop)
        bench.pay("a")
        alipay.arm(Fault.DROP_ANSWER)
        bench.settle("a", calls=1)
        bench.close()
        [trade] = alipay.trades.values()
        body = notification(PAID | trade.fields() | {"total_amount": amount})

        receipts = [loop.run(post(bench, body)).body for _ in range(2)]

    assert (receipts, bench.ledger.status("a")) == ([b"success"] * 2, status)
