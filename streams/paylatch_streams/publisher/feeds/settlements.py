"""One event for each movement of money."""

from datetime import date
from typing import Final

from msgspec import to_builtins

from paylatch_common.books import movements
from paylatch_common.books.movements import Listing, Movement, Particulars
from paylatch_schemas import avro
from paylatch_schemas import events as e
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.details import labels_of
from paylatch_streams.publisher.feed import Feed, Fields, Moment

_IN_SCHEMA: Final = {field["name"] for field in avro.latest("settlement").schema["fields"]}


def _derive(moment: Moment) -> Fields | None:
    match moment.fact:
        case e.StrayLineFound() | e.StrayLineCleared():
            return _fields(movements.of_unmatched_line(moment.fact), sent_ms=None)
        case e.PaymentSettled() | e.PaymentReturned() | e.MovementBooked():
            payment = moment.payment
            sends_ms = (each.at_ms for each in payment.attempts if each.key == payment.paid_key)
            turn = max(0, payment.times_listed_paid - 1)
            movement = movements.of_payment(moment.fact, _particulars(moment), turn)
            return _fields(movement, next(sends_ms, None))
    return None


def _particulars(moment: Moment) -> Particulars:
    payment = moment.payment
    terms = payment.terms
    original = moment.account.payments[terms.reverses] if terms.reverses else payment
    listings = tuple(Listing(each.line, each.outcome) for each in payment.booked_lines)
    return Particulars(terms, payment.routed, original.terms.payee, payment.provider_ref, listings)


def _fields(movement: Movement, sent_ms: int | None) -> Fields:
    return {
        **{name: each for name, each in to_builtins(movement).items() if name in _IN_SCHEMA},
        "amount_minor": movement.amount_minor,
        "postings": to_builtins(list(movement.postings)),
        "booked_on": movement.booked_on and date.fromisoformat(movement.booked_on),
        "sent_at": sent_ms,
    }


# What was held never moved, so a settlement does not tell of it.
FEED: Final = Feed(Topic.SETTLEMENTS, "settlement", _derive, details_of=labels_of)
