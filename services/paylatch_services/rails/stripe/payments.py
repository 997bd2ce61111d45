"""A payment is one PaymentIntent: created, then confirmed, and cancelled if it is not to pay."""

import re
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from paylatch_schemas.settling import Answer, Order
from paylatch_services.rails.stripe.amounts import to_stripe
from paylatch_services.rails.stripe.api import Api, NotRun, Refused, StoredError, Trouble, read
from paylatch_services.rails.stripe.objects import (
    INTENT_ID_PATTERN,
    Intent,
    Unreadable,
    metadata_for,
)
from paylatch_services.rails.stripe.parties import OWN_ACCOUNT, read_destination, read_source

if TYPE_CHECKING:
    from stripe.params import PaymentIntentConfirmParams, PaymentIntentCreateParams

INTENTS: Final = "/v1/payment_intents"

_UNATTENDED: Final["PaymentIntentConfirmParams"] = {
    "off_session": True,
    "error_on_requires_action": True,
}


async def prepare(api: Api, order: Order) -> Answer:
    try:
        terms = _terms(order)
    except ValueError as error:
        return Answer("failed", reason=str(error))
    try:
        try:
            created = await api.post(INTENTS, terms, key=f"{order.key}-create")
        except StoredError:
            # A spare PaymentIntent is harmless: only the one in the journal is ever confirmed.
            created = await api.post(INTENTS, terms, key=_once(order, "create"))
    except Refused as refusal:
        return Answer("failed", reason=str(refusal))
    return _ours(order, created.document).saying("prepared")


async def send(api: Api, order: Order) -> Answer:
    try:
        confirmed = await api.post(
            f"{_path(order)}/confirm", _UNATTENDED, key=f"{order.key}-confirm"
        )
    except NotRun as trouble:
        return Answer("not_run", reason=str(trouble))
    except Refused as refusal:
        return await _give_up(api, order, str(refusal))
    return await _conclude(api, order, _ours(order, confirmed.document))


async def inquire(api: Api, order: Order) -> Answer:
    return await _conclude(api, order, await _retrieve(api, order))


async def fence(api: Api, order: Order) -> Answer:
    intent = await _cancel(api, order)
    answer = intent.answer()
    if answer.result == "not_found":
        return Answer("no_answer", reason="Stripe did not cancel the PaymentIntent")
    return answer


async def _conclude(api: Api, order: Order, intent: Intent) -> Answer:
    if intent.is_declined:
        return await _give_up(api, order, intent.decline_reason)
    return intent.answer()


async def _give_up(api: Api, order: Order, reason: str) -> Answer:
    """A refused PaymentIntent may yet be confirmed, so it has failed only once it is cancelled."""
    intent = await _cancel(api, order)
    if intent.status == "canceled":
        return intent.saying("failed", reason)
    answer = intent.answer()
    return Answer("no_answer", reason=reason) if answer.result == "not_found" else answer


async def _cancel(api: Api, order: Order) -> Intent:
    """The PaymentIntent afterwards. An error may mean that it has been paid or cancelled."""
    with suppress(Trouble):
        # Cancelling twice is harmless, while a fixed key would repeat a stored error all day.
        cancelled = await api.post(f"{_path(order)}/cancel", {}, key=_once(order, "cancel"))
        return _ours(order, cancelled.document)
    return await _retrieve(api, order)


async def _retrieve(api: Api, order: Order) -> Intent:
    return _ours(order, await api.get(_path(order)))


def _terms(order: Order) -> "PaymentIntentCreateParams":
    payer, payee = read_source(order.source), read_destination(order.destination or "")
    terms: PaymentIntentCreateParams = {
        "amount": to_stripe(order.amount_minor, order.currency),
        "currency": order.currency.lower(),
        "customer": payer.customer,
        "payment_method": payer.payment_method,
        "metadata": metadata_for(order),
    }
    if payee != OWN_ACCOUNT:
        terms["transfer_data"] = {"destination": payee}
    return terms


def _path(order: Order) -> str:
    if not re.match(INTENT_ID_PATTERN, order.prepared_id or ""):
        raise NotRun("the order has no PaymentIntent")
    return f"{INTENTS}/{order.prepared_id}"


def _once(order: Order, step: str) -> str:
    return f"{order.key}-{step}-{secrets.token_hex(8)}"


def _ours(order: Order, document: object) -> Intent:
    intent = read(document, Intent)
    is_the_one = order.prepared_id in (None, intent.id) and re.match(INTENT_ID_PATTERN, intent.id)
    if intent.key != order.key or not is_the_one:
        raise Unreadable("it is about another payment")
    return intent
