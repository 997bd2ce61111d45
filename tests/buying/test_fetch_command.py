"""`paylatch fetch`, judged by what left the wallet."""

import base64
import json
import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.buying.clients import CENT, Slow, only_payment, wait_for_delivery
from tests.buying.stalls import Said
from tests.cli.terminal import run
from tests.system.api import ok

COMMAND = [sys.executable, "-m", "paylatch", "fetch", "--max", "10"]
BINARY = bytes(range(256))


@pytest.fixture
def buyer(new_buyer, stall, monkeypatch, tmp_path):
    made = new_buyer(origins=[stall.url])
    monkeypatch.setenv("PAYLATCH_URL", made.url)
    monkeypatch.setenv("PAYLATCH_TOKEN", made.agent.token)
    monkeypatch.setenv("PAYLATCH_STATE", str(tmp_path))
    return made


@pytest.fixture
def fetch(buyer, stall):
    return lambda path, *more, **typed: run("fetch", stall.url + path, "--max", 10, *more, **typed)


def test_a_repeat_buys_again_unless_the_purchase_is_named(buyer, fetch):
    first, second = fetch("/weather"), fetch("/weather", "--json", "--wait")
    bought = json.loads(second.out)
    again = fetch("/weather", "--id", bought["payment"]["intent_id"])

    assert (first.code, second.code, again.code) == (0, 0, 0)
    assert "0.01" in first.err and "buys again" in first.err and "buys nothing" in again.err
    assert first.out != again.out == base64.b64decode(bought["response"]["body_base64"]).decode()
    assert (bought["payment"]["status"], buyer.spent()) == ("settled", [CENT, CENT])


def test_an_interrupted_command_says_what_is_safe_and_its_repeat_buys_nothing(buyer, stall):
    stall.forward = lambda seen, forward=stall.forward: forward(seen)._replace(body=BINARY)
    command = [*COMMAND, f"{stall.url}/weather"]
    with Slow(stall) as slow, subprocess.Popen(command, stderr=subprocess.PIPE) as first:
        slow.wait_until_paid()
        first.send_signal(signal.SIGINT)
        said = first.communicate()[1].decode()
    wait_for_delivery(buyer)

    again = subprocess.run(command, capture_output=True)

    assert first.returncode == 130 and only_payment(buyer)["intent_id"] in said
    assert "Run the same command again" in said
    assert (again.returncode, again.stdout, buyer.spent()) == (0, BINARY, [CENT])


def test_a_terminal_gets_no_control_character_and_no_binary(buyer, stall, fetch, tmp_path):
    stall.paid = lambda seen: stall.forward(seen)._replace(body=BINARY)
    text = Said(200, body="a\x1b[2J\x9bb\tc\r\nø\rd\n".encode())
    stall.unpaid = lambda seen: text if seen.path == "/text" else stall.forward(seen)

    def shown(path):
        ours, theirs = pty.openpty()
        ran = subprocess.run([*COMMAND, stall.url + path], stdout=theirs, stderr=subprocess.PIPE)
        os.write(theirs, b"$")
        seen = b""
        while not seen.endswith(b"$"):
            seen += os.read(ours, 1024)
        os.close(ours)
        os.close(theirs)
        return seen.decode(), ran.stderr.decode()

    assert shown("/text")[0] == "a\\x1b[2J\\x9bb\tc\r\nø\\rd\r\n$"
    screen, said = shown("/weather")
    assert screen == "$" and "binary: 256 bytes" in said
    assert fetch("/weather", "-o", tmp_path / "saved").out == ""
    assert ((tmp_path / "saved").read_bytes(), buyer.spent()) == (BINARY, [CENT])


def test_it_exits_4_for_a_person_and_goes_on_once_they_have_approved(buyer, fetch):
    waiting = fetch("/report")
    with ThreadPoolExecutor() as pool:
        approval = pool.submit(buyer.approve, only_payment(buyer)["intent_id"])
        bought = fetch("/report", "--wait")
        approval.result()

    assert (waiting.code, waiting.out) == (4, "") and "waits for a person" in waiting.err
    assert (bought.code, buyer.spent()) == (0, [5_000_000])


def test_each_way_to_get_nothing_has_its_exit_code(buyer, stall, fetch):
    stall.paid = lambda seen: stall.forward(seen)._replace(status=500)

    assert [fetch("/weather").code for _ in range(2)] == [5, 5]
    assert fetch("/nowhere").code == 6
    too_dear = fetch("/report", "--max", "1")
    assert too_dear.code == 1 and "price_above_max" in too_dear.err
    ok(buyer.owner.post("/v1/agents/ops/pause"))
    assert fetch("/weather?paused").code == 3
    assert buyer.spent() == [CENT]


def test_the_request_is_sent_as_typed_and_a_mistake_sends_nothing(stall, fetch, tmp_path):
    (binary := tmp_path / "binary").write_bytes(BINARY)
    mistakes = {
        ("-H", "Accept"): "Name: value",
        ("--body-file", binary): "UTF-8",
        ("-o", tmp_path / "missing" / "file"): "No such file",
    }
    for options, advice in mistakes.items():
        ran = fetch("/weather", *options)
        assert ran.code in (1, 2) and advice in ran.err

    ran = fetch("/free", "-H", "X-City: Oslo: north", "--body-file", "-", typed="blå\r\n")

    [seen] = stall.seen
    assert (seen.method, seen.body.decode()) == ("POST", "blå\r\n")
    assert (ran.code, seen.headers["x-city"]) == (0, "Oslo: north")


def test_an_error_instead_of_the_price_after_an_approval_is_no_lost_purchase(buyer, fetch, stall):
    fetch("/report", "--id", "r")
    buyer.approve("r")
    stall.unpaid = lambda _: Said(503)
    ran = fetch("/report", "--id", "r")

    assert (ran.code, stall.signatures) == (6, [])
    assert "asked for no payment" in ran.err
