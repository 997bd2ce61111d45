"""The console's place in the gateway. It loads on first use, so that the API starts quickly."""

import asyncio
from importlib import import_module

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send


class _Console:
    _app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            self._app = await asyncio.to_thread(
                lambda: import_module("paylatch_services.console.app").create_console()
            )
        await self._app(scope, receive, send)


async def _to_console(_: Request) -> RedirectResponse:
    return RedirectResponse("/console/")


def mount_console(app: FastAPI) -> None:
    app.mount("/console", _Console(), name="console")
    for path in ("/", "/console"):
        app.add_route(path, _to_console, include_in_schema=False)
