"""Checks every part of a receipt against its checkpoint, and the parts against each other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from paylatch_common.audit.findings import Findings
from paylatch_common.audit.lines import Flaw, read_entry
from paylatch_common.audit.signatures import Signatures
from paylatch_common.audit.signed_statements import amount_as_in, terms_as_signed
from paylatch_common.decoding import decode
from paylatch_common.errors import PaylatchError
from paylatch_schemas import events as e
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.checkpoints import BadNote, Checkpoint, VerifierKey, first_origin, open_note
from paylatch_schemas.documents.strict_json import BadJson, read_json
from paylatch_schemas.entry import Entry
from paylatch_schemas.merkle import leaf_hash, proves_inclusion
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy_versions import MissingVersion, rebuild
from paylatch_schemas.receipts import (
    BRIEF,
    FULL,
    MOST_BYTES,
    ProvedLine,
    Receipt,
    policies_applied,
    signers_in,
)
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    FindingStatement,
    is_signed_by,
    parse_signed_statement,
)
from paylatch_schemas.times import parse_time

F = TypeVar("F", bound=e.Fact)


class BadReceipt(PaylatchError):
    def __init__(self, reason: str) -> None:
        self.reason = reason
        super().__init__(f"The receipt fails verification: {reason}.")


@dataclass(frozen=True)
class Proved:
    intent_id: str
    checkpoint: Checkpoint
    keys: tuple[str, ...]  # By the file's own word.
    entries: tuple[Entry, ...]
    attachments: Mapping[str, Attachment | None]

    @property
    def stated(self) -> e.ReceiptIssued | None:
        """All that a brief receipt says. None for a full one."""
        return next((event for _, event in self.each(e.ReceiptIssued)), None)

    @property
    def own_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.intent_id == self.intent_id]

    @property
    def proposal(self) -> tuple[Entry, e.PaymentProposed]:
        return next(self.each(e.PaymentProposed))

    @property
    def terms(self) -> Terms:
        """As proposed: a hold's give the amount that was held."""
        return (self.stated or self.proposal[1]).terms

    @property
    def captured_minor(self) -> int | None:
        if (stated := self.stated) is not None:
            return stated.captured_minor
        return next((event.amount_minor for _, event in self.each(e.PaymentCaptured)), None)

    def each(self, kind: type[F]) -> Iterator[tuple[Entry, F]]:
        for entry in self.entries:
            yield from ((entry, event) for event in entry.events if isinstance(event, kind))


def verify(data: bytes, trusted: Sequence[VerifierKey] = ()) -> Proved:
    """Raises BadReceipt. With no trusted key, it shows only that the file agrees with itself."""
    receipt = _read(data)
    checkpoint = _open_checkpoint(receipt, trusted)
    entries = tuple(
        _included_entry(number, line, checkpoint) for number, line in enumerate(receipt.entries, 1)
    )
    proved = Proved(receipt.intent_id, checkpoint, receipt.keys, entries, receipt.attachments)
    if receipt.format == BRIEF:
        _check_brief(proved)
        return proved
    _check_selection(proved)
    _check_attachments(proved)
    _check_signatures(proved)
    _check_sends(proved)
    _check_terms_were_kept(proved)
    return proved


def _read(data: bytes) -> Receipt:
    if len(data) > MOST_BYTES:
        raise BadReceipt(f"it is larger than {MOST_BYTES >> 20} MiB")
    try:
        document = read_json(decode(data).encode())
    except UnicodeError:
        raise BadReceipt("it is not text in UTF-8 or UTF-16") from None
    except BadJson as bad:
        raise BadReceipt(f"{bad.field[:80]}: {bad}" if bad.field else str(bad)) from None
    claimed = document.get("format") if isinstance(document, dict) else None
    if not (isinstance(claimed, str) and claimed.startswith("paylatch-receipt/")):
        raise BadReceipt("it is not a receipt; `paylatch receipt get` writes one")
    if claimed not in (FULL, BRIEF):
        raise BadReceipt(f"it has format {claimed[:40]!r}; upgrade Paylatch to read it")
    try:
        return msgspec.convert(document, Receipt)
    except msgspec.ValidationError as error:
        raise BadReceipt(f"it is malformed ({error})") from None


