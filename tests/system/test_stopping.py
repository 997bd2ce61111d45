"""A stop gets through a gateway that is in trouble, and the gateway then mends itself."""

import os
import resource
import socket
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

from paylatch_services.gateway.server import allow_more_files
from paylatch_services.proving.drill.damage import zero_a_page
from paylatch_streams.archive.database import archive_in
from tests.console.browser import Browser
from tests.sdk.support import bank_of
from tests.system.api import Account, Api, ok
from tests.system.test_mandates import COFFEE, DAILY
from tests.waiting import eventually


@pytest.fixture(scope="module")
def stack(start_stack):
    with start_stack(extras=()) as running:
        yield running


@pytest.fixture
def account(stack):
    account = Account(stack)
    ok(account.agent.propose("paid", "40.00"))
    account.agent.reaches("paid", "settled")
    return account


def is_paused(account, intent_id):
    """By the ledger's own answer, which needs no archive once the token is known."""
    return ok(account.agent.propose(intent_id, "1.00"))["reason"] == "agent_paused"


@contextmanager
def limited(pids, kind, soft):
    before = {pid: resource.prlimit(pid, kind) for pid in pids}
    for pid, (_, hard) in before.items():
        resource.prlimit(pid, kind, (soft, hard))
    try:
        yield
    finally:
        for pid in (*pids, *children_of(pids[0])):
            if os.path.exists(f"/proc/{pid}"):
                resource.prlimit(pid, kind, before[pids[0]])


def children_of(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_every_stop_works_while_a_damaged_archive_is_built_anew(stack, account):
    other, browser = Account(stack), Browser(stack).join(account)
    coffee = ok(other.owner.put("/v1/mandates/coffee", {**COFFEE, "schedule": DAILY}))
    other.delegate("trip")
    ok(account.owner.put("/v1/mandates/tea", {**COFFEE, "schedule": DAILY}))
    tea = browser.open("mandates/tea")
    li = Browser(stack).join(account, "li", "approver")
    removal = browser.open("people/li/remove")
    archive = archive_in(stack.data / "state" / "gateway")
    stack.stop_role("gateway")
    zero_a_page(archive)

    with FileLock(archive.with_suffix(".lock")):  # So the rebuilding lasts as long as is needed.
        stack._supervisor.release("gateway")
        ok(other.owner.post("/v1/agents/ops/pause"))
        ok(other.owner.post("/v1/agents/ops/keys/first/revoke"))
        suspended = ok(other.owner.once("POST", "/v1/mandates/coffee/suspend"))
        without = {"next_run_at": None, "next_runs": [], "purpose": None}
        assert suspended == {**coffee, "status": "suspended", **without}
        ok(other.owner.once("POST", "/v1/delegations/trip/revoke"))
        assert ok(other.owner.once("POST", "/v1/mandates/coffee/revoke"))["status"] == "revoked"
        other.owner.token = ok(other.owner.post("/v1/tokens/owner/rotate"))["token"]
        assert account.agent.post("/v1/account/pause").status_code == 403
        forged = Api(stack.url, account.owner.token[:-8] + "0" * 8)
        assert forged.post("/v1/account/pause").status_code == 401
        assert account.owner.once("GET", "/v1/payments/paid").status_code == 503
        page = browser.open("agents")
        assert page.status == 503
        assert "Everything is paused" in browser.submit(page, "account/pause").text
        assert "The mandate is suspended" in browser.submit(tea, "suspend").text
        assert "The person is removed" in browser.submit(removal, "remove").text
        assert "You are signed out" in browser.submit(tea, "sign-out").text

    assert ok(account.owner.get("/v1/mandates/tea"))["status"] == "suspended"
    assert li.open("approvals").path == browser.open("agents").path == "/console/sign-in"
    assert account.agent.payment("paid")["status"] == "settled"
    assert is_paused(account, "later") and ok(other.owner.get("/v1/agents/ops"))["paused"]
    assert other.agent.get("/v1/whoami").status_code == 401
    assert "building the archive anew" in (stack.data / "logs" / "gateway.log").read_text()


def test_silent_connections_keep_no_pause_out_and_time_out(stack, account):
    allow_more_files()
    address = ("127.0.0.1", int(stack.url.rpartition(":")[2]))
    with limited([stack.pids["gateway"]], resource.RLIMIT_NOFILE, 1024), ExitStack() as opened:
        silent = [opened.enter_context(socket.create_connection(address)) for _ in range(1100)]
        silent[-1].sendall(b"POST /v1/payments HTTP/1.1\r\nContent-Length: 9\r\n\r\n{")
        silent[-2].sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert silent[-2].recv(1000).startswith(b"HTTP/1.1 200")
        silent[-2].sendall(b"\r\n")

        with socket.create_connection(address, timeout=60) as fresh:
            bearer = f"Authorization: Bearer {account.owner.token}"
            fresh.sendall(f"POST /v1/account/pause HTTP/1.1\r\n{bearer}\r\n\r\n".encode())
            assert fresh.recv(1000).startswith(b"HTTP/1.1 200")

        for connection in silent:
            connection.settimeout(60)
            with pytest.raises(ConnectionError):
                while connection.recv(1000):
                    pass
                raise ConnectionAbortedError
    assert is_paused(account, "later")


def test_a_gateway_with_a_full_disk_answers_503_takes_a_pause_and_recovers(stack, account):
    gateway = stack.pids["gateway"]
    with limited([gateway, *children_of(gateway)], resource.RLIMIT_FSIZE, 0):
        ok(account.agent.propose("meanwhile", "41.00"))
        assert account.owner.once("GET", "/v1/payments/meanwhile").status_code == 503
        with bank_of(stack) as bank:
            eventually(lambda: account.paid(bank) == ["meanwhile", "paid"])
        ok(account.owner.post("/v1/account/pause"))
        stalled = eventually(
            lambda: "archiving" in (t := account.owner.once("GET", "/readyz").text) and t
        )
        assert "this gateway: archiving has waited" in stalled

    account.agent.reaches("meanwhile", "settled")
    assert is_paused(account, "later") and stack.pids["gateway"] == gateway


def test_a_ledger_with_a_full_disk_goes_on_once_it_is_freed(stack, account):
    ledger = stack.pids["ledger"]
    with limited([ledger], resource.RLIMIT_FSIZE, 0):
        ok(account.agent.propose("meanwhile", "41.00"))

    account.agent.reaches("meanwhile", "settled")
    ok(account.owner.post("/v1/account/pause"))
    assert is_paused(account, "later") and account.events("journal_restored") == []
