"""What is taken from the archive as proof: a payment's receipt, or the whole journal."""

from collections.abc import AsyncIterator
from typing import Final

import msgspec

from paylatch_schemas.checkpoints import Checkpoint, Notarised
from paylatch_schemas.commands import IssueReceipt
from paylatch_schemas.entry import Entry, unseal
from paylatch_schemas.merkle import inclusion_proof
from paylatch_schemas.receipts import (
    BRIEF,
    FULL,
    MOST_BYTES,
    ProvedLine,
    Receipt,
    policies_applied,
    signers_in,
)
from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.archive.database import Archive
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.payments.receipts import receipt_seq
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

_LINES_AT_ONCE: Final = 500


def brief_receipt(
    archive: Archive, account: str, intent_id: str, seq: int, notarised: Notarised
) -> Receipt:
    """`seq` is the entry that states the payment, and the checkpoint must reach it."""
    size = Checkpoint.claimed_by(notarised.checkpoint).size
    [line] = archive.lines(account, seq - 1, seq, 1)
    proof = inclusion_proof(archive.trees.subtrees(account), seq - 1, size)
    proved = ProvedLine(line.decode(), tuple(proof))
    return Receipt(BRIEF, intent_id, notarised.checkpoint, notarised.keys, (proved,), {})


def full_receipt(archive: Archive, account: str, intent_id: str, notarised: Notarised) -> Receipt:
    """The payment as far as the checkpoint reaches, which must be past its proposal."""
    size = Checkpoint.claimed_by(notarised.checkpoint).size
    lines: dict[int, bytes] = {}

    def include(found: list[bytes], last_seq: int) -> list[Entry]:
        entries = [(entry, line) for line in found if (entry := unseal(line)).seq <= last_seq]
        lines.update((entry.seq, line) for entry, line in entries)
        return [entry for entry, _ in entries]

    own = include(archive.lines_of_payment(account, intent_id), size)
    for agent, version in policies_applied(own):
        include(archive.grants.lines_of_policy(account, agent, version), size)
    # An enrolment rests on its endorser's, and so on back to a key that nobody endorsed.
    wanted, included = signers_in(own), set[str]()
    while wanted:
        included.add(approver := wanted.pop())
        enrolments = include(archive.grants.lines_of_approver(account, approver), own[-1].seq)
        wanted |= signers_in(enrolments) - included

    subtrees = archive.trees.subtrees(account)
    digests = [entry.attachment for entry in own if entry.attachment]
    return Receipt(
        format=FULL,
        intent_id=intent_id,
        checkpoint=notarised.checkpoint,
        keys=notarised.keys,
        entries=tuple(
            ProvedLine(lines[seq].decode(), tuple(inclusion_proof(subtrees, seq - 1, size)))
            for seq in sorted(lines)
        ),
        attachments={digest: archive.attachment(account, digest) for digest in digests},
    )


async def receipt_json(backend: Backend, who: Principal, intent_id: str, *, full: bool) -> bytes:
    await backend.catch_up(who)
    receipt = msgspec.json.encode(await (_full if full else _brief)(backend, who, intent_id))
    if len(receipt) > MOST_BYTES:
        detail = (
            f"The full receipt would be over {MOST_BYTES >> 20} MiB, which no verifier reads. "
            "Use the brief receipt, or the journal's export."
        )
        raise Refusal("conflict", "too_many", detail)
    return receipt


async def _signed_up_to(backend: Backend, who: Principal, seq: int) -> Notarised:
    """An older checkpoint would give a receipt that leaves out what is already known."""
    if (notarised := await backend.history.checkpoint(who.account, seq)) is None:
        raise Unavailable("the notary has not yet signed this payment's latest entry")
    return notarised


async def _brief(backend: Backend, who: Principal, intent_id: str) -> Receipt:
    if (seq := await backend.read(who, lambda a: receipt_seq(a, intent_id))) is None:
        await backend.command(who, IssueReceipt(intent_id))
        seq, _ = await backend.read(who, lambda account: account.receipts[intent_id])
    notarised = await _signed_up_to(backend, who, seq)
    return brief_receipt(backend.history.archive, who.account, intent_id, seq, notarised)


async def _full(backend: Backend, who: Principal, intent_id: str) -> Receipt:
    history = backend.history

    def entries(account: Account) -> list[Entry]:
        find_payment(account, intent_id)
        return [unseal(line) for line in history.archive.lines_of_payment(account.id, intent_id)]

    last_seq = (await backend.read(who, entries))[-1].seq
    notarised = await _signed_up_to(backend, who, last_seq)
    for entry in history.peek(who.account, entries):
        # Waits for each text, since one that has not yet been archived would look erased.
        await history.attachment(who.account, entry.attachment)
    return full_receipt(history.archive, who.account, intent_id, notarised)


async def export(backend: Backend, who: Principal) -> tuple[str, AsyncIterator[bytes]]:
    """The hash of the last entry, and the lines up to it."""
    history = backend.history
    await backend.catch_up(who)
    head = history.peek(who.account, lambda account: account.head)

    async def chunks() -> AsyncIterator[bytes]:
        for after_seq in range(0, head.seq, _LINES_AT_ONCE):
            lines = history.archive.lines(who.account, after_seq, head.seq, _LINES_AT_ONCE)
            yield b"\n".join(lines) + b"\n"

    return head.hash, chunks()
