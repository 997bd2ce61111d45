"""Every ruling on a payment."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.payments import Check
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment


def _derive(moment: Moment) -> Fields | None:
    match moment.fact:
        case e.PaymentDenied(reason=reason):
            return _ruling(moment, "denied", reason, moment.payment.decision.objections)
        case e.ApprovalRequested(escalations=escalations):
            return _ruling(moment, "awaiting_approval", escalations[0].rule, escalations)
        case e.PaymentAuthorized():
            return _ruling(moment, "authorized", None, ())
        case e.PaymentCancelled(reason=reason, denials=denials):
            return _ruling(moment, "cancelled", reason, denials)
    return None


def _ruling(
    moment: Moment, status: str, reason: str | None, objections: tuple[Check, ...]
) -> Fields:
    terms = moment.payment.terms
    agent = moment.account.agents[terms.agent]
    rate = moment.account.policy_of(agent.id).auto_pause
    return moment.about_payment(
        stage="proposal" if moment.payment.seq == moment.entry.seq else "review",
        status=status,
        reason=reason,
        amount_minor=terms.amount_minor,
        currency=terms.currency,
        payee=terms.payee,
        refund_of=terms.refund_of,
        reverses=terms.reverses,
        run=terms.run,
        task=terms.task,
        policy_version=agent.policy_version,
        objections=[{"rule": check.rule, "outcome": check.outcome} for check in objections],
        auto_pause=rate
        and {"count": rate.count, "per_s": rate.per_s, "since_seq": agent.pause_seq},
    )


FEED: Final = Feed(Topic.DECISIONS, "decision", _derive)
