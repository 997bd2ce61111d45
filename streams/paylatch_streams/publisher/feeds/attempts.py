"""A hold's capture, each send, each answer to a call of ours, and what the ledger concluded."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.settling import Evidence
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment, as_code


def _derive(moment: Moment) -> Fields | None:
    match moment.fact:
        case e.PaymentCaptured():
            return _step(moment, "captured")
        case e.PreparationRequested(order=order):
            return _step(moment, "preparing", key=order.key)
        case e.PaymentPrepared(key=key, prepared_id=prepared_id):
            return _step(moment, "prepared", key=key, provider_ref=prepared_id)
        case e.SendPermitted(permit=permit, basis=basis, order=order):
            return _step(moment, "permitted", key=order.key, permit=permit, basis=basis)
        case e.EvidenceRecorded(evidence=evidence) if evidence.source != "callback":
            return _answered(moment, evidence)
        case e.OutcomeUnknown():
            return _step(moment, "unknown")
        case e.SendsRuledOut():
            return _step(moment, "ruled_out")
        case e.KeyFenced():
            return _step(moment, "fenced")
        case e.PaymentSettled(key=key, provider_ref=provider_ref):
            return _step(moment, "settled", key=key, provider_ref=provider_ref)
        case e.PaymentFailed(reason=reason):
            return _step(moment, "failed", reason=as_code(reason))
        case e.PaymentReturned(reason=cause):
            return _step(moment, "returned", key=moment.payment.paid_key, reason=as_code(cause))
    return None


def _step(moment: Moment, step: str, **fields: object) -> Fields:
    payment = moment.payment
    order = payment.lookup or payment.order
    heard = payment.observations  # All that is left of a key whose send a restore has lost.
    latest_key = order.key if order else heard[-1].evidence.key if heard else None
    return moment.about_payment(step=step, rail=payment.routed.rail, key=latest_key) | fields


def _answered(moment: Moment, evidence: Evidence) -> Fields:
    latency_ms = None
    for attempt in moment.payment.attempts:
        if evidence.source == "send" and attempt.permit == evidence.permit:
            latency_ms = moment.at_ms - attempt.at_ms
    return _step(
        moment,
        "answered",
        rail=evidence.rail,
        key=evidence.key,
        permit=evidence.permit,
        source=evidence.source,
        result=evidence.answer.result,
        latency_ms=latency_ms,
        provider_ref=evidence.answer.provider_ref,
        reason=as_code(evidence.answer.reason),
    )


FEED: Final = Feed(Topic.ATTEMPTS, "attempt", _derive)
