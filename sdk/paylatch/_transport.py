"""httpx transports that have Paylatch make each request, and pay if the seller asks."""

import math
import os
import time
from collections.abc import Mapping
from decimal import Decimal
from typing import Final, NamedTuple

import httpx

from paylatch import _fetching as fetching
from paylatch import _purchase_errors as errors
from paylatch._async_api import AsyncApi
from paylatch._httpx_messages import httpx_response, request_document
from paylatch._intent import amount_text, check_amount, check_metadata, derive_intent_id
from paylatch._purchase_ids import RETRY_WINDOW_S, UnnamedPurchases, live_id
from paylatch._results import Fetched, Payment, parse
from paylatch._unfinished import Note
from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow, drive
from paylatch_common.http import RETRY_FOR_S, Api, Json, NoAnswer, OutcomeUnknown, Problem
from paylatch_schemas.purchases import is_delivery

_NAME: Final = "paylatch_intent_id"
_METADATA: Final = "paylatch_metadata"
_REDIRECT: Final = "paylatch_redirect"
_WAIT_S: Final = 180.0  # For a request with no timeout. By then a response has come or is lost.
_LONGEST_NAME: Final = 118  # Of 128, which leaves room for ":try-N".


class _Redirect(NamedTuple):
    """Left on a request that was redirected. httpx copies it to the request that follows."""

    source: httpx.Request
    notes: tuple[Note, ...]


class _Buyer:
    """Everything that a transport does, written once for both."""

    def __init__(
        self,
        max_amount: Decimal,
        currency: str,
        metadata: Mapping[str, str] | None,
        unnamed: UnnamedPurchases,
    ) -> None:
        check_amount("max_amount", max_amount)
        check_metadata(metadata)
        self._metadata = dict(metadata or {})
        self._limit = {"max_amount": amount_text(max_amount), "currency": currency}
        self._unnamed = unnamed

    def buy(self, request: httpx.Request) -> Flow[httpx.Response]:
        timeout_s = request.extensions.get("timeout", {}).get("read")
        deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
        document = request_document(request) | self._limit
        check_metadata(own := request.extensions.get(_METADATA))
        if metadata := {**self._metadata, **(own or {})}:
            document["metadata"] = metadata
        redirect: _Redirect | None = request.extensions.get(_REDIRECT)
        if redirect is not None and redirect.source is request:  # It is being sent once more.
            redirect = None
        name, intent_id = _name_of(request, is_redirected=redirect is not None), None
        try:
            # A purchase that led here is not over until the end of its redirects has arrived.
            notes = [*map(self._unnamed.unfinished.restore, redirect.notes if redirect else ())]
            if name is None:
                notes.append((yield from self._unnamed.note_for(document, deadline)))
            intent_id = (
                notes[-1].intent_id if name is None else (yield from live_id(name, deadline))
            )
            document["intent_id"] = intent_id
            answer = yield from fetching.fetch(document, timeout_s or _WAIT_S, deadline=deadline)
            fetched = parse(answer, Fetched)
        except PaylatchError as error:
            raise _failure(error, intent_id, is_late=time.monotonic() >= deadline) from error
        if fetched.response is None:
            raise _no_response(answer["payment"])
        response = httpx_response(fetched.response, fetched.payment)
        if response.has_redirect_location:
            request.extensions = {**request.extensions, _REDIRECT: _Redirect(request, (*notes,))}
        if is_delivery(response.status_code):
            # Nothing is awaited from here on, so no cancellation can come before the response.
            for note in notes:
                note.finish()
        return response


