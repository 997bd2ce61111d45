"""Follows the chain of entries from the first to the last."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass

from paylatch_common.audit.findings import Findings
from paylatch_common.audit.history import History, OperatorAct, Restore
from paylatch_common.audit.lines import LONGEST_LINE, Flaw, read_entry
from paylatch_common.audit.payee_requests import PayeeRequests
from paylatch_common.audit.signatures import Signatures
from paylatch_common.errors import PaylatchError
from paylatch_schemas.checkpoints import Checkpoint
from paylatch_schemas.entry import GENESIS, BrokenJournal, Entry

# Takes an entry once it is verified, and says whether it wants the next.
Apply = Callable[[Entry], bool]


class BadJournal(PaylatchError):
    """`seq` is the entry that belongs at `line`. Both are None if no one entry is to blame."""

    def __init__(self, reason: str, *, seq: int | None = None, line: int | None = None) -> None:
        self.reason, self.seq, self.line = reason, seq, line
        where = "The journal" if seq is None else f"Entry {seq} (line {line})"
        super().__init__(f"{where} fails verification: {reason}.")


@dataclass(frozen=True)
class Verified:
    ledger_id: str
    account: str
    entries: int
    signatures: int
    head: str
    known_head_seq: int | None  # With neither this nor the next, the tail may have been cut.
    checkpoint_size: int | None
    operator_recoveries: tuple[int, ...]  # Entries that enrol a key which nobody endorsed.
    operator_acts: tuple[OperatorAct, ...]
    restores: tuple[Restore, ...]


def verify(
    lines: Iterable[bytes],
    known_head: str | None = None,
    checkpoint: Checkpoint | None = None,
    apply: Apply = lambda _: True,
) -> Verified:
    """Raises BadJournal at the first entry that is bad, or that `apply` cannot make sense of.

    Some entry must have the hash `known_head`, and the journal must begin with the entries of
    `checkpoint`, whose signature is for the caller to check.
    """
    try:
        with closing(Findings()) as findings:
            return _follow(lines, History(known_head, checkpoint), Signatures(findings), apply)
    except sqlite3.OperationalError as error:
        raise PaylatchError(
            f"Verifying needs a temporary file ({error}). Set TMPDIR to a folder with room."
        ) from None


def _follow(
    lines: Iterable[bytes], history: History, signatures: Signatures, apply: Apply
) -> Verified:
    last: Entry | None = None
    payee_requests = PayeeRequests(signatures)
    for number, raw in enumerate(lines, start=1):
        try:
            if len(raw) > LONGEST_LINE:
                raise Flaw(f"its line is over the limit of {LONGEST_LINE >> 20} MiB")
            if not (line := raw.strip()):
                continue
            entry = read_entry(line)
            _check_link(last, entry)
            history.follow(entry)
            payee_requests.follow(entry)
            signatures.follow(entry)
        except Flaw as flaw:
            raise BadJournal(str(flaw), seq=last.seq + 1 if last else 1, line=number) from None
        last = entry
        try:
            if not apply(entry):
                break
        except (BrokenJournal, LookupError, ValueError) as error:
            raise BadJournal(str(error), seq=entry.seq, line=number) from None
    if last is None:
        raise BadJournal("it has no entries")
    try:
        history.finish(last)
    except Flaw as flaw:
        raise BadJournal(str(flaw)) from None
    return Verified(
        ledger_id=last.ledger_id,
        account=last.account,
        entries=last.seq,
        signatures=signatures.checked,
        head=last.hash,
        known_head_seq=history.head_seq,
        checkpoint_size=history.checkpoint_size,
        operator_recoveries=tuple(signatures.recoveries),
        operator_acts=tuple(history.operator_acts),
        restores=tuple(history.restores),
    )


def _check_link(last: Entry | None, entry: Entry) -> None:
    if last is not None and entry.ledger_id != last.ledger_id:
        raise Flaw(f"it belongs to ledger {entry.ledger_id!r}, not {last.ledger_id!r}")
    if last is not None and entry.account != last.account:
        raise Flaw(f"it belongs to account {entry.account!r}, not {last.account!r}")
    if entry.seq != (last.seq + 1 if last else 1):
        raise Flaw(f"entry {entry.seq} is in its place, so entries are missing, repeated or moved")
    if last is None and entry.prev != GENESIS:
        raise Flaw("its prev is not 64 zeros, as a first entry's must be")
    if last is not None and entry.prev != last.hash:
        raise Flaw(f"its prev is not the hash of entry {last.seq}, so one of the two was rewritten")
