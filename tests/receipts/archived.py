"""A real archive of a test ledger's journal, and a notary's word on it."""

import msgspec
from msgspec.structs import replace

from paylatch_schemas import merkle
from paylatch_schemas.checkpoints import Checkpoint, Notarised, SigningKey, first_origin, sign_note
from paylatch_schemas.entry import unseal
from paylatch_streams.archive.database import Archive, prepare_archive
from paylatch_streams.core.engine.replica import Replica
from tests.core.harness import ACCOUNT, LEDGER_ID

NOTARY = SigningKey("notary", bytes(32))
STRANGER = SigningKey("notary", bytes([1]) * 32)
ORIGIN = first_origin(LEDGER_ID, ACCOUNT)


def leaves_of(lines):
    return [bytes.fromhex(unseal(line).hash) for line in lines]


def notarise(lines, origin=ORIGIN, keys=(NOTARY,)):
    root = merkle.root_of(merkle.subtrees_of(leaves_of(lines)), len(lines))
    note = sign_note(Checkpoint(origin, len(lines), root).text, keys)
    return Notarised(ACCOUNT, note, tuple(str(key.verifier) for key in keys))


def archive_of(folder, lines):
    prepare_archive(folder / "archive.sqlite", "test")
    archive = Archive(folder / "archive.sqlite")
    add(archive, lines)
    return archive


def add(archive, lines):
    entries, replica = [(unseal(line), 0, line) for line in lines], Replica(LEDGER_ID, archive)
    with archive.transaction():
        for entry, *_ in entries:  # A forged entry breaks the chain, and is archived all the same.
            assert replica.apply(replace(entry, prev=replica.account(entry.account).head.hash))
        archive.save_entries(entries, replica.take_changes())


def publish(archive, *notarised):
    archive.trees.save_checkpoints(map(msgspec.json.encode, notarised))