class Transport(httpx.BaseTransport):
    """Sends every request through the gateway at `url`, and pays up to `max_amount` for each.

    A request that raised, or was answered with an error, is the same purchase when it is made
    again within `retry_window_s`, by any process that shares the folder `state`. After a good
    response it is a new purchase. An `Idempotency-Key` header, or the extension
    `paylatch_intent_id`, names a purchase for ever. The extension `paylatch_metadata` adds to the
    `metadata` that every purchase carries.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        max_amount: Decimal,
        currency: str = "USDC",
        metadata: Mapping[str, str] | None = None,
        state: str | os.PathLike[str] | None = None,
        retry_window_s: float = RETRY_WINDOW_S,
        patience_s: float = RETRY_FOR_S,
    ) -> None:
        self._buyer = _Buyer(
            max_amount, currency, metadata, UnnamedPurchases(state, retry_window_s)
        )
        self._api = Api(url, token, retry_for_s=patience_s)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        return drive(self._api, self._buyer.buy(request))

    def close(self) -> None:
        self._api.close()


class AsyncTransport(httpx.AsyncBaseTransport):
    """`Transport`, for asyncio. A cancelled request is the same purchase when it is made again."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        max_amount: Decimal,
        currency: str = "USDC",
        metadata: Mapping[str, str] | None = None,
        state: str | os.PathLike[str] | None = None,
        retry_window_s: float = RETRY_WINDOW_S,
        patience_s: float = RETRY_FOR_S,
    ) -> None:
        self._buyer = _Buyer(
            max_amount, currency, metadata, UnnamedPurchases(state, retry_window_s)
        )
        self._api = AsyncApi(url, token, retry_for_s=patience_s)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        return await self._api.drive(self._buyer.buy(request))

    async def aclose(self) -> None:
        await self._api.aclose()


def _name_of(request: httpx.Request, *, is_redirected: bool) -> str | None:
    name = request.extensions.get(_NAME)
    if name is None and (key := request.headers.get("Idempotency-Key")):
        # A key is unique only for its seller, and need not be fit for an ID.
        name = derive_intent_id("idempotency-key", request.url.netloc.decode() or "-", key)
    if name is None:
        return None
    if not isinstance(name, str) or not 0 < len(name) <= _LONGEST_NAME:
        raise ValueError(f"{_NAME} must be a str of 1 to {_LONGEST_NAME} characters.")
    # The name came along with the redirect, but one ID cannot buy two URLs.
    return derive_intent_id("redirect", name, str(request.url)) if is_redirected else name


def _failure(cause: PaylatchError, intent_id: str | None, *, is_late: bool) -> errors.PurchaseError:
    error: errors.PurchaseError
    if isinstance(cause, Problem):
        is_down = cause.code == "seller_unreachable"
        error = (errors.PurchaseUnreachable if is_down else errors.PurchaseRefused)(str(cause))
        error.code = cause.code
    elif isinstance(cause, NoAnswer) and is_late:
        error = errors.PurchaseTimeout(
            "The request's timeout ran out, and the purchase may have been made. Repeat the same "
            "request to get its response: that buys nothing twice."
        )
    elif isinstance(cause, OutcomeUnknown):
        error = errors.PurchaseTimeout(str(cause))
    elif isinstance(cause, NoAnswer):
        error = errors.PurchaseUnreachable(str(cause))
    else:
        error = errors.PurchaseError(str(cause))
    error.intent_id = intent_id
    return error


def _no_response(shown: Json) -> errors.PurchaseError:
    payment = parse(shown, Payment)
    what = f"Purchase {payment.intent_id!r} of {payment.amount} {payment.currency}"
    objections = "".join(f" {check.detail}" for check in payment.checks if check.outcome != "pass")
    error: errors.PurchaseError
    if fetching.needs_person(shown):
        why = "is on hold." if payment.frozen else f"waits for a person's approval.{objections}"
        error = errors.PurchaseWaiting(
            f"{what} {why} Nothing has been paid for it. Repeat the same request later to go on."
        )
    elif fetching.must_wait(shown):
        error = errors.PurchaseWaiting(
            f"{what} waits for the policy's hours. Nothing has been paid for it. Repeat the same "
            f"request at {shown['waits_until']} to go on."
        )
    elif fetching.may_yet_deliver(shown):
        error = errors.PurchaseTimeout(
            f"{what} has no response yet, and money may have moved. Repeat the same request to "
            "get the response: that buys nothing twice."
        )
    elif fetching.is_unpaid(shown):
        was_stopped = payment.retry == "never" or payment.reason == "withdrawn"
        error = errors.PurchaseDenied(
            f"{what} ended unpaid: {payment.status} ({payment.reason})."
            + objections * (payment.status == "denied")
            + (" A repeat gets the same answer." if was_stopped else " A repeat is decided anew.")
        )
    else:
        error = errors.PurchaseUndelivered(
            f"{what} {'is' if payment.status == 'settled' else 'may be'} paid, and its response "
            "was lost or is no longer kept. Repeating the request buys it again only if the chain "
            f"proves it unpaid. To buy it anyway, give it a new name in the extension {_NAME}."
        )
    error.intent_id, error.payment = payment.intent_id, payment
    return error
