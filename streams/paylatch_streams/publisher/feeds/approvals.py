"""Requests for a person's approval, and their signed answers."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.payments import Check
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment


def _requested(asked: e.ApprovalRequested, moment: Moment) -> Fields:
    return _step(moment, "requested", asked.round, asked.required, asked.escalations)


def _signed(fact: e.ApprovalSigned, moment: Moment) -> Fields:
    step = "approved" if fact.verdict == "approve" else "rejected"
    if (answered := moment.payment.approval) is None:
        raise LookupError(f"nobody was asked about {fact.intent_id}")
    number = moment.payment.signings[-1].round
    fields = _step(moment, step, number, answered.required, answered.escalations)
    return {**fields, "approver": fact.signed.approver}


def _step(
    moment: Moment, step: str, number: int, required: int, escalations: tuple[Check, ...]
) -> Fields:
    terms = moment.payment.terms
    return {
        "intent_id": moment.payment.intent_id,
        "agent": terms.agent,
        "step": step,
        "round": number,
        "required": required,
        "reasons": [check.rule for check in escalations],
        "amount_minor": terms.amount_minor,
        "currency": terms.currency,
        "payee": terms.payee,
    }


FEED: Final = Feed(
    Topic.APPROVALS, "approval", {e.ApprovalRequested: _requested, e.ApprovalSigned: _signed}
)
