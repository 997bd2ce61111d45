"""Errors as RFC 9457 problems, each with a stable `code`."""

from http import HTTPStatus
from typing import Final

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from paylatch_schemas.documents.errors import FieldError, field_error
from paylatch_services.web import RETRY_SOON, STATUS_OF
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

MEDIA_TYPE: Final = "application/problem+json"

_HEADERS_OF: Final = {401: {"WWW-Authenticate": "Bearer"}, 429: RETRY_SOON, 503: RETRY_SOON}

_log: Final = structlog.get_logger()


class WrongField(BaseModel):
    field: str
    detail: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    field: str | None = None
    errors: list[WrongField] | None = None


def problem(
    status: int,
    code: str,
    detail: str,
    field: str | None = None,
    errors: list[WrongField] | None = None,
) -> Response:
    title = HTTPStatus(status).phrase
    body = Problem(title=title, status=status, code=code, detail=detail, field=field, errors=errors)
    return Response(
        body.model_dump_json(exclude_none=True), status, _HEADERS_OF.get(status), MEDIA_TYPE
    )


def _in_request(error: FieldError) -> WrongField:
    """Drops the leading `body`, `query` or `path`, unless that is all there is to name."""
    field = FieldError(error.path[1:] or error.path, error.detail).field
    return WrongField(field=field, detail=error.detail)


def problem_of(failure: Refusal | Unavailable, method: str) -> Response:
    if isinstance(failure, Refusal):
        return problem(STATUS_OF[failure.kind], failure.code, failure.detail, failure.field)
    advice = (
        "Try again." if method == "GET" else "The outcome is not known: retry the same request."
    )
    return problem(503, "unavailable", f"Paylatch cannot answer now: {failure}. {advice}")


def own_fault(route: str | None, intent_id: str | None) -> Response:
    # Not its path, which may be a link that signs someone in.
    _log.error("a request failed", route=route, intent_id=intent_id)
    detail = "Paylatch failed. The outcome is not known: retry the same request."
    return problem(500, "internal_error", detail)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    @app.exception_handler(Unavailable)
    async def refused(request: Request, failure: Refusal | Unavailable) -> Response:
        return problem_of(failure, request.method)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, failure: RequestValidationError) -> Response:
        errors = [_in_request(field_error(error)) for error in failure.errors()[:20]]
        detail = "; ".join(f"{error.field}: {error.detail}" for error in errors)
        return problem(422, "invalid_input", detail, errors[0].field, errors)

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        response = problem(
            error.status_code, code, f"{error.detail}. /openapi.json has the routes."
        )
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def failed(request: Request, _: Exception) -> Response:
        route = getattr(request.scope.get("route"), "name", None)
        return own_fault(route, request.path_params.get("intent_id"))
