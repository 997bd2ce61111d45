"""A receipt for an outsider.

A payment's own entries also hold the policy's figures and the running totals, and a hashed line
cannot be redacted. So the ledger states the payment in an entry that holds nothing else.
"""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event, PersonsWord
from paylatch_schemas.payments import Signature
from paylatch_schemas.record import canonical, sha256_hex
from paylatch_schemas.signed_statements import Finding, Verdict
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.tables import Stamp


def issue_receipt(account: Account, command: commands.IssueReceipt, _: Envelope) -> list[Event]:
    is_issued = receipt_seq(account, command.intent_id) is not None
    return [] if is_issued else [_stated(account, command.intent_id)]


def receipt_seq(account: Account, intent_id: str) -> int | None:
    """The entry that states the payment as it is now, if there is one."""
    present = digest_of(_stated(account, intent_id))
    seq, digest = account.receipts.get(intent_id) or (None, None)
    return seq if digest == present else None


def digest_of(stated: events.ReceiptIssued) -> str:
    return sha256_hex(canonical(stated))


def _stated(account: Account, intent_id: str) -> events.ReceiptIssued:
    def word(said: Verdict | Finding, at_ms: int, signed: Signature) -> PersonsWord:
        approver = account.approvers[signed.approver]
        passkey = approver.passkey if signed.assertion else None
        return PersonsWord(said, approver.name, at_ms, signed, passkey)

    payment = find_payment(account, intent_id)
    last_round = payment.approval.number if payment.approval else 0
    verdicts = (each for each in payment.signings if each.round == last_round)
    return events.ReceiptIssued(
        intent_id,
        payment.proposed_terms,
        payment.status.value,
        payment.created_at_ms,
        payment.updated_at_ms,
        payment.reason,
        payment.route,
        payment.provider_ref,
        (
            *(word(each.verdict, each.at_ms, each.signed) for each in verdicts),
            *(word(each.finding, each.at_ms, each.signed) for each in payment.findings),
        ),
        payment.is_delivered if payment.response else None,
        payment.response.status if payment.response else None,
        payment.captured_minor,
    )


def _issued(account: Account, event: events.ReceiptIssued, stamp: Stamp) -> None:
    account.receipts.put(event.intent_id, (stamp.seq, digest_of(event)))


COMMANDS: Final = (
    Command(commands.IssueReceipt, issue_receipt, roles={"owner", "auditor"},
            emits=(events.ReceiptIssued,), when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (OnEvent(events.ReceiptIssued, _issued, rechecks=Rechecks.NOTHING),)
