"""Holds checkpoints that somebody kept against the journal, to show what it has lost."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from paylatch_schemas.checkpoints import BadNote, Checkpoint, first_origin
from paylatch_schemas.entry import Entry
from paylatch_schemas.merkle import Frontier

_LONGEST_NOTE: Final = 16_384


class Kept(NamedTuple):
    account: str
    checkpoint: Checkpoint
    note: str


def read_kept(path: Path, ledger_id: str) -> Kept:
    """Checks no signature: the note is journaled whole, for an auditor to check."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_NOTE)
        if len(text) == _LONGEST_NOTE:
            raise BadNote("it is too long to be a checkpoint")
        checkpoint = Checkpoint.claimed_by(note := f"{text.strip()}\n")
    except (BadNote, UnicodeError) as error:
        raise BadNote(f"{path}: {error}") from None
    ours = first_origin(ledger_id, "")
    if not checkpoint.origin.startswith(ours):
        raise BadNote(
            f"{path}: it is a checkpoint of {checkpoint.origin}, not of ledger {ledger_id}"
        )
    return Kept(checkpoint.origin.removeprefix(ours).partition("/")[0], checkpoint, note)


def lost_among(kept: Sequence[Kept], entries: Iterable[Entry]) -> dict[str, Kept]:
    """For each account, the largest checkpoint that is no prefix of its entries."""
    if not kept:
        return {}
    sizes = {(each.account, each.checkpoint.size) for each in kept}
    accounts = {each.account for each in kept}
    trees: defaultdict[str, Frontier] = defaultdict(Frontier)
    roots = {(account, 0): Frontier().root for account in accounts}
    for entry in entries:
        if entry.account in accounts:
            trees[entry.account].append(bytes.fromhex(entry.hash))
            if (entry.account, entry.seq) in sizes:
                roots[entry.account, entry.seq] = trees[entry.account].root
    return {
        each.account: each
        for each in sorted(kept, key=lambda each: each.checkpoint.size)
        if roots.get((each.account, each.checkpoint.size)) != each.checkpoint.root
    }
