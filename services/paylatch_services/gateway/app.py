"""Puts the gateway together."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any, Final

from fastapi import FastAPI, Request
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from paylatch_services.gateway import health
from paylatch_services.gateway.body_guard import BodyGuard
from paylatch_services.gateway.mcp.endpoint import McpEndpoint
from paylatch_services.gateway.openapi.document import describe
from paylatch_services.gateway.problems import MEDIA_TYPE, Problem, answer_with_problems
from paylatch_services.operations.backend import open_backend
from paylatch_services.operations.background import in_background
from paylatch_services.operations.rails.startup import note_rails
from paylatch_services.operations.wallets.reconciler import Reconcilers
from paylatch_services.rails import Rail
from paylatch_services.web import ReleasesSlots
from paylatch_streams.kafka.cluster import Cluster

# The modules of `routes`. A request is tried against them in this order, so the busiest is first.
_SUBJECTS: Final = (
    "payments",
    "purchases",
    "agents",
    "payees",
    "payee_requests",
    "delegations",
    "oversight",
    "mandates",
    "tasks",
    "approvers",
    "people",
    "charges",
    "cases",
    "reconciliation",
    "wallets",
    "periods",
    "exports",
    "restoring",
    "audit",
    "erasure",
    "tokens",
    "webhooks",
    "accounts",
    "standing",
    "callbacks",
    "alerts",
    "schemas",
    "registry",
)

_PROBLEM: Final = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
_PROBLEMS: Final[dict[int | str, dict[str, Any]]] = {
    "4XX": {"description": "Refused; nothing changed.", "content": _PROBLEM},
    503: {
        "description": "On a write, the outcome is not known: retry the same request.",
        "content": _PROBLEM,
        "model": Problem,
    },
}


def create_app(cluster: Cluster, rails: Mapping[str, Rail]) -> FastAPI:
    mcp = McpEndpoint()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with (
            open_backend(cluster, rails) as backend,
            mcp.running(),
            in_background(note_rails(backend)),
            in_background((reconcilers := Reconcilers(backend)).keep_reconciling()),
        ):
            yield {"backend": backend, "readiness": health.Readiness(), "reconcilers": reconcilers}

    app = FastAPI(
        title="Paylatch",
        summary="Agents propose payments; a policy decides; each settles exactly once.",
        version=version("paylatch"),
        lifespan=lifespan,
        responses=_PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        docs_url=None,  # Those pages load their scripts from other hosts.
        redoc_url=None,
    )
    app.include_router(health.router)
    for subject in _SUBJECTS:
        app.include_router(import_module(f"{__package__}.routes.{subject}").router, prefix="/v1")
    app.add_route("/mcp", mcp, name="mcp", include_in_schema=False)  # type: ignore[arg-type]
    app.mount("/console", _Console(), name="console")
    for path in ("/", "/console"):
        app.add_route(path, _to_console, include_in_schema=False)
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    answer_with_problems(app)
    app.add_middleware(ReleasesSlots)
    app.add_middleware(BodyGuard)
    app.add_middleware(health.Measured)
    return app


class _Console:
    """The console loads on first use, so that the API starts quickly."""

    _app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            self._app = await asyncio.to_thread(
                lambda: import_module("paylatch_services.console.app").create_console()
            )
        await self._app(scope, receive, send)


async def _to_console(_: Request) -> RedirectResponse:
    return RedirectResponse("/console/")
