"""Webhooks on real Kafka, as an owner and a receiver see them."""

import os
import shutil
import signal

import pytest
from standardwebhooks.webhooks import WebhookVerificationError

from paylatch_services.notify.receiver import AT_ONCE
from paylatch_services.sandbox.client import SandboxClient
from tests.cli import terminal
from tests.system.api import Account, ok
from tests.waiting import eventually


def subscribe(account, listener, name="hook", **more):
    return ok(account.owner.put(f"/v1/webhooks/{name}", {"url": listener.url, **more}))["secret"]


def delivery(account, name="hook", **expected):
    def matching():
        listed = {each["id"]: each["delivery"] for each in account.owner.items("/v1/webhooks")}
        return listed[name] and expected.items() <= listed[name].items() and listed[name]

    return eventually(matching)


def intents(notices):
    return sorted(notice["data"]["intent_id"] for notice in notices)


def test_approvals_and_outcomes_are_told_from_when_the_webhook_was_set(stack, listen):
    account, listener, narrow = Account(stack), listen(), listen()
    other = account.add_agent("other")
    ok(account.agent.propose("before", "999.00"))
    secret = subscribe(account, listener)
    narrow_secret = subscribe(account, narrow, "narrow", subjects=["outcomes"], agent="other")

    ok(account.agent.propose("big", "120.00", description="For Maria", metadata={"team": "Küche"}))
    listener.awaits(secret, "approval.needed", intent_id="big", required=1)
    account.approve("big")
    settled = listener.awaits(secret, "payment.settled")
    ok(other.propose("theirs", "110.00"))
    ok(other.propose("too-much", "999.00"))

    assert settled["data"] == {
        "intent_id": "big",
        "agent": "ops",
        "payee": "nord",
        "amount": "120.00",
        "currency": "EUR",
        "run": None,
        "reference": "big",
        "metadata": {"team": "Küche"},
        "execute_at": None,
        "capture": "automatic",
        "hold_amount": None,
        "delegation": None,
    }
    delivery(account, state="ok", delivered=4, waiting=0)
    delivery(account, "narrow", delivered=1, waiting=0)
    assert intents(listener.notices(secret)) == ["big", "big", "theirs", "too-much"]
    assert intents(narrow.notices(narrow_secret)) == ["too-much"]
    with pytest.raises(WebhookVerificationError):
        narrow.notices(secret)
    for shown in (account.export().decode(), account.owner.get("/v1/webhooks").text):
        assert "hush" not in shown and secret.removeprefix("whsec_") not in shown


def test_runs_and_inbox_items_are_told(stack, listen):
    account, listener = Account(stack), listen()
    owner, secret = account.owner, subscribe(account, listener)
    mandate = {
        "agent": "ops",
        "purpose": "Beans",
        "payees": ["nord"],
        "currency": "EUR",
        "per_run": "6.00",
        "valid_until": "2099-01-01T00:00:00Z",
        "when": {"signal": "stock", "op": "eq", "value": "in"},
        "confirm": True,
    }
    ok(owner.put("/v1/mandates/beans", mandate))
    ok(owner.post("/v1/signals", {"id": "s1", "name": "stock", "value": "in"}))
    run = listener.awaits(secret, "run.needs_confirmation", mandate="beans")["data"]["run"]
    ok(owner.post(f"/v1/runs/{run}/confirm"))
    listener.awaits(secret, "run.due", run=run)

    ok(owner.put("/v1/contexts/maria", {"fields": {"document": "a"}}))
    ok(account.agent.post("/v1/tasks", {"id": "t1", "context": "maria"}))
    ok(owner.put("/v1/contexts/maria", {"fields": {"document": "b"}}))
    ok(account.agent.post("/v1/tasks/t1/result", {"summary": "Found a flight"}))
    added = listener.awaits(secret, "inbox.added")
    assert added["data"] == {"task": "t1", "agent": "ops", "delivery": "advisory"}


