import json
import socket
import time
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from paylatch_schemas.settling import Answer
from paylatch_services.rails import ForgedCallback, UnreadableCallback
from tests.rails.samples import KEY, SECRET, fence, inquire, rail_at, send
from tests.rails.scripted_service import reply, scripted_service

PENDING = json.dumps({"key": KEY, "status": "pending"}).encode()
NOWHERE = "http://127.0.0.1:9"  # For callbacks, which make no request.


def test_requests_follow_the_protocol():
    with scripted_service(reply(200, PENDING)) as service:
        rail = rail_at(service.url + "/v2/")
        answers = [send(rail, not_after_ms=1_800_000_000_500), inquire(rail), fence(rail)]

    assert answers == [Answer("pending")] * 3
    assert [request.line for request in service.requests] == [
        "POST /v2/payments",
        f"GET /v2/payments/{KEY}",
        f"POST /v2/payments/{KEY}/cancel",
    ]
    assert {seen.headers["Authorization"] for seen in service.requests} == {f"Bearer {SECRET}"}
    sent = service.requests[0]
    assert sent.headers["Idempotency-Key"] == KEY
    assert sent.headers["Paylatch-Not-After"] == "2027-01-15T08:00:00.500Z"
    assert json.loads(sent.body) == {
        "key": KEY,
        "intent_id": "inv-088",
        "amount_minor": 120_00,
        "currency": "EUR",
        "source": "main",
        "destination": "NL02ABNA0123456789",
        "reference": None,
        "refund_of": None,
    }


def test_a_refused_connection_is_not_run_for_a_send_only():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        rail = rail_at(f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        results = [request(rail).result for request in (send, inquire, fence)]
    assert results == ["not_run", "no_answer", "no_answer"]


@pytest.mark.parametrize("ask", [send, inquire, fence])
@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (lambda wire: None, "connection lost"),
        (lambda wire: wire.write(b"220 mail ready\r\n\r\n"), "unreadable reply: not HTTP"),
        (
            lambda wire: wire.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + PENDING),
            "connection lost",
        ),
        (reply(307, header="Location: /elsewhere"), "HTTP 307"),
        (reply(200, PENDING + b" " * 1_000_000), "unreadable reply: too large"),
    ],
)
def test_a_broken_reply_is_no_answer_after_one_request(ask, script, reason):
    with scripted_service(script) as service:
        assert ask(rail_at(service.url)) == Answer("no_answer", reason=reason)
    assert len(service.requests) == 1


def test_the_timeout_bounds_a_reply_that_trickles():
    def trickle(wire):
        wire.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
        while wire.write(b" "):
            time.sleep(0.02)

    with scripted_service(trickle) as service:
        assert send(rail_at(service.url, timeout_s=0.4)) == Answer("no_answer", reason="timeout")


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with scripted_service(reply(502)) as proxy, scripted_service(reply(200, PENDING)) as service:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        assert send(rail_at(service.url)) == Answer("pending")
    assert proxy.requests == []


def test_a_rail_that_cannot_cancel_is_not_asked_to():
    with scripted_service(reply(200, PENDING)) as service:
        assert fence(rail_at(service.url, can_cancel=False)).result == "no_answer"
    assert service.requests == []


def signed(body, secret=SECRET, age=timedelta()):
    at = datetime.now(UTC) - age
    return {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": str(int(at.timestamp())),
        "Webhook-Signature": Webhook(secret).sign("msg_1", at, body),
    }


def test_a_signed_callback_gives_its_key_and_answer():
    assert rail_at(NOWHERE).read_callback(signed(PENDING), PENDING) == (KEY, Answer("pending"))


def test_a_secret_that_is_not_base64_signs_with_its_own_bytes():
    rail = rail_at(NOWHERE, secret="12345")
    assert rail.read_callback(signed(PENDING, b"12345"), PENDING)[0] == KEY


@pytest.mark.parametrize(
    "headers",
    [
        dict,
        lambda: signed(b"{}"),
        lambda: signed(PENDING, secret="whsec_b3RoZXI="),
        lambda: signed(PENDING, age=timedelta(minutes=6)),
        lambda: signed(PENDING) | {"Webhook-Signature": "v1,\udcff"},
        lambda: signed(PENDING) | {"Webhook-Timestamp": "soon"},
    ],
)
def test_a_callback_without_a_good_signature_is_forged(headers):
    with pytest.raises(ForgedCallback):
        rail_at(NOWHERE).read_callback(headers(), PENDING)


@pytest.mark.parametrize("body", [b"\xff", b'{"status": "failed"}'])
def test_a_signed_callback_without_a_result_is_unreadable(body):
    with pytest.raises(UnreadableCallback):
        rail_at(NOWHERE).read_callback(signed(body), body)
