"""The two busiest requests, spared the framework: proposing a payment, and reading it.

That halves the gateway's work for them. This is only a transport, and calls the same operations
as the routes. It takes only a valid request that came in one piece, and a proposal only under a
token that has proposed here before, which the ledger checks again. All else goes the ordinary way.
"""

import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Final

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from paylatch_schemas.documents.intent import IntentDocument
from paylatch_schemas.documents.strict_json import MAX_BYTES, BadJson, read_json
from paylatch_schemas.record import ID_PATTERN
from paylatch_services.gateway.access import TO_READ_PAYMENTS, admit
from paylatch_services.gateway.body_guard import replaying
from paylatch_services.gateway.health import note_answer
from paylatch_services.gateway.problems import own_fault, problem_of
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.payments.actions import propose, read_payment
from paylatch_services.operations.payments.view import to_json
from paylatch_services.web import release_slot, take_slot
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

PROPOSER: Final = "paylatch.proposer"  # Where the ordinary route leaves its caller, in the scope.

_PAYMENTS: Final = "/v1/payments"
_ONE_PAYMENT: Final = re.compile(f"{_PAYMENTS}/({ID_PATTERN})")
_AT_MOST_A_WAIT: Final = re.compile(rb"(?:wait=([0-9]{1,9}(?:\.[0-9]+)?))?")
_MOST_REMEMBERED: Final = 20_000
_LONGEST_WAIT_S: Final = 60
_JSON: Final = "application/json"

# A route's name, the intent ID in its path, and what makes its answer.
_Taken = tuple[str, str | None, Callable[[], Awaitable[Response]]]


async def answer_proposal(backend: Backend, who: Principal, intent: IntentDocument) -> Response:
    payment, is_new = await propose(backend, who, intent)
    status, headers = (201, None) if is_new else (200, {"Idempotent-Replayed": "true"})
    return Response(to_json(payment), status, headers, _JSON)


async def answer_reading(
    backend: Backend, who: Principal, intent_id: str, wait_s: float
) -> Response:
    payment = await read_payment(backend, who, intent_id, min(wait_s, _LONGEST_WAIT_S))
    return Response(to_json(payment), 200, None, _JSON)


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._proposers: dict[bytes, Principal] = {}  # By `Authorization` header, oldest first.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(_PAYMENTS):
            return await self._app(scope, receive, send)
        started, first = time.perf_counter(), await receive()
        is_whole = first["type"] == "http.request" and not first.get("more_body")
        taken = self._take(scope, receive, first.get("body", b"")) if is_whole else None
        if taken is None:
            await self._app(scope, replaying(first, receive), send)
            return self._remember_proposer(scope)
        route, intent_id, answer = taken
        try:
            try:
                response = await answer()
            except (Refusal, Unavailable) as failure:
                if isinstance(failure, Refusal) and failure.kind == "unauthenticated":
                    self._proposers.pop(_authorization(scope), None)
                response = problem_of(failure, scope["method"])
            except Exception:
                note_answer(route, 500, started)
                await own_fault(route, intent_id)(scope, receive, send)
                raise
            note_answer(route, response.status_code, started)
            return await response(scope, receive, send)
        finally:
            release_slot(scope)

    def _take(self, scope: Scope, receive: Receive, body: bytes) -> _Taken | None:
        method, path, query = scope["method"], scope["path"], scope["query_string"]
        if method == "POST" and path == _PAYMENTS and not query and len(body) <= MAX_BYTES:
            if (who := self._proposers.get(_authorization(scope))) is None:
                return None
            try:
                intent = IntentDocument.model_validate(read_json(body))
            except (BadJson, ValidationError):
                return None
            return "propose_payment", None, partial(_propose, scope, who, intent)
        if method == "GET" and not body:
            named, wait = _ONE_PAYMENT.fullmatch(path), _AT_MOST_A_WAIT.fullmatch(query)
            if named and wait:
                reading = partial(_read, Request(scope, receive), named[1], float(wait[1] or 0))
                return "get_payment", named[1], reading
        return None

    def _remember_proposer(self, scope: Scope) -> None:
        if PROPOSER in scope:
            self._proposers[_authorization(scope)] = scope[PROPOSER]
            if len(self._proposers) > _MOST_REMEMBERED:
                del self._proposers[next(iter(self._proposers))]


def _authorization(scope: Scope) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for name, value in headers:
        if name == b"authorization":
            return value
    return b""


async def _propose(scope: Scope, who: Principal, intent: IntentDocument) -> Response:
    await take_slot(scope, who)
    return await answer_proposal(scope["state"]["backend"], who, intent)


async def _read(request: Request, intent_id: str, wait_s: float) -> Response:
    who = await admit(request, TO_READ_PAYMENTS, reads=True)
    return await answer_reading(request.state.backend, who, intent_id, wait_s)
