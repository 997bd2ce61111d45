"""A full receipt whose policy was made one payee at a time."""

from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from paylatch_common.receipts.proof import BadReceipt, verify
from paylatch_common.receipts.story import tell
from paylatch_schemas import commands as c
from paylatch_schemas.merkle import inclusion_proof
from paylatch_schemas.receipts import ProvedLine
from paylatch_services.operations.audit import full_receipt
from tests.core.harness import ACCOUNT, Ledger
from tests.receipts.archived import NOTARY, archive_of, notarise


@pytest.fixture
def ledger():
    """Entry 3 sets version 1. Entries 5, 6 and 8 make versions 2, 3 and 4."""
    ledger = Ledger.ready(payees=("old",))
    for command in (c.AllowPayee("ops", "nord"), *[c.DisallowPayee("ops", "old")] * 2):
        ledger.do(command)
    ledger.do(c.AllowPayee("ops", "sud"))
    return ledger


def proved(ledger, folder, without=(), added=()):
    with closing(archive_of(folder, ledger.lines)) as archive:
        receipt = full_receipt(archive, ACCOUNT, "ours", notarise(ledger.lines))
        seqs = {msgspec.json.decode(each.line)["seq"] for each in receipt.entries}
        subtrees = archive.trees.subtrees(ACCOUNT)
        entries = tuple(
            ProvedLine(
                ledger.lines[seq - 1].decode(),
                tuple(inclusion_proof(subtrees, seq - 1, ledger.seq)),
            )
            for seq in sorted((seqs | set(added)) - set(without))
        )
    return verify(msgspec.json.encode(replace(receipt, entries=entries)), [NOTARY.verifier])


def policy_seqs(receipt):
    return [entry.seq for entry in receipt.entries if entry.intent_id is None]


def test_it_proves_each_step_since_the_policy_was_set_whole(ledger, tmp_path):
    ledger.pay("ours")
    ledger.do(c.AllowPayee("ops", "later"))

    receipt = proved(ledger, tmp_path)

    assert policy_seqs(receipt) == [3, 5, 6, 8]
    [checks] = (section for section in tell(receipt).values() if "Policy" in section)
    assert checks["Policy"] == "Version 4, set at 2026-03-10T09:00:00Z by owner:owner (entry 8)"
    assert checks["Last set whole"].endswith("(entry 3)")
    assert checks["Limits"] == "150.00 EUR a payment"


def test_saving_the_policy_whole_shortens_later_receipts(ledger, tmp_path):
    ledger.do(c.SetPolicy("ops", ledger.account.policy_of("ops")))
    ledger.do(c.AllowPayee("ops", "west"))
    ledger.pay("ours")

    assert policy_seqs(proved(ledger, tmp_path)) == [9, 10]


def test_it_proves_both_versions_if_a_step_came_before_the_send(ledger, tmp_path):
    ledger.propose("ours")
    ledger.do(c.SetPolicy("ops", ledger.account.policy_of("ops")))
    ledger.do(c.AllowPayee("ops", "west"))
    ledger.work("send", "succeeded")

    assert policy_seqs(proved(ledger, tmp_path)) == [3, 5, 6, 8, 10, 11]


@pytest.mark.parametrize(("seq", "version"), [(3, 1), (6, 3), (8, 4)])
def test_no_step_can_be_left_out(ledger, tmp_path, seq, version):
    ledger.pay("ours")

    with pytest.raises(BadReceipt, match=f"lacks the entry that set version {version} "):
        proved(ledger, tmp_path, without=[seq])


def test_a_step_that_changes_nothing_cannot_stand_in_for_new_limits(ledger, tmp_path):
    ledger.set_policy(payees=("nord",), per_payment="900")
    ledger.do(c.AllowPayee("ops", "nord"))
    ledger.pay("ours")

    with pytest.raises(BadReceipt, match="lacks the entry that set version 5 "):
        proved(ledger, tmp_path, without=[9], added=[3, 5, 6, 8, 10])


def test_a_repeated_step_cannot_stand_in_for_the_policy_that_first_allowed_its_payee(tmp_path):
    ledger = Ledger.ready(payees=("old",), per_payment="100")
    whole = ledger.set_policy(payees=("old", "nord"), per_payment="1000").seq
    repeat = ledger.do(c.AllowPayee("ops", "nord")).seq
    ledger.pay("ours")

    with pytest.raises(BadReceipt, match="version 2"):
        proved(ledger, tmp_path, without=[whole], added=[3, repeat])
