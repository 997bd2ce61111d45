"""A hold that entries which a restore lost have captured, and sent."""

from paylatch_schemas import events
from paylatch_schemas.events import Event
from paylatch_streams.core.payments.state import Payment


def with_lost_capture(
    payment: Payment, amount_minor: int | None, currency: str | None
) -> tuple[Payment, list[Event]]:
    """The payment to hold evidence of this amount against, and the capture that it implies.

    Nothing is sent before its capture, so an amount that the rail knows is the captured one.
    """
    held, minor = payment.terms, amount_minor or 0
    is_within = currency == held.currency and 0 < minor <= held.amount_minor
    # Once a finding has settled it, its amount is in the books.
    if not (payment.awaits_capture and is_within) or payment.paid_key is not None:
        return payment, []
    return payment.captured_at(minor), [events.PaymentCaptured(payment.intent_id, minor)]
