from contextlib import closing

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands, merkle
from paylatch_schemas.checkpoints import origin_begun_by
from tests.core.harness import ACCOUNT, OPERATOR, Ledger
from tests.receipts.archived import (
    NOTARY,
    ORIGIN,
    STRANGER,
    add,
    archive_of,
    leaves_of,
    notarise,
    publish,
)


@pytest.fixture(scope="module")
def lines():
    ledger = Ledger.ready()
    while ledger.seq < 270:
        ledger.save_payee(f"payee-{ledger.seq}")
    return ledger.lines


@pytest.fixture
def archive(tmp_path):
    with closing(archive_of(tmp_path, [])) as opened:
        yield opened


@pytest.mark.parametrize("batch", [1, 50, 1000])
def test_proofs_across_the_stored_height_equal_those_from_all_leaves(archive, lines, batch):
    for start in range(0, len(lines), batch):
        add(archive, lines[start : start + batch])
    stored, plain = archive.trees.subtrees(ACCOUNT), merkle.subtrees_of(leaves_of(lines))
    edges = [1, 2, 31, 32, 33, 63, 64, 65, 127, 128, 129, 192, 255, 256, 257, 270]

    for size in edges:
        assert merkle.root_of(stored, size) == merkle.root_of(plain, size)
        for seq in (edge for edge in edges if edge <= size):
            for prove, at in ((merkle.inclusion_proof, seq - 1), (merkle.consistency_proof, seq)):
                assert prove(stored, at, size) == prove(plain, at, size)


def test_a_checkpoint_is_served_once_the_archive_has_its_entries(archive, lines):
    early, late = notarise(lines[:60]), notarise(lines[:70])
    publish(archive, early, late)
    assert archive.trees.checkpoint(ACCOUNT) is None

    add(archive, lines[:69])
    assert archive.trees.checkpoint(ACCOUNT) == early
    assert archive.trees.checkpoint(ACCOUNT, at_least=61) is None

    add(archive, lines[69:])
    assert archive.trees.checkpoint(ACCOUNT) == late


def test_what_the_tree_does_not_bear_out_is_never_served(archive, lines):
    add(archive, lines[:10])
    true, larger = notarise(lines[:5]), notarise(lines[:9])
    publish(
        archive,
        true,
        notarise(lines[1:9]),
        notarise(lines[:9], origin=f"{ORIGIN}-other"),
        replace(larger, keys=()),
        replace(larger, keys=(str(STRANGER.verifier),)),
        replace(larger, checkpoint=larger.checkpoint.replace("\n9\n", f"\n{'9' * 19}\n")),
        replace(larger, checkpoint="not a note"),
    )
    archive.trees.save_checkpoints([b"\xff", b"{}"])

    assert archive.trees.checkpoint(ACCOUNT) == true


def test_the_newest_signatures_of_one_tree_are_served(archive, lines):
    add(archive, lines[:50])
    rotated = notarise(lines[:50], keys=(STRANGER, NOTARY))
    publish(archive, *(notarise(lines[:size]) for size in range(1, 51)), rotated)

    assert archive.trees.checkpoint(ACCOUNT) == rotated


def test_a_restore_ends_the_checkpoints_of_the_old_origin(archive):
    ledger = Ledger.ready()
    publish(archive, notarise(ledger.lines))
    ledger.do(commands.MarkRestored("restore-1"), OPERATOR)
    add(archive, ledger.lines)
    assert archive.trees.checkpoint(ACCOUNT) is None

    publish(archive, anew := notarise(ledger.lines, origin_begun_by(ledger.entries[-1])))
    assert archive.trees.checkpoint(ACCOUNT) == anew
