"""The parts of Stripe's objects that we read, and what each says about an order. No I/O."""

from typing import Annotated, Any, Final, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from paylatch_schemas.record import Count
from paylatch_schemas.settling import Answer, Order, Result
from paylatch_services.rails.stripe.advice import advise
from paylatch_services.rails.stripe.amounts import from_stripe

KEY_FIELD: Final = "paylatch_key"
INTENT_ID_PATTERN: Final = r"\Api_[A-Za-z0-9_]{1,250}\Z"

_Id = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_]{1,255}\Z")]
_Item = TypeVar("_Item")


class Unreadable(Exception):
    """Its message is a short cause that quotes nothing Stripe wrote."""


class Problem(Struct):
    type: str | None = None
    code: str | None = None
    decline_code: str | None = None


class _Movement(Struct, kw_only=True):
    id: _Id
    amount: Count
    currency: Annotated[str, Meta(pattern=r"\A[A-Za-z]{3}\Z")]
    metadata: dict[str, str] | None = None

    @property
    def key(self) -> str | None:
        return (self.metadata or {}).get(KEY_FIELD)

    def saying(self, result: Result, reason: str | None = None) -> Answer:
        currency = self.currency.upper()
        try:
            return Answer(result, self.id, from_stripe(self.amount, currency), currency, reason)
        except ValueError as error:
            raise Unreadable(str(error)) from None


class Intent(_Movement, kw_only=True):
    status: Literal[
        "requires_payment_method",
        "requires_confirmation",
        "requires_action",
        "requires_capture",
        "processing",
        "succeeded",
        "canceled",
    ]
    last_payment_error: Problem | None = None
    latest_charge: object = None
    transfer_data: object = None

    @property
    def is_declined(self) -> bool:
        """Tried and not paid, but it might be tried again until it is cancelled."""
        is_open = self.status == "requires_payment_method"
        return self.status == "requires_action" or (is_open and self._was_tried)

    @property
    def decline_reason(self) -> str:
        if self.status == "requires_action":
            return advise("authentication_required")
        problem = self.last_payment_error or Problem()
        return advise(problem.decline_code, problem.code, otherwise="declined")

    @property
    def _was_tried(self) -> bool:
        return self.last_payment_error is not None or self.latest_charge is not None

    def answer(self) -> Answer:
        match self.status:
            case "succeeded":
                return self.saying("succeeded")
            case "processing" | "requires_capture":
                return self.saying("pending")
            # `cancelled` may lead to a new PaymentIntent, and a declined card is not tried twice.
            case "canceled" if self._was_tried:
                return self.saying("failed", self.decline_reason)
            case "canceled":
                return self.saying("cancelled", "the PaymentIntent was cancelled")
            case _ if self.is_declined:
                return Answer("no_answer", reason=self.decline_reason)
            case _:
                return Answer("not_found")


class Refund(_Movement, kw_only=True):
    status: Literal["pending", "requires_action", "succeeded", "failed", "canceled"]
    failure_reason: str | None = None
    failure_balance_transaction: object = None  # Puts back money that had left the balance.

    def answer(self, *, had_succeeded: bool = False) -> Answer:
        if self.status == "succeeded":
            return self.saying("succeeded")
        if self.status in ("pending", "requires_action"):
            return self.saying("pending")
        came_back = had_succeeded or self.failure_balance_transaction is not None
        reason = advise(self.failure_reason, otherwise=f"refund {self.status}")
        return self.saying("returned" if came_back else "failed", reason)


class Dispute(Struct):
    id: _Id
    payment_intent: _Id | None = None


class _Change(Struct):
    object: dict[str, Any]
    previous_attributes: dict[str, Any] | None = None


class Event(Struct):
    id: _Id
    type: str
    created: int
    data: _Change
    account: str | None = None  # Set if it happened in a connected account.


class Page(Struct, Generic[_Item]):
    data: list[_Item]
    has_more: bool


def metadata_for(order: Order) -> dict[str, str]:
    reference = {"paylatch_reference": order.reference} if order.reference else {}
    return {KEY_FIELD: order.key, "paylatch_intent": order.intent_id, **reference}
