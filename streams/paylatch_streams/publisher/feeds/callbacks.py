"""What providers said unasked."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment, as_code


def _called_back(fact: e.EvidenceRecorded, moment: Moment) -> Fields | None:
    if (evidence := fact.evidence).source != "callback":
        return None
    return {
        "intent_id": fact.intent_id,
        "agent": moment.payment.terms.agent,
        "rail": evidence.rail,
        "key": evidence.key,
        "result": evidence.answer.result,
        "provider_ref": evidence.answer.provider_ref,
        "amount_minor": evidence.answer.amount_minor,
        "currency": as_code(evidence.answer.currency),
        "reason": as_code(evidence.answer.reason),
        "status": moment.payment.status.value,
    }


FEED: Final = Feed(Topic.CALLBACKS, "callback", {e.EvidenceRecorded: _called_back})
