"""`paylatch mcp`, run without the server's packages."""

import io
import json
import socket
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paylatch._mcp_bridge import Bridge
from tests.mcp_clients.clients import (
    BRIDGE,
    VERSIONS,
    call,
    in_a_loop,
    in_both_protocols,
    intent,
    over_stdio,
    refusal,
)
from tests.mcp_clients.story import tell_story
from tests.system.api import POLICY, ok
from tests.waiting import eventually


def request(number, method, **params):
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message).encode()


LIST = request(1, "tools/list")
PAY = request(2, "tools/call", name="propose_payment", arguments=intent("paper", "45"))


def relayed(url, token, *lines):
    output = io.BytesIO()
    with Bridge(url, token) as bridge:
        bridge.serve(lines, output)
    return {answer["id"]: answer for answer in map(json.loads, output.getvalue().splitlines())}


def complaints(url, token):
    """What a failed listing and a failed payment say."""
    answers = relayed(url, token, LIST, PAY)
    assert answers[2]["result"]["isError"]
    return answers[1]["error"]["message"], answers[2]["result"]["content"][0]["text"]


@in_both_protocols
@in_a_loop
async def test_the_official_client_completes_the_demo_story(account, bank, mode):
    async with over_stdio(account.agent, mode) as client:
        assert client.protocol_version == VERSIONS[mode]
        await tell_story(partial(call, client), account, bank)

        assert (await refusal(client, "zahlé\r\nX: y", {}))["code"] == "unknown_tool"
        huge = intent("huge", "1", description="x" * 70_000)
        assert (await refusal(client, "propose_payment", huge))["code"] == "too_large"


def test_a_client_of_an_older_revision_is_told_when_its_tools_change(account, monkeypatch):
    monkeypatch.setattr("paylatch._mcp_bridge._RELIST_S", 0.02)
    client = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    output = io.BytesIO()

    def said(count):
        return eventually(lambda: len(lines := output.getvalue().splitlines()) >= count and lines)

    def conversation():
        yield request(0, "initialize", protocolVersion=VERSIONS["legacy"], **client)
        said(1)
        yield LIST
        said(2)
        ok(account.owner.put("/v1/agents/ops/policy", POLICY | {"may_request_payees": True}))
        said(3)
        yield LIST

    with Bridge(account.url, account.agent.token) as bridge:
        bridge.serve(conversation(), output)

    greeting, before, notice, after = map(json.loads, said(4))
    assert greeting["result"]["capabilities"]["tools"] == {"listChanged": True}
    assert notice == {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    assert [
        "request_payee" in {tool["name"] for tool in each["result"]["tools"]}
        for each in (before, after)
    ] == [False, True]


def test_a_wrong_token_is_named_as_the_cause(account, bank):
    for token in ("plt_wrong", account.owner.token):
        for complaint in complaints(account.url, token):
            assert "Set PAYLATCH_TOKEN to an agent's token" in complaint
    assert account.paid(bank) == []


def test_an_unreachable_gateway_is_named_as_the_cause():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"

        for complaint in complaints(url, "plt_any"):
            assert f"Paylatch at {url} is unavailable" in complaint
            assert "retry the same call" in complaint


def test_calls_overlap_and_a_proxys_error_page_is_explained():
    both_arrived = threading.Barrier(2)

    class BadGateway(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            both_arrived.wait(timeout=30)
            self.send_error(502)

    with ThreadingHTTPServer(("127.0.0.1", 0), BadGateway) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        said = complaints(f"http://127.0.0.1:{proxy.server_port}", "plt_any")
        proxy.shutdown()

    assert all("answered 502" in each and "not known" in each for each in said)


def test_a_fetch_has_more_time_than_other_calls_and_holds_none_up(monkeypatch):
    monkeypatch.setattr("paylatch._mcp_bridge._TIMEOUT_S", 0.2)
    monkeypatch.setattr("paylatch._mcp_bridge._CALLS_AT_ONCE", 1)
    listing_gave_up = threading.Event()

    class SlowGateway(BaseHTTPRequestHandler):
        def do_POST(self):
            if b"fetch_url" not in self.rfile.read(int(self.headers["Content-Length"])):
                self.rfile.read()  # Until the bridge hangs up.
                listing_gave_up.set()
            elif listing_gave_up.wait(30):
                self.send_response_only(200)
                self.end_headers()
                self.wfile.write(b'{"jsonrpc": "2.0", "result": {}}')

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowGateway) as gateway:
        threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
        fetch = request(2, "tools/call", name="fetch_url")
        answers = relayed(f"http://127.0.0.1:{gateway.server_port}", "plt_any", fetch, LIST)
        gateway.shutdown()

    assert "error" in answers[1] and answers[2]["result"] == {}


def test_bad_lines_stop_nothing_and_only_protocol_is_printed(account):
    notification = b'{"jsonrpc": "2.0", "method": "notifications/initialized"}'
    lines = b"\n".join([b"\xff{", b"", b"[1]", b"[" * 100_000, notification, LIST])
    env = {"PAYLATCH_URL": f"{account.url}/mcp", "PAYLATCH_TOKEN": account.agent.token}

    ran = subprocess.run(BRIDGE, input=lines, env=env, capture_output=True)

    answers = list(map(json.loads, ran.stdout.splitlines()))
    assert (ran.returncode, ran.stderr, len(answers)) == (0, b"", 4)
    codes = sorted(each["error"]["code"] for each in answers if each["id"] is None)
    assert codes == [-32700, -32700, -32600]


def test_missing_settings_are_named_on_stderr():
    ran = subprocess.run(BRIDGE, input=LIST, env={}, capture_output=True)

    assert (ran.returncode, ran.stdout) == (1, b"")
    assert b"Set PAYLATCH_URL" in ran.stderr
