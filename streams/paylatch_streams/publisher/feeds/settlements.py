"""One event for each movement of money."""

from datetime import date
from typing import Final

from msgspec import to_builtins

from paylatch_common.books import movements
from paylatch_common.books.movements import Listing, Movement, Particulars
from paylatch_schemas import events as e
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.details import labels_of
from paylatch_streams.publisher.feed import Derive, Feed, Fields, Moment


def _of_unmatched_line(fact: movements.UnmatchedLineFact, _: Moment) -> Fields:
    return _fields(movements.of_unmatched_line(fact), sent_ms=None)


def _of_payment(
    fact: e.PaymentSettled | e.PaymentReturned | e.MovementBooked, moment: Moment
) -> Fields:
    payment = moment.payment
    sends_ms = [each.at_ms for each in payment.attempts if each.key == payment.paid_key]
    turn = max(0, payment.times_listed_paid - 1)
    movement = movements.of_payment(fact, _particulars(moment), turn)
    return _fields(movement, sends_ms[0] if sends_ms else None)


def _particulars(moment: Moment) -> Particulars:
    payment = moment.payment
    terms = payment.terms
    original = moment.account.payments[terms.reverses] if terms.reverses else payment
    listings = tuple(Listing(each.line, each.outcome) for each in payment.booked_lines)
    return Particulars(terms, payment.routed, original.terms.payee, payment.provider_ref, listings)


def _fields(movement: Movement, sent_ms: int | None) -> Fields:
    return {
        "intent_id": movement.intent_id,
        "agent": movement.agent,
        "kind": movement.kind,
        "amount_minor": movement.amount_minor,
        "currency": movement.currency,
        "payee": movement.payee,
        "reference": movement.reference,
        "refund_of": movement.refund_of,
        "reverses": movement.reverses,
        "rail": movement.rail,
        "funding": movement.funding,
        "provider_ref": movement.provider_ref,
        "sent_at": sent_ms,
        "booked_on": movement.booked_on and date.fromisoformat(movement.booked_on),
        "postings": to_builtins(list(movement.postings)),
    }


_MOVEMENTS: Final[dict[type, Derive]] = {
    e.StrayLineFound: _of_unmatched_line,
    e.StrayLineCleared: _of_unmatched_line,
    e.PaymentSettled: _of_payment,
    e.PaymentReturned: _of_payment,
    e.MovementBooked: _of_payment,
}

# What was held never moved, so a settlement does not tell of it.
FEED: Final = Feed(Topic.SETTLEMENTS, "settlement", _MOVEMENTS, details_of=labels_of)
