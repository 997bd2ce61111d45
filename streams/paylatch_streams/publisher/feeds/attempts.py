"""A hold's capture, each send, each answer to a call of ours, and what the ledger concluded."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Derive, Feed, Fields, Moment, as_code


def _step(moment: Moment, step: str, **fields: object) -> Fields:
    payment = moment.payment
    order = payment.lookup or payment.order
    heard = payment.observations  # All that is left of a key whose send a restore has lost.
    return {
        "intent_id": payment.intent_id,
        "agent": payment.terms.agent,
        "step": step,
        "rail": payment.routed.rail,
        "key": order.key if order else heard[-1].evidence.key if heard else None,
        **fields,
    }


def _permitted(fact: e.SendPermitted, moment: Moment) -> Fields:
    return _step(moment, "permitted", key=fact.order.key, permit=fact.permit, basis=fact.basis)


def _answered(fact: e.EvidenceRecorded, moment: Moment) -> Fields | None:
    evidence, payment, latency_ms = fact.evidence, moment.payment, None
    if evidence.source == "callback":
        return None
    for attempt in payment.attempts:
        if evidence.source == "send" and attempt.permit == evidence.permit:
            latency_ms = moment.at_ms - attempt.at_ms
    return {
        "intent_id": payment.intent_id,
        "agent": payment.terms.agent,
        "step": "answered",
        "rail": evidence.rail,
        "key": evidence.key,
        "permit": evidence.permit,
        "source": evidence.source,
        "result": evidence.answer.result,
        "latency_ms": latency_ms,
        "provider_ref": evidence.answer.provider_ref,
        "reason": as_code(evidence.answer.reason),
    }


def _prepared(fact: e.PaymentPrepared, moment: Moment) -> Fields:
    return _step(moment, "prepared", key=fact.key, provider_ref=fact.prepared_id)


def _settled(fact: e.PaymentSettled, moment: Moment) -> Fields:
    return _step(moment, "settled", key=fact.key, provider_ref=fact.provider_ref)


def _returned(fact: e.PaymentReturned, moment: Moment) -> Fields:
    return _step(moment, "returned", key=moment.payment.paid_key, reason=as_code(fact.reason))


_STEPS: Final[dict[type, Derive]] = {
    e.PaymentCaptured: lambda _, moment: _step(moment, "captured"),
    e.PreparationRequested: lambda fact, moment: _step(moment, "preparing", key=fact.order.key),
    e.PaymentPrepared: _prepared,
    e.SendPermitted: _permitted,
    e.EvidenceRecorded: _answered,
    e.OutcomeUnknown: lambda _, moment: _step(moment, "unknown"),
    e.SendsRuledOut: lambda _, moment: _step(moment, "ruled_out"),
    e.KeyFenced: lambda _, moment: _step(moment, "fenced"),
    e.PaymentSettled: _settled,
    e.PaymentFailed: lambda fact, moment: _step(moment, "failed", reason=as_code(fact.reason)),
    e.PaymentReturned: _returned,
}

FEED: Final = Feed(Topic.ATTEMPTS, "attempt", _STEPS)
