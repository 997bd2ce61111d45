"""One event for each movement of money."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.payments import Posting
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment


def _derive(moment: Moment) -> Fields | None:
    match moment.fact:
        case e.PaymentSettled(postings=postings):
            terms = moment.payment.terms
            kind = "refund" if terms.refund_of else "reversal" if terms.reverses else "payment"
            return _movement(moment, kind, postings)
        case e.PaymentReturned(postings=postings):
            return _movement(moment, "return", postings)
    return None


def _movement(moment: Moment, kind: str, postings: tuple[Posting, ...]) -> Fields:
    payment = moment.payment
    terms = payment.terms
    original = moment.account.payments[terms.reverses] if terms.reverses else payment
    sends_ms = (attempt.at_ms for attempt in payment.attempts if attempt.key == payment.paid_key)
    return moment.about_payment(
        kind=kind,
        amount_minor=sum(max(posting.amount_minor, 0) for posting in postings),
        currency=terms.currency,
        payee=original.terms.payee,
        reference=terms.reference,
        refund_of=terms.refund_of,
        reverses=terms.reverses,
        rail=payment.routed.rail,
        funding=payment.routed.funding,
        provider_ref=payment.provider_ref,
        sent_at=next(sends_ms, None),
        postings=[
            {"account": each.account, "amount_minor": each.amount_minor} for each in postings
        ],
    )


FEED: Final = Feed(Topic.SETTLEMENTS, "settlement", _derive)
