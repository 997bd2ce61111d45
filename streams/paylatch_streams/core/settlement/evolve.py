"""Applies a payment's sends, the evidence about them, and their outcome."""

from typing import Final, assert_never

from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.evolve import trust_destination
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.provider_keys import note_quoted_keys
from paylatch_streams.core.payments.reservations import book, move
from paylatch_streams.core.payments.state import SENT, Attempt, Observation, Payment, Status
from paylatch_streams.core.settlement.watching import watch_after_evidence
from paylatch_streams.core.tables import Stamp, ordered_key
from paylatch_streams.core.wallets.watches import note_wallet

_Step = (
    e.PreparationRequested
    | e.PaymentPrepared
    | e.SendPermitted
    | e.EvidenceRecorded
    | e.OutcomeUnknown
    | e.SendsRuledOut
    | e.KeyFenced
    | e.PaymentSettled
    | e.PaymentFailed
    | e.PaymentReturned
)


def _evolve(account: Account, payment: Payment, event: _Step, stamp: Stamp) -> None:
    match event:
        case e.PreparationRequested():
            payment.order, payment.preparing_key = event.order, event.order.key
            account.intent_of_key.put(event.order.key, payment.intent_id)
        case e.PaymentPrepared():
            payment.order = payment.order and replace(payment.order, prepared_id=event.prepared_id)
            payment.preparing_key = None
            _note_unsettled_ref(account, payment, event.prepared_id)
        case e.SendPermitted():
            _record_attempt(account, payment, event, stamp)
        case e.EvidenceRecorded():
            payment.observations += (Observation(event.evidence, stamp.at_ms),)
            if event.evidence.answer.result != "succeeded" or payment.paid_key is not None:
                _note_unsettled_ref(account, payment, event.evidence.answer.provider_ref)
            watch_after_evidence(account, payment, event.evidence)
        case e.OutcomeUnknown():
            payment.was_unknown = True
            move(account, payment, Status.UNKNOWN)
            book(account, payment, event.day)
        case e.SendsRuledOut():
            move(account, payment, Status.AUTHORIZED)
        case e.KeyFenced():
            payment.generation += 1
            payment.was_unknown = True  # Also where a restore lost the entry that said so.
            if payment.status in SENT:
                move(account, payment, Status.AUTHORIZED)
        case e.PaymentSettled():
            payment.paid_key, payment.provider_ref = event.key, event.provider_ref
            move(account, payment, Status.SETTLED)
            if account.decides:
                account.key_of_provider_ref.put(_on_rail(payment, event.provider_ref), event.key)
                note_if_unlisted(account, payment)
            book(account, payment, event.day)
        case e.PaymentFailed():
            if payment.status is Status.SETTLED:
                _forget_settlement(account, payment)
            move(account, payment, Status.FAILED, event.reason)
        case e.PaymentReturned():
            move(account, payment, Status.RETURNED, event.reason)
            payment.found_missing = False
            note_if_unlisted(account, payment)
        case _:
            assert_never(event)


def _record_attempt(
    account: Account, payment: Payment, event: e.SendPermitted, stamp: Stamp
) -> None:
    payment.attempts += (
        Attempt(
            event.permit,
            payment.generation,
            event.order.key,
            event.basis,
            stamp.at_ms,
            event.not_after_ms,
            event.rail.key_retention_ms,
            event.policy_version,
        ),
    )
    payment.order, payment.rail, payment.preparing_key = event.order, event.rail, None
    payment.checkout = None
    if account.decides:
        account.intent_of_key.put(event.order.key, payment.intent_id)
        note_quoted_keys(account, payment)
    if event.order.wallet is not None:
        note_wallet(account, payment.routed.funding, event.order.wallet, stamp)
    trust_destination(account, payment)
    if payment.status is not Status.UNKNOWN:  # A resend does not lift the doubt.
        move(account, payment, Status.PROCESSING)
    book(account, payment, event.day)


def _note_unsettled_ref(account: Account, payment: Payment, provider_ref: str | None) -> None:
    if account.decides and provider_ref:
        account.unsettled_refs.put(_on_rail(payment, provider_ref), payment.intent_id)


def _on_rail(payment: Payment, provider_ref: str) -> str:
    """Two providers may give the same reference."""
    return f"{payment.routed.rail}/{provider_ref}"


def _forget_settlement(account: Account, payment: Payment) -> None:
    reference = _on_rail(payment, payment.provider_ref or "")
    if account.key_of_provider_ref.get(reference) == payment.paid_key:
        account.key_of_provider_ref.delete(reference)
    if payment.provider_ref in (seen.evidence.answer.provider_ref for seen in payment.observations):
        _note_unsettled_ref(account, payment, payment.provider_ref)
    account.unreconciled.delete(_unreconciled_key(payment))
    payment.paid_key, payment.provider_ref, payment.found_missing = None, None, False


def note_if_unlisted(account: Account, payment: Payment) -> None:
    if payment.awaits_line:
        account.unreconciled.put(_unreconciled_key(payment), payment.intent_id)
    else:
        account.unreconciled.delete(_unreconciled_key(payment))


def _unreconciled_key(payment: Payment) -> str:
    return ordered_key(payment.routed.funding, payment.seq)


EVENTS: Final = (OnEvent(_Step, about_payment(_evolve), rechecks=Rechecks.ITS_PAYMENT),)
