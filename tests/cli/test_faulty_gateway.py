"""What a real stack does not do on request, played by a scripted server on loopback."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from msgspec.structs import replace

from paylatch_common.device_key import DeviceKey
from paylatch_common.http import Api, NoAnswer
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    FindingStatement,
    PayeeRequestStatement,
)
from tests.cli.terminal import as_json, ok, refused, run

HANG_UP = b""
STATEMENT = ApprovalStatement(
    *("ledger", "acme", "2099-01-01T00:00:00Z", "inv-088", 1, "ops", "nord", "sandbox", "DE89"),
    *("120.00", "EUR", "approve"),
)
SOME_TIME = "2099-01-01T00:00:00Z"
PAYMENT = {
    "intent_id": "inv-088",
    "agent": "ops",
    "payee": "nord",
    "amount": "120.00",
    "currency": "EUR",
    "status": "awaiting_approval",
    "retry": "same_id",
    "next_step": "",
    "frozen": False,
    "checks": [],
    "created_at": SOME_TIME,
    "updated_at": SOME_TIME,
    **dict.fromkeys(("reason", "refund_of", "reverses", "reference", "run", "task", "description")),
    **dict.fromkeys(("provider_ref", "duplicate_of", "expires_at", "approval_expires_at")),
}
SHOWN = {
    "payment": PAYMENT,
    "round": 1,
    "rail": "sandbox",
    "destination": "DE89",
    "timezone": "UTC",
    "payee_name": "Nord",
    "original_ref": None,
    "reasons": [],
    "answers": [],
    "wait": None,
}
APPROVE = ("approve", "inv-088", "--approver", "maria", "--yes")
FINDING = FindingStatement(
    *("ledger", "acme", "2099-01-01T00:00:00Z", "case-7", "inv-088", 1),
    *("120.00", "EUR", "paid", "tr_1"),
)
CLOSE = ("case", "close", "case-7", "--paid", "tr_1", "--note", "Statement 12", "--yes")
REQUEST = PayeeRequestStatement(
    *("ledger", "acme", "2099-01-01T00:00:00Z", "sud", "ops", "Sud", None),
    *({"sandbox": "OLD"}, {"sandbox": "NEW\u202e\x1b[2J"}, 7, 3, "approve"),
)
ASKED = {
    "id": "sud",
    "agent": "ops",
    "name": "Sud",
    "destinations": REQUEST.new,
    "briefing": {"saved": None, "lookalikes": [], "follows_rejection": False},
    "status": "awaiting_approval",
    "next_step": "",
    "category": None,
    "rejection_note": None,
    "approvals_required": 1,
    "approved_by": [],
    "expires_at": SOME_TIME,
    "created_at": SOME_TIME,
}
SAVE = ("payee", "requests", "approve", "sud", "--approver", "maria", "--yes")


def answer(status, body):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.0 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(content), content)


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, body))
        script = self.server.script
        self.wfile.write(script.pop(0) if len(script) > 1 else script[0])

    do_POST = do_GET


@pytest.fixture
def gateway(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("PAYLATCH_URL", server.url)
        monkeypatch.setenv("PAYLATCH_TOKEN", "a-token")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_same_request_is_repeated_after_a_503_or_a_lost_connection(gateway):
    gateway.script = [
        answer(503, {"code": "unavailable"}),
        HANG_UP,
        answer(201, {"id": "x", "token": "t"}),
    ]

    assert ok("token", "issue", "x", "--role", "auditor") == "t"
    assert len(gateway.seen) == 3
    assert len(set(gateway.seen)) == 1


def test_giving_up_on_a_write_says_that_its_outcome_is_not_known(gateway):
    gateway.script = [HANG_UP]

    with Api(gateway.url, "t", retry_for_s=0.2) as api, pytest.raises(NoAnswer, match="not known"):
        api.post("/v1/payments", {})


def test_a_write_that_never_connected_changed_nothing():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with Api(url, "t", retry_for_s=0) as api, pytest.raises(NoAnswer, match="Nothing was"):
            api.post("/v1/payments", {})


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (answer(409, {"code": "clash", "detail": "No\x1b[2J."}), r"Error: No\x1b[2J. (clash)"),
        (answer(404, b"<html>"), "http_404"),
        (answer(200, b"<html>"), "Is it a Paylatch gateway?"),
        (answer(200, {"hello": 1}), "Is it a Paylatch gateway?"),
    ],
    ids=["problem", "other error", "not JSON", "other JSON"],
)
def test_any_other_answer_is_reported_at_once(gateway, reply, message):
    gateway.script = [reply]

    assert message in refused("whoami")
    assert len(gateway.seen) == 1


@pytest.mark.parametrize(
    "text",
    [replace(STATEMENT, intent_id="other").text, replace(STATEMENT, verdict="reject").text, "{}"],
    ids=["intent", "verdict", "no statement"],
)
def test_a_statement_that_was_not_asked_for_is_not_signed(gateway, text):
    ok("approver", "key")
    gateway.script = [answer(200, {"statement": text})]

    assert "Nothing was signed" in refused(*APPROVE)
    assert [method for method, *_ in gateway.seen] == ["GET"]


@pytest.mark.parametrize(
    "other",
    [
        {"amount": "1200.00"},
        {"currency": "USD"},
        {"payee": "sud"},
        {"destination": "MT84"},
        {"round": 2},
        {"execute_at": SOME_TIME},
        {"capture": "manual"},
        {"url": "https://shop.example/"},
    ],
    ids=lambda other: next(iter(other)),
)
def test_a_statement_that_differs_from_what_is_shown_is_not_signed(gateway, other):
    ok("approver", "key")
    gateway.script = [
        answer(200, {"statement": replace(STATEMENT, **other).text}),
        answer(200, SHOWN),
    ]

    assert f"differ in {next(iter(other))}." in refused(*APPROVE)
    assert {method for method, *_ in gateway.seen} == {"GET"}


def test_without_an_etag_a_policy_is_read_but_not_edited(gateway):
    gateway.script = [answer(200, {"currency": "EUR", "per_payment": "1.00", "payees": []})]

    assert as_json("policy", "show", "ops")["currency"] == "EUR"
    assert "no ETag" in refused("policy", "set", "ops", "--daily", 5)
    assert {method for method, *_ in gateway.seen} == {"GET"}


def test_an_approval_whose_answer_was_lost_is_a_success(gateway):
    ok("approver", "key")
    signature = DeviceKey.load(Path("device.key")).sign(STATEMENT.text)
    approval = {"approver": "maria", "device": "pc", "verdict": "approve", "at": SOME_TIME}
    approval["signature"] = signature
    gateway.script = [
        answer(200, {"statement": STATEMENT.text}),
        answer(200, SHOWN),
        HANG_UP,
        answer(409, {"code": "not_awaiting_approval"}),
        answer(200, PAYMENT | {"status": "settled", "approvals": [approval]}),
    ]

    assert as_json(*APPROVE)["status"] == "settled"


@pytest.mark.parametrize("other", [{"case": "case-8"}, {"provider_ref": "tr_2"}])
def test_a_finding_that_was_not_asked_for_is_not_signed(gateway, other):
    ok("approver", "key")
    gateway.script = [answer(200, {"statement": replace(FINDING, **other).text})]

    assert "Nothing was signed" in refused(*CLOSE)
    assert [method for method, *_ in gateway.seen] == ["GET"]


def test_a_finding_whose_answer_was_lost_is_a_success(gateway):
    maria = {"id": "maria", "public_key": ok("approver", "key"), "revoked": False}
    maria |= {"person": "maria", "name": "Maria", "device": "pc"}
    signature = DeviceKey.load(Path("device.key")).sign(FINDING.text)
    entry = {"events": [{"type": "finding_signed", "signed": {"signature": signature}}]}
    gateway.script = [
        answer(200, {"statement": FINDING.text}),
        answer(200, {"items": [maria], "next": None}),
        HANG_UP,
        answer(409, {"code": "case_closed"}),
        answer(200, {"items": [entry], "next": None}),
        answer(200, {"status": "settled"}),
    ]

    assert as_json(*CLOSE)["status"] == "settled"


@pytest.mark.parametrize(
    "other", [{"payee": "nord"}, {"verdict": "reject"}, {"new": {"sandbox": "OTHER"}}]
)
def test_a_payee_request_that_is_not_the_one_shown_is_not_signed(gateway, other):
    ok("approver", "key")
    gateway.script = [
        answer(200, {"statement": replace(REQUEST, **other).text}),
        answer(200, ASKED),
    ]

    assert "Nothing was signed" in refused(*SAVE)
    assert {method for method, *_ in gateway.seen} == {"GET"}


def test_a_payee_is_shown_from_its_statement_and_a_lost_answer_is_a_success(gateway):
    ok("approver", "key")
    gateway.script = [
        answer(200, {"statement": REQUEST.text}),
        answer(200, ASKED),  # It does not admit that the payee exists.
        HANG_UP,
        answer(409, {"code": "not_awaiting_approval"}),
        answer(200, {**ASKED, "status": "approved"}),
    ]

    ran = run(*SAVE)

    assert (ran.code, ran.out) == (0, "Saved payee sud. ops may now pay it.\n")
    assert '"OLD", which this REPLACES' in ran.err and r'"NEW\u202e\x1b[2J"' in ran.err


def test_a_broken_download_leaves_the_earlier_export(gateway):
    Path("audit.jsonl").write_text("earlier")
    gateway.script = [answer(200, b"{}\n{}\n")[:-3]]

    assert "broke off" in refused("audit", "export", "audit.jsonl")
    assert os.listdir() == ["audit.jsonl"]
    assert Path("audit.jsonl").read_text() == "earlier"


def test_the_dev_stacks_operator_token_goes_to_no_other_gateway(gateway, monkeypatch):
    monkeypatch.delenv("PAYLATCH_TOKEN")
    Path("dev.json").write_text(json.dumps({"url": f"{gateway.url}/dev", "operator_token": "t"}))

    assert "operator's token" in refused("account", "reissue-token", "acme", "--data", ".")
    assert gateway.seen == []
