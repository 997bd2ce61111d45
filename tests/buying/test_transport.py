"""The Python client and the httpx transports, judged by what left the wallet."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

import paylatch
from paylatch import AsyncClient, AsyncTransport, Client, FetchRequest, Transport
from tests.buying.clients import CENT, Slow, only_payment, wait_for_delivery
from tests.buying.stalls import Said
from tests.system.api import ok

TEN = Decimal(10)
GET_ONCE = """
import sys, decimal, httpx, paylatch
paying = paylatch.Transport(*sys.argv[1:3], max_amount=decimal.Decimal(10))
httpx.Client(transport=paying, timeout=60).get(sys.argv[3])
"""


@pytest.fixture(autouse=True)
def own_notes(monkeypatch, tmp_path):
    monkeypatch.setenv("PAYLATCH_STATE", str(tmp_path))


@pytest.fixture
def buyer(new_buyer, stall):
    return new_buyer(origins=[stall.url])


@pytest.fixture
def connect(buyer, stall):
    """Each client has a transport of its own, as a new process would."""
    made = []

    def make(**options):
        paying = Transport(buyer.url, buyer.agent.token, **{"max_amount": TEN, **options})
        made.append(httpx.Client(transport=paying, base_url=stall.url, timeout=60))
        return made[-1]

    yield make
    for client in made:
        client.close()


def payment_of(response):
    return response.extensions["paylatch_payment"]


def test_the_clients_fetch_once_under_one_id_and_type_the_result(buyer, stall):
    request = FetchRequest("oslo", f"{stall.url}/weather", max_amount=TEN, method="POST", body="ø")

    async def again():
        async with AsyncClient(buyer.url, buyer.agent.token) as client:
            return await client.fetch(request)

    with Client(buyer.url, buyer.agent.token) as client:
        bought = client.fetch(request)
        free = client.fetch(FetchRequest("free", f"{stall.url}/free", max_amount=TEN))

    assert (free.payment, free.response.status) == (None, 200)
    assert asyncio.run(again()).response == bought.response
    assert (
        "serial" in bought.response.json() and bought.response.text == bought.response.body.decode()
    )
    purchase = bought.payment.purchase
    assert (purchase.url, purchase.delivered, purchase.response_status) == (request.url, True, 200)
    assert (bought.payment.amount, buyer.spent()) == (Decimal("0.01"), [CENT])


def test_the_client_can_wait_for_a_person(buyer, stall):
    request = FetchRequest("report", f"{stall.url}/report", max_amount=TEN)
    with Client(buyer.url, buyer.agent.token) as client, ThreadPoolExecutor() as pool:
        at_once = client.fetch(request)
        patient = pool.submit(client.fetch, request, for_person=True, timeout_s=60)
        buyer.approve("report")

        assert (at_once.payment.status, at_once.response) == ("awaiting_approval", None)
        assert patient.result().response.status == 200
    assert buyer.spent() == [5_000_000]


def test_polling_buys_afresh_and_the_seller_sees_no_token(buyer, stall, connect, tmp_path):
    client = connect()

    serials = {client.get("/weather", headers={"X-Mine": "1"}).json()["serial"] for _ in range(2)}

    assert payment_of(client.get("/free")) is None
    assert (len(serials), buyer.spent()) == (2, [CENT, CENT])
    assert stall.signatures[0].headers["x-mine"] == "1"
    assert buyer.agent.token not in repr(stall.seen)
    assert list((tmp_path / "unfinished").iterdir()) == []


def test_a_retry_gets_the_response_that_came_after_its_timeout(buyer, stall, connect):
    client = connect()
    with Slow(stall) as slow:
        while not stall.signatures:  # A busy machine may need several tries to get this far.
            with pytest.raises(httpx.TimeoutException, match="buys nothing twice"):
                client.get("/weather", timeout=0.5, headers={"traceparent": os.urandom(4).hex()})
        slow.wait_until_paid()
    wait_for_delivery(buyer)

    retried = client.get("/weather")

    assert payment_of(retried).intent_id == only_payment(buyer)["intent_id"]
    assert (retried.status_code, buyer.spent()) == (200, [CENT])


def test_a_killed_program_gets_its_purchase_after_a_restart(buyer, stall, connect):
    command = [sys.executable, "-c", GET_ONCE, buyer.url, buyer.agent.token, f"{stall.url}/weather"]
    with Slow(stall) as slow, subprocess.Popen(command) as program:
        slow.wait_until_paid()
        program.kill()
    wait_for_delivery(buyer)

    assert (connect().get("/weather").status_code, buyer.spent()) == (200, [CENT])


def test_a_cancelled_task_and_its_retries_share_one_purchase(buyer, stall):
    async def story():
        paying = AsyncTransport(buyer.url, buyer.agent.token, max_amount=TEN)
        async with httpx.AsyncClient(transport=paying, base_url=stall.url, timeout=60) as client:
            with Slow(stall) as slow:
                first = asyncio.create_task(client.get("/weather"))
                await asyncio.to_thread(slow.wait_until_paid)
                first.cancel()
            return await asyncio.gather(*(client.get("/weather") for _ in range(3)))

    assert len({response.json()["serial"] for response in asyncio.run(story())}) == 1
    assert buyer.spent() == [CENT]


def test_a_sellers_error_is_returned_again_and_not_bought_again(buyer, stall, connect):
    stall.paid = lambda seen: stall.forward(seen)._replace(status=500)
    client = connect()

    # httpx makes up a new boundary for each of these bodies.
    tries = [client.post("/weather", files={"city": ("a.txt", b"Oslo")}) for _ in range(2)]

    assert [each.status_code for each in tries] == [500, 500]
    assert payment_of(tries[1]).intent_id == payment_of(tries[0]).intent_id
    assert payment_of(tries[1]).purchase.delivered is False
    assert buyer.spent() == [CENT]


def test_a_lost_response_is_bought_again_only_if_a_person_agrees(buyer, stall, connect):
    stall.paid = lambda seen: stall.forward(seen) and None
    for _ in range(2):
        with pytest.raises(paylatch.PurchaseUndelivered, match="paid") as lost:
            connect().get("/weather")
    with pytest.raises(paylatch.PurchaseWaiting) as later:
        connect(retry_window_s=0).get("/weather")

    assert later.value.payment.duplicate_of == lost.value.intent_id
    assert buyer.spent() == [CENT]


def test_a_purchase_that_the_chain_proved_unpaid_goes_on_under_a_new_id(buyer, stall, connect):
    client, stall.paid = connect(), lambda _: Said(503)
    requests = [("/weather?a", {}), ("/weather?b", {"Idempotency-Key": "b"})]
    unspent = [payment_of(client.get(path, headers=headers)) for path, headers in requests]
    stall.paid = stall.forward
    for payment in unspent:
        buyer.agent.reaches(payment.intent_id, "failed")

    bought = [client.get(path, headers=headers) for path, headers in requests]

    assert [each.status_code for each in bought] == [200, 200]
    assert payment_of(bought[1]).intent_id == f"{unspent[1].intent_id}:try-2"
    assert client.get(requests[1][0], headers=requests[1][1]).json() == bought[1].json()
    assert buyer.spent() == [CENT, CENT]


def test_a_name_is_one_purchase_on_any_machine(buyer, connect, tmp_path):
    here, there = connect(), connect(state=tmp_path / "elsewhere")
    names = {"headers": {"Idempotency-Key": "a b/c"}}, {"extensions": {"paylatch_intent_id": "n"}}

    for name in names:
        assert here.get("/weather", **name).json() == there.get("/weather", **name).json()
        with pytest.raises(paylatch.PurchaseRefused) as other:
            there.get("/weather?city=Rome", **name)
        assert other.value.code == "intent_conflict"
    assert buyer.agent.payment("n")["amount"].startswith("0.01")
    assert buyer.spent() == [CENT, CENT]


def test_a_retry_goes_on_after_an_approval_but_not_after_a_rejection(buyer, connect):
    client = connect()
    for verdict in ("approve", "reject"):
        with pytest.raises(paylatch.PurchaseWaiting, match="approval") as waiting:
            client.get(f"/report?{verdict}")
        buyer.approve(waiting.value.intent_id, verdict)

    assert client.get("/report?approve").status_code == 200
    with pytest.raises(paylatch.PurchaseDenied, match="same answer") as rejected:
        client.get("/report?reject")
    assert rejected.value.intent_id == waiting.value.intent_id
    assert buyer.spent() == [5_000_000]


def test_a_denial_is_decided_anew_once_its_cause_is_gone(buyer, connect):
    client, named = connect(), {"extensions": {"paylatch_intent_id": "n"}}
    ok(buyer.owner.post("/v1/agents/ops/pause"))
    denied = []
    for name in ({}, named, named, named):
        with pytest.raises(paylatch.PurchaseDenied, match="decided anew") as denial:
            client.get("/weather", **name)
        denied.append(denial.value.payment.intent_id)
    ok(buyer.owner.post("/v1/agents/ops/resume"))

    assert denied[1:] == ["n", "n:try-2", "n:try-3"]
    assert payment_of(client.get("/weather", **named)).intent_id == "n:try-4"
    assert (client.get("/weather").status_code, buyer.spent()) == (200, [CENT, CENT])


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "k"}], ids=["unnamed", "named"])
def test_a_bought_redirect_is_not_bought_again_when_its_target_fails(buyer, stall, headers):
    stall.paid = lambda seen: stall.forward(seen) and Said(303, {"location": "/file"})
    files = iter([None, Said(200, body=b"goods")])
    stall.unpaid = lambda seen: next(files) if seen.path == "/file" else stall.forward(seen)
    paying = Transport(buyer.url, buyer.agent.token, max_amount=TEN)

    with httpx.Client(transport=paying, headers=headers, follow_redirects=True, timeout=60) as http:
        with pytest.raises(httpx.NetworkError, match="seller_unreachable"):
            http.get(f"{stall.url}/weather")
        assert [seen.path for seen in stall.seen].count("/file") == 1
        assert http.get(f"{stall.url}/weather").text == "goods"
    assert buyer.spent() == [CENT]


def test_refusals_name_their_cause_and_sign_nothing(buyer, stall, seller, connect):
    client = connect(max_amount=Decimal("0.001"))
    for url, code in (("/weather", "price_above_max"), (seller.url, "origin_not_allowed")):
        with pytest.raises(httpx.TransportError, match=code) as refused:
            client.get(url)
        assert (refused.value.code, refused.value.payment) == (code, None)
    with pytest.raises(paylatch.PurchaseRefused, match="binary"):
        client.post("/weather", content=b"\xff\xfe")
    with pytest.raises(paylatch.PurchaseRefused, match="token"):
        client.get("/free", headers={"Authorization": f"Bearer {buyer.agent.token}"})

    assert (len(stall.seen), stall.signatures, buyer.spent()) == (1, [], [])


def test_the_example_pays_for_three_of_its_four_requests(buyer, stall):
    example = Path(__file__).parents[2] / "examples" / "httpx_buyer.py"
    env = {**os.environ, "PAYLATCH_URL": buyer.url, "PAYLATCH_TOKEN": buyer.agent.token}

    ran = subprocess.run([sys.executable, example, stall.url], env=env, capture_output=True)

    lines = ran.stdout.splitlines()
    assert (ran.returncode, len(lines), len(set(lines))) == (0, 4, 3), ran
    assert buyer.spent() == [CENT] * 3
