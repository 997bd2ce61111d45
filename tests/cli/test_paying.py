import json
import os
from pathlib import Path

from paylatch_services.sandbox.client import SandboxClient
from tests.cli.terminal import as_json, ok, refused, run


def test_a_first_payment_needs_only_dev_json(stack, monkeypatch):
    Path(".paylatch").mkdir()
    manifest = {"url": stack.url, "operator_token": stack.operator_token}
    Path(".paylatch/dev.json").write_text(json.dumps(manifest))
    name = f"first-{os.urandom(4).hex()}"

    monkeypatch.setenv("PAYLATCH_TOKEN", ok("account", "create", name, "--funding", "sandbox=main"))
    ok("payee", "set", "nord", "--to", "sandbox=DE89")
    agent = ok("agent", "create", "ops", "--currency=EUR", "--per-payment=150", "--payee=nord")
    for _ in range(2):
        assert "settled" in ok("pay", "nord", 45, "EUR", "--id", name, "--token", agent, "--wait")

    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        paid = [(t.amount_minor, t.source, t.destination) for t in bank.transfers(name)]
    assert paid == [(45_00, "main", "DE89")]
    # The exported owner's token does not get in the way of the operator's.
    assert ok("account", "reissue-token", name).startswith("plt_")


def test_the_exit_code_tells_a_denial_from_a_wait(account):
    denied = run(*account.pay("big", "640"))
    waiting = run(*account.pay("medium", "120"), "--wait")

    assert (denied.code, waiting.code) == (3, 4)
    assert "per_payment_limit" in denied.out
    assert "awaiting_approval" in waiting.out


def test_waiting_outlasts_a_lost_answer(account, stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        bank.arm("drop_answer", intent_id=account.id)

    assert as_json(*account.pay(account.id, "45"), "--wait")["status"] == "settled"
    assert "outcome unknown" in ok("payment", "show", account.id)


def test_a_problem_names_the_field_and_changes_nothing(account):
    assert "amount: '1.234' is too precise" in refused(*account.pay("odd", "1.234"))
    assert "not valid utf-8" in refused(*account.pay("odd", "1"), "--description", "\udcff")
    assert as_json("payment", "list") == {"items": []}


def test_payments_are_listed_filtered_and_cancelled(account):
    for intent_id in ("first", "..", "third"):
        ok(*account.pay(intent_id, "120"))

    assert as_json("payment", "cancel", "..")["status"] == "cancelled"

    waiting = as_json("payment", "list", "--status", "awaiting_approval")["items"]
    assert [payment["intent_id"] for payment in waiting] == ["third", "first"]
    newest = run("payment", "list", "--limit", 1)
    assert newest.out.splitlines()[1].split()[:5] == ["third", "ops", "nord", "120.00", "EUR"]
    assert "There are more" in newest.err
    assert as_json("agent", "budget", "ops")["daily"]["used"] == "240.00"
    assert "260.00" in ok("agent", "budget", "ops")


def test_an_agents_words_cannot_restyle_or_forge_the_screen(account):
    words = "[bold red]hi[/] :smile: \x1b[2J\u202e\nStatus  settled"
    ok(*account.pay("sly", "120"), "--description", words)

    for reader in ((), ("--token", account.agent_token)):
        shown = ok("payment", "show", "sly", *reader)
        assert r"[bold red]hi[/] :smile: \x1b[2J\u202e\nStatus  settled" in shown
    raw = ok("payment", "show", "sly", "--json")
    assert raw.isascii()
    assert json.loads(raw)["description"] == words


def test_an_export_verifies_against_the_accounts_head(account):
    head = as_json("account", "show")["head"]

    written = as_json("audit", "export", "audit.jsonl")

    assert os.listdir() == ["audit.jsonl"]
    assert ok("audit", "export") == Path("audit.jsonl").read_text().strip()
    verified = as_json("audit", "verify", "audit.jsonl", "--head", head)
    assert (verified["account"], verified["entries"]) == (account.id, written["entries"])
