import base64
import json

import pytest

from paylatch_schemas import merkle
from paylatch_schemas.checkpoints import Checkpoint, VerifierKey
from tests.cli import terminal
from tests.openapi.published import as_published, fits
from tests.sdk.support import bank_of
from tests.system.api import Account, ok
from tests.waiting import eventually


@pytest.fixture(scope="module")
def account(stack):
    account = Account(stack)
    ok(account.agent.propose("their-own", "31.07", description="A private matter"))
    evidence = {"instruction": "Pay the tiler", "reasoning": "The invoice fits"}
    ok(account.agent.propose("ours", "120.00", description="Tiles", evidence=evidence))
    account.approve("ours")
    for intent_id in ("their-own", "ours"):
        account.agent.reaches(intent_id, "settled")
    return account


def whole_checkpoint(account):
    def covering():
        hashes = [json.loads(line)["hash"] for line in account.export().splitlines()]
        answer = ok(account.owner.get("/v1/audit/checkpoint"))
        checkpoint = Checkpoint.open(answer["checkpoint"], [VerifierKey.parse(answer["key"])])
        assert answer.keys() == {"checkpoint", "key", "keys"}
        return checkpoint.size == len(hashes) and (checkpoint, hashes)

    return eventually(covering)


def proof_in(answer):
    return [base64.b64decode(node) for node in answer["proof"]]


@pytest.fixture(scope="module")
def auditor(account):
    return account.add_token("auditor")


@pytest.mark.parametrize("full", [False, True])
def test_an_approved_payments_receipt_verifies_and_agrees_with_the_bank(
    stack, account, auditor, tmp_path, full
):
    file = tmp_path / "receipt.json"
    key = ok(auditor.get("/v1/audit/checkpoint"))["key"]
    ok(auditor.get("/v1/payments/ours/receipt"))
    options = ("--url", stack.url, "--token", auditor.token, *(["--full"] if full else []))
    terminal.ok("receipt", "get", "ours", file, *options)
    told = terminal.as_json("receipt", "verify", file, "--key", key)
    with bank_of(stack) as bank:
        [transfer] = (each for each in account.transfers(bank) if each.intent_id == "ours")

    assert (told["status"], told["amount"], told["rail"]) == ("settled", "120.00 EUR", "sandbox")
    assert told["provider_ref"] == transfer.provider_ref
    for more in ("The invoice fits", "daily_used_minor", "per_payment_minor"):
        assert (more in file.read_text()) == full
    receipt = as_published(json.loads(file.read_text()), "FullReceipt" if full else "ShortReceipt")
    assert all(fits(json.loads(each["line"]), "JournalEntry") for each in receipt["entries"])
    assert len(account.events("receipt_issued")) == 1
    assert 'dana ("Dana", on "phone") approved it' in terminal.ok("receipt", "verify", file)
    assert "their-own" not in file.read_text() and "private" not in file.read_text()


def test_proofs_tie_entries_and_older_trees_to_the_checkpoint(account):
    old, _ = whole_checkpoint(account)
    ok(account.owner.post("/v1/account/pause"))
    new, hashes = whole_checkpoint(account)
    grown = ok(
        account.owner.get("/v1/audit/proofs/consistency", **{"from": old.size, "to": new.size})
    )

    assert (grown["from"], grown["to"]) == (old.size, new.size) and old.size < new.size
    assert merkle.proves_consistency(proof_in(grown), old.size, old.root, new.size, new.root)
    for index, entry_hash in enumerate(hashes):
        found = ok(account.owner.get("/v1/audit/proofs/inclusion", seq=index + 1, size=new.size))
        leaf = merkle.leaf_hash(bytes.fromhex(entry_hash))
        assert (found["leaf_index"], found["size"], found["hash"]) == (index, new.size, entry_hash)
        assert merkle.proves_inclusion(proof_in(found), leaf, index, new.size, new.root)


@pytest.mark.parametrize(
    ("proof", "query", "field"),
    [
        ("inclusion", {"seq": 0, "size": 2}, "seq"),
        ("inclusion", {"seq": 3, "size": 2}, "seq"),
        ("inclusion", {"seq": 1, "size": 10**30}, "size"),
        ("consistency", {"from": 0, "to": 2}, "from"),
        ("consistency", {"from": 3, "to": 2}, "from"),
        ("consistency", {"from": 1, "to": 10**6}, "to"),
        ("consistency", {"from": 1}, "to"),
    ],
)
def test_a_proof_outside_the_tree_is_refused_by_field(account, proof, query, field):
    response = account.owner.get(f"/v1/audit/proofs/{proof}", **query)

    assert (response.status_code, response.json()["field"]) == (422, field)
