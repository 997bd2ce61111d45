"""Requests for a person's approval, and their signed answers."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.payments import Check
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment


def _derive(moment: Moment) -> Fields | None:
    match moment.fact:
        case e.ApprovalRequested() as asked:
            return _step(moment, "requested", asked.round, asked.required, asked.escalations)
        case e.ApprovalSigned(verdict=verdict, signed=signed):
            step = "approved" if verdict == "approve" else "rejected"
            if (answered := moment.payment.approval) is None:
                raise LookupError(f"nobody was asked about {moment.payment.intent_id}")
            number = moment.payment.signings[-1].round
            fields = _step(moment, step, number, answered.required, answered.escalations)
            return {**fields, "approver": signed.approver}
    return None


def _step(
    moment: Moment, step: str, number: int, required: int, escalations: tuple[Check, ...]
) -> Fields:
    terms = moment.payment.terms
    return moment.about_payment(
        step=step,
        round=number,
        required=required,
        reasons=[check.rule for check in escalations],
        amount_minor=terms.amount_minor,
        currency=terms.currency,
        payee=terms.payee,
    )


FEED: Final = Feed(Topic.APPROVALS, "approval", _derive)