def _open_checkpoint(receipt: Receipt, trusted: Sequence[VerifierKey]) -> Checkpoint:
    if not receipt.keys:
        raise BadReceipt("it names no key")
    try:
        if trusted:
            open_note(receipt.checkpoint, trusted)
        for key in set(receipt.keys):
            open_note(receipt.checkpoint, [VerifierKey.parse(key)])
        return Checkpoint.claimed_by(receipt.checkpoint)
    except BadNote as bad:
        raise BadReceipt(f"its checkpoint is refused, as {bad}") from None


def _included_entry(number: int, proved: ProvedLine, checkpoint: Checkpoint) -> Entry:
    try:
        entry = read_entry(proved.line.encode())
    except Flaw as flaw:
        raise BadReceipt(f"its line {number} is refused, as {flaw}") from None
    leaf = leaf_hash(bytes.fromhex(entry.hash))
    if not proves_inclusion(proved.proof, leaf, entry.seq - 1, checkpoint.size, checkpoint.root):
        raise BadReceipt(f"entry {entry.seq} is not in the tree that the checkpoint signs")
    origin = re.escape(first_origin(entry.ledger_id, entry.account))
    if not re.fullmatch(rf"{origin}(/[0-9a-f]{{16}})?", checkpoint.origin):
        raise BadReceipt(
            f"entry {entry.seq} is of account {entry.account!r} in ledger {entry.ledger_id!r}, "
            f"but the checkpoint is of {checkpoint.origin!r}"
        )
    return entry


def _check_brief(proved: Proved) -> None:
    stated = proved.stated
    is_alone = [entry.events for entry in proved.entries] == [(stated,)] and not proved.attachments
    if stated is None or stated.intent_id != proved.intent_id or not is_alone:
        raise BadReceipt(f"it must hold one entry, which states {proved.intent_id!r}, and no text")
    held_minor = stated.terms.amount_minor if stated.terms.is_hold else 0
    if stated.captured_minor is not None and not 0 < stated.captured_minor <= held_minor:
        raise BadReceipt("it states a capture that no hold covers")
    for word in stated.signatures:
        signed = word.signed
        if not is_signed_by(
            signed.public_key, signed.statement, signed.signature, word.passkey, signed.assertion
        ):
            raise BadReceipt(f"the signature of {signed.approver!r} is not valid")
        try:
            is_this_payment = _is_about(word, stated, proved.entries[0])
        except (ValueError, Flaw):
            is_this_payment = False
        if not is_this_payment:
            raise BadReceipt(f"{signed.approver!r} signed for something else than it states")


def _is_about(word: e.PersonsWord, stated: e.ReceiptIssued, entry: Entry) -> bool:
    statement: ApprovalStatement | FindingStatement
    terms, captured_minor = stated.terms, stated.captured_minor
    if word.said in ("approve", "reject"):
        statement = parse_signed_statement(word.signed.statement, ApprovalStatement)
        # A signature on the hold covers its capture. One that came later names the final price.
        implied = terms_as_signed(
            statement.amount, terms, None if statement.capture else captured_minor
        )
        destination = stated.route.destination if stated.route else None
        implied |= {"verdict": word.said, "destination": destination}
        agrees = all(getattr(statement, name) == value for name, value in implied.items())
    else:
        statement = parse_signed_statement(word.signed.statement, FindingStatement)
        amounts = [captured_minor or terms.amount_minor]
        if word.said == "not_paid":  # It may have come before the news of a lost capture.
            amounts.append(terms.amount_minor)
        agrees = (statement.finding, statement.currency) == (word.said, terms.currency) and any(
            statement.amount == amount_as_in(statement.amount, minor, terms.currency)
            for minor in amounts
        )
    signed_for = (statement.ledger_id, statement.account, statement.intent_id)
    return agrees and signed_for == (entry.ledger_id, entry.account, stated.intent_id)


