import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from paylatch_schemas.settling import Answer
from paylatch_services.sandbox.books import NEITHER
from paylatch_services.sandbox.client import SandboxClient
from paylatch_services.sandbox.errors import SandboxError
from paylatch_services.sandbox.server import running_bank
from tests.rails.samples import KEY, SECRET, fence, inquire, order_for, rail_at, send
from tests.rails.scripted_service import reply, scripted_service
from tests.waiting import eventually

pytestmark = pytest.mark.slow

PAID = Answer("succeeded", "sbx_000001", 120_00, "EUR")
SERVE = [sys.executable, "-c", "from paylatch_services.sandbox.server import serve; serve()"]


@pytest.fixture
def bank(tmp_path):
    with running_bank(tmp_path, secret=SECRET) as client:
        yield client


@pytest.mark.parametrize(
    ("fault", "heard"),
    [
        ("drop_answer", Answer("no_answer", reason="connection lost")),
        ("timeout_after", Answer("no_answer", reason="timeout")),
        ("error_after", Answer("no_answer", reason="HTTP 500")),
        ("changed_shape", Answer("no_answer", reason="unreadable reply: key is missing or wrong")),
        ("no_reference", Answer("succeeded", None, 120_00, "EUR")),
        ("wrong_amount", Answer("succeeded", "sbx_000001", 120_01, "EUR")),
    ],
)
def test_an_inquiry_finds_the_payment_behind_a_bad_answer(bank, fault, heard):
    rail = rail_at(bank.url, timeout_s=1)
    bank.arm(fault)
    assert [send(rail), inquire(rail), send(rail)] == [heard, PAID, PAID]
    assert (len(bank.transfers()), bank.sends_seen()) == (1, 2)


def test_a_duplicate_is_two_rows_of_its_intent(tmp_path):
    with running_bank(tmp_path, NEITHER, secret=SECRET) as bank:
        for intent_id in ("a", "b", "a"):
            send(rail_at(bank.url), order_for(intent_id))
        assert [row.provider_ref for row in bank.transfers("a")] == ["sbx_000001", "sbx_000003"]
        assert bank.sends_seen("b") == 1


def test_a_send_after_its_deadline_does_not_run(bank):
    assert send(rail_at(bank.url), not_after_ms=1000) == Answer("not_run", reason="HTTP 408")
    assert bank.transfers() == []


def test_a_payment_can_be_completed_returned_and_forgotten(bank):
    rail = rail_at(bank.url)
    bank.arm("pending", delay_s=3600)
    assert (send(rail).result, bank.transfers()) == ("pending", [])
    with pytest.raises(SandboxError, match="no successful payment"):
        bank.return_payment(KEY)
    bank.complete(KEY)
    assert inquire(rail) == PAID
    bank.return_payment(KEY)
    assert inquire(rail).result == "returned"
    bank.forget_keys()
    assert inquire(rail) == Answer("not_found")
    assert [row.returned for row in bank.transfers()] == [True]


def test_an_outage_spares_the_controls(bank):
    rail = rail_at(bank.url)
    bank.start_outage(3600)
    assert send(rail) == inquire(rail) == Answer("no_answer", reason="HTTP 503")
    bank.clear_faults()
    assert send(rail) == PAID


def test_another_secret_can_neither_pay_nor_control(bank):
    assert send(rail_at(bank.url, secret="other")).reason == "HTTP 401"
    with SandboxClient(bank.url, "other") as stranger, pytest.raises(SandboxError, match="401"):
        stranger.arm("decline")
    assert bank.sends_seen() == 0


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [("/payments", {"key": KEY}, "intent_id"), ("/control/faults", {"fault": "fire"}, "fault")],
)
def test_a_bad_request_names_the_field(bank, path, body, field):
    headers = {"Authorization": f"Bearer {SECRET}"}
    response = httpx.post(bank.url + path, json=body, headers=headers, trust_env=False)
    assert response.status_code == 400
    assert field in response.json()["error"]


def test_each_change_is_announced_with_a_signature_until_it_is_taken(tmp_path):
    with (
        scripted_service(reply(503), reply(204)) as gateway,
        running_bank(tmp_path, secret=SECRET, callback_url=gateway.url) as bank,
    ):
        rail = rail_at(bank.url)
        bank.arm("pending", delay_s=0.1)
        send(rail)
        eventually(lambda: len(gateway.requests) == 3)
    heard = [rail.read_callback(seen.headers, seen.body) for seen in gateway.requests]
    assert sorted(answer.result for _, answer in heard) == ["pending", "pending", "succeeded"]
    assert (KEY, PAID) in heard


@contextmanager
def bank_process(data):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "PAYLATCH_DATA": str(data),
        "PAYLATCH_BANK_PORT": str(port),
        "PAYLATCH_BANK_SECRET": SECRET,
    }
    url = f"http://127.0.0.1:{port}"

    def is_healthy():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/healthz", trust_env=False).is_success
        return False

    with subprocess.Popen(SERVE, env=os.environ | settings) as process:
        try:
            eventually(is_healthy)
            with SandboxClient(url, SECRET) as client:
                yield process, client
        finally:
            process.kill()


def test_the_books_survive_a_kill_and_sigterm_is_a_clean_stop(tmp_path):
    cancelled = order_for("cancelled")
    with bank_process(tmp_path) as (process, bank):
        fence(rail_at(bank.url), cancelled.key)
        send(rail_at(bank.url))
        process.kill()
    with bank_process(tmp_path) as (process, bank):
        rail = rail_at(bank.url)
        assert [send(rail), send(rail, cancelled)] == [PAID, Answer("cancelled")]
        assert send(rail, order_for("new")).provider_ref == "sbx_000002"
        assert [row.intent_id for row in bank.transfers()] == ["inv-088", "new"]
        process.terminate()
        assert process.wait(timeout=10) == 0


def test_a_bad_setting_is_named(tmp_path):
    settings = {"PAYLATCH_DATA": str(tmp_path), "PAYLATCH_BANK_PORT": "http"}
    ended = subprocess.run(SERVE, env=os.environ | settings, capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.startswith("PAYLATCH_BANK_PORT: ")


def test_only_faults_that_hit_a_send_are_listed_as_applied(bank):
    bank.arm("error_before", intent_id="a")
    bank.arm("error_after", intent_id="never-sent")
    for intent_id in ("a", "a", "b"):
        send(rail_at(bank.url), order_for(intent_id))
    assert bank.faults_applied() == [("a", "error_before")]
