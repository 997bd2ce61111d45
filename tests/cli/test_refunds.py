import pytest

from paylatch_services.sandbox.client import SandboxClient
from tests.cli.terminal import as_json, ok, refused, run


@pytest.fixture
def bank(stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as client:
        yield client


def test_a_charge_is_refunded_with_a_signature_and_never_beyond_its_amount(account, bank):
    ok("approver", "enrol", "maria")
    charge = ("order-7", "90", "EUR", "--rail", "sandbox", "--provider-ref", "ch_7")
    ok("account", "create", f"{account.id}-neighbour", "--funding", "sandbox=other")
    assert "paylatch charge assign" in " ".join(run("charge", "register", *charge).err.split())
    ok("charge", "assign", account.id, *charge)
    limits = ("--per-payment", 100, "--refunds", "--refund-approval-above", 50)
    support = ("EUR", "--token", ok("agent", "create", "support", "--currency", "EUR", *limits))

    assert "Refund of charge" in ok("refund", "order-7", "60", *support, "--id", account.id)
    signed = run("approve", account.id, "--wait", typed="y\n")

    assert signed.code == 0
    assert all(fact in signed.err for fact in ("order-7", "ch_7", "approve this refund?"))
    assert [(t.amount_minor, t.refund_of) for t in bank.transfers(account.id)] == [(60_00, "ch_7")]
    assert run("refund", "order-7", "31", *support, "--id", "too-much").code == 3
    assert as_json("charge", "show", "order-7")["refunded"] == "60.00"
    assert "90.00 EUR" in ok("charge", "list")
    assert "refund of order-7" in ok("payment", "list")
    assert "undoing ch_7" in ok("payment", "show", account.id)
    ok("audit", "export", "audit.jsonl")
    assert as_json("audit", "verify", "audit.jsonl")["signatures"] == 1


def test_a_reversal_waits_for_a_person(account, bank):
    ok("approver", "enrol", "maria")
    original = as_json(*account.pay("inv-1", "45"), "--wait")["provider_ref"]
    ok("reverse", "inv-1", "45", "EUR", "--id", account.id, "--token", account.agent_token)

    signed = run("approve", account.id, "--wait", "--yes")

    assert all(fact in signed.err for fact in ("Reverses payment", "inv-1", original))
    assert [transfer.refund_of for transfer in bank.transfers(account.id)] == [original]


def test_refund_flags_change_only_what_they_name(account):
    def refunds_after(*flags):
        return as_json("policy", "set", "ops", *flags).get("refunds")

    assert "needs --refunds" in refused("policy", "set", "ops", "--refund-approval-above", 20)
    assert refunds_after("--refunds", "--refund-approval-above", 20) == {"approval_above": "20.00"}
    assert refunds_after("--daily", 400) == {"approval_above": "20.00"}
    assert refunds_after("--refunds") == {"approval_above": "20.00"}
    assert refunds_after("--unset", "refund-approval-above").get("approval_above") is None
    assert refunds_after("--no-refunds") is None


def test_a_repeat_under_a_new_id_names_the_first(account):
    ok("approver", "enrol", "maria")
    ok(*account.pay("original", "45"), "--reference", "088")

    denied = run(*account.pay("again", "45"), "--reference", "#088")
    ok(*account.pay("alike", "45"))

    assert denied.code == 3
    assert "Duplicate of original" in " ".join(denied.out.split())
    assert "Earlier payment original of" in " ".join(run("reject", "alike", "--yes").err.split())
