"""What is shown of a purchase. That it is paid and that it is delivered are two facts."""

from typing import Self

from pydantic import BaseModel, Field

from paylatch_schemas.attachment import Attachment
from paylatch_streams.core.payments.purchases import lacks_checkout
from paylatch_streams.core.payments.state import RESPONSE_WITHIN_MS, Payment, Status


def is_checking_out(payment: Payment, now_ms: int) -> bool:
    """Whether a gateway waits for its signature, so that it may leave at any moment."""
    return payment.status is Status.AUTHORIZED and not lacks_checkout(payment, now_ms)


def awaits_response(payment: Payment, now_ms: int) -> bool:
    if payment.response is not None or not (payment.has_left and payment.attempts):
        return False
    return now_ms < payment.attempts[-1].at_ms + RESPONSE_WITHIN_MS


class PurchaseView(BaseModel):
    method: str
    url: str = Field(description="Without its query, once the payment's text is erased.")
    recipient: str
    delivered: bool | None = Field(
        description="Whether the agent was handed a paid response below 400. Null until known."
    )
    response_status: int | None

    @classmethod
    def of(cls, payment: Payment, attachment: Attachment | None, now_ms: int) -> Self | None:
        if (purchase := payment.terms.purchase) is None:
            return None
        is_known = payment.response or (payment.has_left and not awaits_response(payment, now_ms))
        return cls(
            method=purchase.method,
            url=(attachment and attachment.url) or purchase.url,
            recipient=purchase.recipient,
            delivered=payment.is_delivered if is_known else None,
            response_status=payment.response.status if payment.response else None,
        )