def test_a_failed_notice_is_repeated_alone_and_a_silent_receiver_delays_nobody(stack, listen):
    account, silent, failing = Account(stack), listen(None), listen(500)
    subscribe(account, silent, "silent")
    secret = subscribe(account, failing)
    for number in range(AT_ONCE + 2):
        ok(account.agent.propose(f"denied-{number}", "999.00"))
    ok(account.agent.propose("paid", "10.00"))
    refused = failing.awaits(secret, "payment.settled", status=500)

    assert eventually(lambda: len(silent.requests) >= AT_ONCE)
    assert len(silent.requests) == AT_ONCE
    delivery(account, state="failing", last_error="it answered 500")
    failing.status = 204

    assert failing.awaits(secret, "payment.settled") == refused
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        assert account.paid(bank) == ["paid"]
    for name in ("silent", "hook"):
        ok(account.owner.post(f"/v1/webhooks/{name}/remove"))


def test_an_owner_sets_rotates_lists_and_removes_from_the_command_line(stack, listen):
    account, first, second = Account(stack), listen(500), listen()

    def webhook(*args):
        return terminal.ok("webhook", *args, "--url", stack.url, "--token", account.owner.token)

    secret = webhook("set", "hook", first.url)
    assert webhook("set", "hook", first.url, "--subject", "outcomes") == secret
    ok(account.agent.propose("waits", "999.00"))
    first.awaits(secret, "payment.denied", status=500)

    rotated = webhook("set", "hook", second.url, "--rotate")
    assert rotated != secret
    second.awaits(rotated, "payment.denied", intent_id="waits")
    assert second.origin in webhook("list")

    webhook("remove", "hook")
    assert account.owner.items("/v1/webhooks") == []
    ok(account.agent.propose("unheard", "999.00"))
    renewed = webhook("set", "hook", (third := listen()).url)
    ok(account.agent.propose("heard", "999.00"))
    third.awaits(renewed, "payment.denied", intent_id="heard")
    assert renewed not in (secret, rotated)
    assert (len(second.requests), len(third.requests)) == (1, 1)


def test_mistakes_are_refused_by_name(stack, listen):
    account, url = Account(stack), listen().url
    put = account.owner.put
    assert put("/v1/webhooks/a", {"url": "nonsense"}).json()["field"] == "url"
    assert put("/v1/webhooks/a", {"url": url, "subjects": ["x"]}).json()["field"] == "subjects.0"
    assert put("/v1/webhooks/a", {"url": url, "agent": "nobody"}).status_code == 404
    assert account.agent.put("/v1/webhooks/a", {"url": url}).status_code == 403
    assert account.owner.post("/v1/webhooks/a/remove").status_code == 404


def test_a_kill_and_a_lost_disk_lose_no_notice_and_do_not_replay_history(start_stack, listen):
    with start_stack(extras=["notify"], PAYLATCH_SHARDS="1") as stack:
        account, listener = Account(stack), listen()
        secret = subscribe(account, listener)
        ok(account.agent.propose("history", "999.00"))
        delivery(account, delivered=1)
        listener.status = 500
        ok(account.agent.propose("owed", "999.00"))
        owed = listener.awaits(secret, "payment.denied", status=500)
        delivery(account, waiting=1)

        pid = stack.pids["notify"]
        os.kill(pid, signal.SIGKILL)
        stack.stop_role("notify")
        shutil.rmtree(stack._folder.path / "state" / "notify")
        ok(account.agent.propose("meanwhile", "999.00"))
        listener.status = 204
        stack.start_role("notify")

        delivery(account, delivered=3, waiting=0)
        assert listener.awaits(secret, "payment.denied", intent_id="owed") == owed

        stack.stop_role("notify")
        ok(account.agent.propose("with-a-store", "999.00"))
        stack.start_role("notify")
        delivery(account, delivered=4, waiting=0)
        assert intents(listener.notices(secret)) == ["history", "meanwhile", "owed", "with-a-store"]


def test_loopback_cannot_be_saved_unless_the_operator_allows_it(bare_stack, listen):
    owner = Account(bare_stack).owner
    refused = owner.put("/v1/webhooks/hook", {"url": listen().url})
    assert (refused.status_code, refused.json()["field"]) == (422, "url")
    assert "PAYLATCH_WEBHOOK_ALLOW" in refused.json()["detail"]
    assert owner.items("/v1/webhooks") == []
