import stat
from pathlib import Path

import pytest

from tests.cli.terminal import as_json, ok, refused, run


@pytest.fixture
def waiting(account):
    """Maria is enrolled, and `inv-088` waits for her."""
    ok("approver", "enrol", "maria", "--device", "laptop")
    ok(*account.pay("inv-088", "120"), "--reference", "088")
    return account


def status():
    return as_json("payment", "show", "inv-088")["status"]


def test_a_key_file_is_private_and_never_overwritten():
    public_key = ok("approver", "key")
    Path("notes.txt").write_text("precious")

    assert stat.S_IMODE(Path("device.key").stat().st_mode) == 0o600
    assert ok("approver", "key") == public_key
    assert "not an unencrypted Ed25519" in refused("approver", "key", "--key", "notes.txt")
    assert Path("notes.txt").read_text() == "precious"


def test_a_person_reads_the_statement_and_signs(waiting):
    signed = run("approve", "inv-088", "--wait", typed="y\n")

    assert signed.code == 0
    for fact in ("120.00 EUR", "nord", "DE89", "ops", "088", waiting.id):
        assert fact in signed.err
    assert "approve, by maria on laptop" in ok("payment", "show", "inv-088")
    assert status() == "settled"
    assert "not_awaiting_approval" in refused("approve", "inv-088", "--yes")


@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_nothing_is_signed_without_a_yes(waiting, typed):
    ran = run("approve", "inv-088", typed=typed)

    assert ran.code == 1
    assert "Nothing was signed" in ran.err
    assert status() == "awaiting_approval"


def test_an_approvers_token_can_reject(waiting):
    reject = ("reject", "inv-088", "-y", "--token", ok("token", "issue", "m", "--role", "approver"))

    assert "--approver" in refused(*reject)
    rejected = as_json(*reject, "--approver", "maria")
    assert (rejected["status"], rejected["reason"]) == ("cancelled", "rejected")


def test_later_keys_are_endorsed_and_the_journal_proves_it(waiting):
    second = ("approver", "enrol", "maria-phone", "--person", "maria", "--key", "phone.key")
    assert "paylatch approver endorse" in refused(*second)
    ok(*second, "--endorse-with", "device.key", "--yes")
    elsewhere = ok("approver", "key", "--key", "jonas.key")
    ok("approver", "endorse", "jonas", "--public-key", elsewhere, "--device", "tablet", "--yes")
    ok("approver", "revoke", "maria")

    assert "not enrolled" in refused("approve", "inv-088", "--yes")
    ok("approve", "inv-088", "--key", "jonas.key", "--yes")

    ok("audit", "export", "audit.jsonl")
    assert as_json("audit", "verify", "audit.jsonl")["signatures"] == 3


def test_the_operator_recovers_a_lost_key_visibly(waiting):
    fresh = ok("approver", "key", "--key", "new.key")

    ok(
        "approver",
        "recover",
        "maria",
        "--account",
        waiting.id,
        "--public-key",
        fresh,
        "--device=pc",
    )

    ok("approve", "inv-088", "--key", "new.key", "--yes")
    ok("audit", "export", "audit.jsonl")
    assert "the operator enrolled a key" in ok("audit", "verify", "audit.jsonl")
