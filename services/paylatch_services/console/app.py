"""Puts the console together, behind the headers that keep other sites out."""

import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Final
from urllib.parse import urlencode

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paylatch_schemas.documents.errors import field_error
from paylatch_services.console import pages
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.web import RETRY_SOON, STATUS_OF
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

_HEADERS: Final = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_log: Final = structlog.get_logger()


def create_console() -> ASGIApp:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    for module in pkgutil.iter_modules(pages.__path__):
        app.include_router(import_module(f"{pages.__name__}.{module.name}").router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    _answer_errors_with_pages(app)
    return _Guarded(app)


class _Guarded:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        visit, app = Visit(Request(scope)), self._app
        # Passkeys work on localhost, and not on its address.
        if visit.request.url.hostname == "127.0.0.1" and "//localhost" in visit.origin:
            app = RedirectResponse(visit.origin + visit.here)
        elif scope["method"] == "GET" and "draft" in visit.request.query_params:
            is_start = scope["path"].startswith(f"{ROOT}/start/")
            scope = {**scope, "path": f"{ROOT}/draft/start" if is_start else f"{ROOT}/draft"}
        await app(scope, receive, with_headers)


def _error(request: Request, status: int, detail: str = "") -> Response:
    visit: Visit = getattr(request.state, "visit", None) or Visit(request)
    page = visit.page("error.html", status, status=status, detail="" if status == 429 else detail)
    if status in (429, 503):
        page.headers.update(RETRY_SOON)
    return page


def _answer_errors_with_pages(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, refusal: Refusal) -> Response:
        if refusal.code == "changed_meanwhile":
            return _error(request, STATUS_OF[refusal.kind], request.state.visit.when_late)
        if refusal.code not in ("signed_out", "other_account"):
            return _error(request, STATUS_OF[refusal.kind], refusal.detail)
        visit = Visit(request)
        comes_back = request.method == "GET" and "draft" not in request.query_params
        query = urlencode({"next": visit.here}) if comes_back else ""
        notice = refusal.detail if refusal.code == "other_account" else None
        return visit.redirect(f"{ROOT}/sign-in?{query}", notice)

    @app.exception_handler(Unavailable)
    async def unavailable(request: Request, _: Unavailable) -> Response:
        return _error(request, 503)

    @app.exception_handler(ValidationError)
    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: ValidationError) -> Response:
        wrong = field_error(error.errors()[0])
        return _error(request, 422, f"{wrong.field}: {wrong.detail}")

    @app.exception_handler(HTTPException)
    async def no_such_page(request: Request, error: HTTPException) -> Response:
        return _error(request, error.status_code)

    @app.exception_handler(Exception)
    async def failed(request: Request, _: Exception) -> Response:
        _log.error("a page failed", page=getattr(request.scope.get("route"), "name", None))
        return _error(request, 500)
