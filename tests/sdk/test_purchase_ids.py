"""Which intent ID a transport sends, when the gateway is what fails. It is a script on loopback."""

import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

import paylatch
from paylatch import _fetching as fetching
from paylatch._purchase_ids import UnnamedPurchases
from paylatch._unfinished import Unfinished
from paylatch_common.flow import drive
from paylatch_common.http import Api

URL = "http://127.0.0.1/weather"
LOST = None


def answered(status=200, **headers):
    response = {"status": status, "headers": headers, "body_base64": "aGk="}
    return 200, {"payment": None, "response": response}


def refused(status, code):
    return status, {"code": code, "detail": "No."}


class Gateway(BaseHTTPRequestHandler):
    def do_GET(self):
        agent = self.headers["Authorization"].split("_")[1]
        is_whoami = self.path == "/v1/whoami"
        self.say(
            *(200, {"account": "a", "agent": agent}) if is_whoami else refused(404, "not_found")
        )

    def do_POST(self):
        document = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.ids.append(document["intent_id"])
        if (answer := self.server.answers.pop(0)) is not LOST:
            self.say(*answer)

    def say(self, status, document):
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@pytest.fixture
def gateway():
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.ids, server.answers = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def get(gateway, tmp_path):
    def once(*answers, token="plt_ops_1", port=gateway.server_port, **options):
        gateway.answers += answers
        url = f"http://127.0.0.1:{port}"
        paying = paylatch.Transport(url, token, max_amount=Decimal(1), state=tmp_path)
        with httpx.Client(transport=paying, timeout=options.pop("timeout", 60)) as client:
            return client.get(URL, **options)

    return once


def test_a_lost_answer_is_asked_for_again_under_the_same_id(gateway, get):
    response = get(LOST, refused(503, "unavailable"), refused(409, "nonce_taken"), answered())

    assert (response.text, response.headers["content-length"]) == ("hi", "2")
    assert len(gateway.ids) == 4 and len(set(gateway.ids)) == 1


def test_a_sellers_failure_is_not_retried_since_it_may_have_seen_the_request(gateway, get):
    with pytest.raises(paylatch.PurchaseUnreachable):
        get(refused(502, "seller_unreachable"))
    with pytest.raises(paylatch.PurchaseRefused):
        get(refused(502, "response_too_large"))

    assert len(gateway.ids) == 2


def test_a_refusal_after_a_lost_answer_is_no_proof_that_nothing_was_paid(gateway, get):
    with pytest.raises(paylatch.OutcomeUnknown, match="not known") as doubt:
        get(LOST, refused(422, "price_above_max"))

    assert doubt.value.intent_id == gateway.ids[0]


def test_only_a_good_response_that_can_be_read_ends_a_purchase(gateway, get):
    get(answered(503))
    with pytest.raises(httpx.DecodingError):
        get(answered(**{"content-encoding": "gzip"}))
    get(answered(), token="plt_ops_replaced", headers={"Cookie": "a=1", "X-Retry-Count": "2"})
    get(answered())

    assert [each == gateway.ids[0] for each in gateway.ids] == [True, True, True, False]


def test_another_agent_user_or_part_is_another_purchase(gateway, get):
    get(answered(503))
    get(answered(503), token="plt_travel_1")
    for name in ("Authorization", "Range", "Accept"):
        get(answered(503), headers={name: "other"})

    assert len(set(gateway.ids)) == 5


def test_the_requests_timeout_also_ends_the_retries_of_a_gateway_that_is_down(get):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(httpx.TransportError) as down:
            get(port=not_listening.getsockname()[1], timeout=0.2)

    assert down.value.request.url == URL and down.value.intent_id is None


def test_racing_callers_share_one_note_and_a_late_one_cannot_finish_the_next(tmp_path):
    unfinished = Unfinished(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        notes = list(pool.map(unfinished.note, ["id-1"] * 64))
    [first] = {note for note, _ in notes}
    first.finish()
    second, is_new = unfinished.note("id-1")
    first.finish()

    assert sum(made for _, made in notes) == 1 and is_new
    assert unfinished.note("id-1") == (second, False) and second != first


def test_only_notes_that_were_long_unused_are_swept_away(tmp_path):
    old, renewed = (Unfinished(tmp_path).note(digest)[0] for digest in ("id-1", "id-2"))
    for path in (old.path, old.path.parent, renewed.path.parent):
        os.utime(path, (0, 0))

    Unfinished(tmp_path)

    assert list((tmp_path / "unfinished").iterdir()) == [renewed.path.parent]


def test_a_program_that_keeps_running_sweeps_too(tmp_path, monkeypatch):
    unfinished = Unfinished(tmp_path)
    old, _ = unfinished.note("id-1")
    later = time.time() + 32 * 86_400
    monkeypatch.setattr("paylatch._unfinished.time", SimpleNamespace(time=lambda: later))

    unfinished.note("id-2")

    assert not old.path.parent.exists()


def test_another_run_task_or_currency_does_not_take_over_an_unfinished_id(gateway, tmp_path):
    request = {"method": "GET", "url": URL, "currency": "USDC"}
    others = ({}, {}, {"run": "r"}, {"task": "t"}, {"currency": "EUR"})
    with Api(f"http://127.0.0.1:{gateway.server_port}", "plt_ops_1") as api:
        notes = [drive(api, UnnamedPurchases(tmp_path).note_for(request | it)) for it in others]

    assert notes[0] == notes[1] and len(set(notes)) == 4


def test_a_purchase_that_cannot_be_sent_is_asked_for_less_and_less_often():
    payment = {"status": "authorized", "frozen": False, "purchase": {"delivered": None}}
    flow = fetching.fetch({"intent_id": "w"}, 60)
    next(flow)
    pauses = []
    for _ in range(6):
        pauses.append(flow.send({"payment": payment, "response": None}))
        assert next(flow).path == "/v1/fetch"

    assert pauses == [0.25, 0.5, 1, 2, 4, 4]


def test_a_folder_that_cannot_hold_notes_is_named_before_any_request(tmp_path):
    (file := tmp_path / "file").touch()

    with pytest.raises(paylatch.PaylatchError, match="PAYLATCH_STATE"):
        paylatch.Transport("http://127.0.0.1", "plt_a", max_amount=Decimal(1), state=file)
