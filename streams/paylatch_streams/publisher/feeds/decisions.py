"""Every ruling on a payment."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.payments import Check
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Derive, Feed, Fields, Moment


def _ruling(
    moment: Moment, status: str, reason: str | None, objections: tuple[Check, ...]
) -> Fields:
    payment = moment.payment
    terms = payment.terms
    agent = moment.account.agents[terms.agent]
    rate = moment.account.policy_of(agent.id).auto_pause
    return {
        "intent_id": payment.intent_id,
        "agent": terms.agent,
        "stage": "proposal" if payment.seq == moment.entry.seq else "review",
        "status": status,
        "reason": reason,
        "amount_minor": terms.amount_minor,
        "currency": terms.currency,
        "payee": terms.payee,
        "refund_of": terms.refund_of,
        "reverses": terms.reverses,
        "run": terms.run,
        "task": terms.task,
        "policy_version": agent.policy_version,
        "objections": [{"rule": check.rule, "outcome": check.outcome} for check in objections],
        "auto_pause": rate
        and {"count": rate.count, "per_s": rate.per_s, "since_seq": agent.pause_seq},
    }


def _denied(fact: e.PaymentDenied, moment: Moment) -> Fields:
    return _ruling(moment, "denied", fact.reason, moment.payment.decision.objections)


def _escalated(fact: e.ApprovalRequested, moment: Moment) -> Fields:
    return _ruling(moment, "awaiting_approval", fact.escalations[0].rule, fact.escalations)


_RULINGS: Final[dict[type, Derive]] = {
    e.PaymentDenied: _denied,
    e.ApprovalRequested: _escalated,
    e.PaymentAuthorized: lambda _, moment: _ruling(moment, "authorized", None, ()),
    e.PaymentCancelled: lambda fact, moment: _ruling(
        moment, "cancelled", fact.reason, fact.denials
    ),
}

FEED: Final = Feed(Topic.DECISIONS, "decision", _RULINGS)
