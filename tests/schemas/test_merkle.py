import base64
import json

import pytest

from paylatch_schemas import merkle
from paylatch_schemas.checkpoints import (
    BadNote,
    Checkpoint,
    SigningKey,
    VerifierKey,
    open_note,
    sign_note,
)

LEAVES = [bytes([n]) for n in range(33)]
OLD, NEW = SigningKey("log", b"1" * 32), SigningKey("log", b"2" * 32)
CHECKPOINT = Checkpoint("paylatch/ledger/acme", 3, b"r" * 32)


def cases(shared_data, name):
    def decoded(value):
        return base64.b64decode(value or "")

    for label, case in json.loads((shared_data / "audit/rfc6962" / name).read_text()).items():
        hashes = {k: decoded(v) for k, v in case.items() if k.startswith(("root", "leafHash"))}
        yield label, {**case, **hashes, "proof": [decoded(each) for each in case["proof"] or ()]}


def test_the_published_roots(shared_data):
    vectors = json.loads((shared_data / "audit/rfc6962/roots.json").read_text())
    leaves, roots = (
        [bytes.fromhex(each) for each in vectors[key]]
        for key in ("leaves_hex", "roots_hex_by_size")
    )
    frontier = merkle.Frontier()
    grown = [frontier.root, *(frontier.append(leaf) or frontier.root for leaf in leaves)]

    assert grown == roots
    assert [merkle.root_of(merkle.subtrees_of(leaves), size) for size in range(9)] == roots


def test_the_published_inclusion_proofs(shared_data):
    found = list(cases(shared_data, "inclusion.json"))
    for label, c in found:
        arguments = c["proof"], c["leafHash"], c["leafIdx"], c["treeSize"], c["root"]
        assert merkle.proves_inclusion(*arguments) != c["wantErr"], label
    assert len(found) == 98


def test_the_published_consistency_proofs(shared_data):
    found = list(cases(shared_data, "consistency.json"))
    for label, c in found:
        arguments = c["proof"], c["size1"], c["root1"], c["size2"], c["root2"]
        assert merkle.proves_consistency(*arguments) != c["wantErr"], label
    assert len(found) == 98


def test_every_proof_that_we_make_holds():
    tree = merkle.subtrees_of(LEAVES)
    roots = [merkle.root_of(tree, size) for size in range(len(LEAVES) + 1)]
    for size, root in enumerate(roots):
        for n in range(size):
            included = merkle.inclusion_proof(tree, n, size)
            assert merkle.proves_inclusion(included, merkle.leaf_hash(LEAVES[n]), n, size, root)
            grown = merkle.consistency_proof(tree, n + 1, size)
            assert merkle.proves_consistency(grown, n + 1, roots[n + 1], size, root)


def test_the_published_notes(shared_data):
    def read(name):
        return (shared_data / "audit/signed-note" / name).read_text("utf-8")

    note, key = read("example.note"), VerifierKey.parse(read("example.vkey"))

    assert open_note(note, [key]) == note.partition("\n\n")[0] + "\n"
    assert str(key) == read("example.vkey").strip()
    unsigned = read("checkpoint-parse-only.note")
    assert unsigned.startswith(Checkpoint.claimed_by(unsigned).text)


def test_any_one_signer_vouches_for_a_checkpoint():
    note = sign_note(CHECKPOINT.text, [NEW, OLD])

    assert [Checkpoint.open(note, [key.verifier]) for key in (OLD, NEW)] == [CHECKPOINT] * 2


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda note: note.replace("\n3\n", "\n4\n"), "is not valid"),
        (lambda _: sign_note(CHECKPOINT.text, [NEW]), "no signature by the key"),
        (lambda note: note.rstrip(), "not a signed note"),
        (lambda _: sign_note("origin\n03\nroot\n", [OLD]), "not a checkpoint"),
    ],
)
def test_a_spoiled_checkpoint_is_refused(spoil, cause):
    with pytest.raises(BadNote, match=cause):
        Checkpoint.open(spoil(sign_note(CHECKPOINT.text, [OLD])), [OLD.verifier])