def _check_selection(proved: Proved) -> None:
    """One payment, with the policies and the approvers that it rests on, and nothing else."""
    own, seqs = proved.own_entries, [entry.seq for entry in proved.entries]
    if seqs != sorted(set(seqs)):
        raise BadReceipt("its entries are repeated or out of order")
    if not own or not any(isinstance(event, e.PaymentProposed) for event in own[0].events):
        raise BadReceipt(f"it lacks the entry that proposed {proved.intent_id!r}")
    try:
        policies = [rebuild(proved.entries, *each) for each in sorted(policies_applied(own))]
    except MissingVersion as missing:
        raise BadReceipt(f"it lacks {missing}") from None
    relied_on = {entry.seq for policy in policies for entry in policy.entries}
    signers = signers_in(proved.entries)
    for entry, event in proved.each(e.Fact):
        if isinstance(event, e.ApproverEnrolled | e.ApproverRevoked) and event.approver in signers:
            relied_on.add(entry.seq)
    for entry in proved.entries:
        if entry.intent_id != proved.intent_id and entry.seq not in relied_on:
            raise BadReceipt(f"entry {entry.seq} has no bearing on {proved.intent_id!r}")


def _check_attachments(proved: Proved) -> None:
    if set(proved.attachments) != {entry.attachment for entry in proved.own_entries} - {None}:
        raise BadReceipt("its attachments are not those that its entries name")
    for digest, attachment in proved.attachments.items():
        if attachment is not None and attachment.digest != digest:
            raise BadReceipt(f"the text of attachment {digest} was changed")


def _check_signatures(proved: Proved) -> None:
    """As for a whole journal: the receipt holds every entry that these signatures rest on."""
    with closing(Findings()) as findings:
        signatures = Signatures(findings)
        for entry in proved.entries:
            try:
                signatures.follow(entry)
            except Flaw as flaw:
                raise BadReceipt(f"entry {entry.seq} is refused, as {flaw}") from None


def _check_sends(proved: Proved) -> None:
    """Finds the gaps that the entries themselves betray."""
    is_authorized, sends = False, 0
    for entry, event in proved.each(e.PaymentFact):
        if isinstance(event, e.PaymentAuthorized | e.ApprovalRequested):
            is_authorized = isinstance(event, e.PaymentAuthorized)
        elif isinstance(event, e.SendPermitted):
            sends += 1
            if not is_authorized:
                raise BadReceipt(f"entry {entry.seq} permits a send that no entry authorized")
            if event.permit != sends:
                raise BadReceipt(f"it lacks the entry that permitted send {sends}")
        elif isinstance(event, e.EvidenceRecorded):
            # A restore may have lost a send whose answer came later.
            is_whole = proved.checkpoint.origin == first_origin(entry.ledger_id, entry.account)
            if is_whole and (event.evidence.permit or 0) > sends:
                raise BadReceipt(f"it lacks the entry that permitted send {sends + 1}")


def _check_terms_were_kept(proved: Proved) -> None:
    """Without this, a receipt that left out the capture would tell the held amount as paid."""
    terms = proved.terms
    final_minor = None if terms.is_hold else terms.amount_minor
    for entry, event in proved.each(e.PaymentFact):
        if isinstance(event, e.PaymentCaptured):
            final_minor = event.amount_minor
        elif isinstance(event, e.SendPermitted):
            if final_minor is None:
                raise BadReceipt(f"entry {entry.seq} permits a send that no entry captured")
            if event.order.amount_minor != final_minor:
                raise BadReceipt(f"entry {entry.seq} sends another amount than the payment's")
            if parse_time(entry.at) < (terms.execute_at_ms or 0):
                raise BadReceipt(f"entry {entry.seq} permits a send before the due date")
        elif isinstance(event, e.PaymentSettled):
            # After a restore, a bank's statement can show a hold paid whose capture is lost.
            settled_minor = sum(max(0, each.amount_minor) for each in event.postings)
            if settled_minor != (final_minor or terms.amount_minor):
                raise BadReceipt(f"entry {entry.seq} settles another amount than the payment's")
