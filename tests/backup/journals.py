from paylatch_schemas.checkpoints import Checkpoint, SigningKey, first_origin, sign_note
from paylatch_schemas.merkle import Frontier
from paylatch_streams.backup.file import VERSION, Header, Journaled, write_backup
from tests.core.harness import LEDGER_ID, Ledger

HEADER = Header(VERSION, LEDGER_ID, 1, "2026-03-10T10:00:00.000Z")


def with_a_payment():
    ledger = Ledger.ready()
    ledger.pay("a")
    return ledger


def back_up(ledger, path, keep=None):
    write_backup(path, HEADER, list(map(Journaled, ledger.entries, ledger.lines))[:keep])
    return path


def note_of(entries, ledger_id=LEDGER_ID, account="acme"):
    tree = Frontier()
    for entry in entries:
        tree.append(bytes.fromhex(entry.hash))
    checkpoint = Checkpoint(first_origin(ledger_id, account), tree.size, tree.root)
    return sign_note(checkpoint.text, [SigningKey("notary", bytes(32))])
