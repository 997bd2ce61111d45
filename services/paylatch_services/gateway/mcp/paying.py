"""Paying as a model does it: the outcome in one call, and a short list to find a payment again."""

import asyncio
from typing import Final, Self

import structlog
from pydantic import BaseModel, Field

from paylatch_schemas.documents.fields import Amount, Document, Id, Line, Time
from paylatch_schemas.documents.intent import IntentDocument, Metadata
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page
from paylatch_services.operations.payments import actions
from paylatch_services.operations.payments.view import PaymentView, PublicStatus
from paylatch_streams.core.payments.waiting import Wait
from paylatch_streams.kafka.cluster import Unavailable

_GLANCE_S: Final = 0.8  # Long enough for most payments to settle, well within a call's time.
_TO_READ_S: Final = 0.1

_log: Final = structlog.get_logger()


class OnePayment(Document):
    intent_id: Id


class FinalPrice(OnePayment):
    amount: Amount = Field(description="The final price: at most what is held.")


class PaymentsWanted(Document):
    reference: Line | None = Field(None, description="All of it, in either case.")
    status: PublicStatus | None = None
    metadata: Metadata | None = Field(None, description="Pairs that it must all have.")
    payee: Id | None = None
    delegation: Id | None = Field(None, description="Under this, or one that is below it.")
    since: Time | None = Field(None, description="Proposed at or after this.")
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,16}$", description="The last answer's `next`."
    )
    limit: int = Field(10, ge=1, le=50)


class PaymentSummary(BaseModel):
    intent_id: str
    status: PublicStatus
    reason: str | None
    waits_for: Wait | None
    waits_until: str | None
    payee: str | None
    refund_of: str | None
    reverses: str | None
    amount: str
    currency: str
    reference: str | None
    delegation: str | None
    metadata: dict[str, str]
    created_at: str

    @classmethod
    def of(cls, payment: PaymentView) -> Self:
        return cls.model_validate(payment, from_attributes=True)


async def propose(backend: Backend, who: Principal, intent: IntentDocument) -> PaymentView:
    return (await actions.propose(backend, who, intent))[0]


async def capture(backend: Backend, who: Principal, price: FinalPrice) -> PaymentView:
    return await actions.capture_hold(backend, who, price.intent_id, price.amount)


async def get(backend: Backend, who: Principal, wanted: OnePayment) -> PaymentView:
    return await actions.read_payment(backend, who, wanted.intent_id, _GLANCE_S)


async def withdraw(backend: Backend, who: Principal, wanted: OnePayment) -> PaymentView:
    return await actions.withdraw_payment(backend, who, wanted.intent_id)


async def find(backend: Backend, who: Principal, wanted: PaymentsWanted) -> Page[PaymentSummary]:
    query = actions.PaymentsQuery.model_validate(wanted.model_dump(exclude_none=True))
    page = await actions.find_payments(backend, who, query)
    return Page(items=list(map(PaymentSummary.of, page.items)), next=page.next)


async def with_outcome(
    backend: Backend, who: Principal, accepted: PaymentView, deadline: float
) -> PaymentView:
    """Waits briefly for a payment that is on its way. If that fails, the ledger's answer stands."""
    is_on_its_way = accepted.status in ("authorized", "processing")
    wait_s = min(_GLANCE_S, deadline - asyncio.get_running_loop().time() - _TO_READ_S)
    if not is_on_its_way or accepted.waits_for or accepted.frozen or wait_s <= 0:
        return accepted
    try:
        async with asyncio.timeout_at(deadline):
            return await actions.read_payment(backend, who, accepted.intent_id, wait_s)
    except (TimeoutError, Unavailable):
        return accepted
    except Exception:
        _log.exception("an accepted payment could not be read", intent_id=accepted.intent_id)
        return accepted
