"""A hold that entries which a restore lost have captured, and sent."""

from msgspec.structs import replace

from paylatch_schemas import events
from paylatch_schemas.settling import Answer
from paylatch_streams.core.payments.state import Payment


def lost_capture(payment: Payment, answer: Answer) -> events.PaymentCaptured | None:
    """Nothing is sent before its capture, so an amount that the rail knows is the captured one."""
    terms, minor = payment.terms, answer.amount_minor or 0
    is_within = answer.currency == terms.currency and 0 < minor <= terms.amount_minor
    if payment.awaits_capture and is_within:
        return events.PaymentCaptured(payment.intent_id, minor)
    return None


def as_captured(payment: Payment, capture: events.PaymentCaptured) -> Payment:
    terms = replace(payment.terms, amount_minor=capture.amount_minor)
    return replace(payment, terms=terms, hold_minor=payment.terms.amount_minor)
