"""Admits payers to `/mcp`, and loads the MCP SDK, which is large, only once someone calls."""

import asyncio
import importlib
from contextlib import AbstractAsyncContextManager
from typing import Final, NamedTuple

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from paylatch_schemas import commands
from paylatch_services.gateway.access import admit, backend_of
from paylatch_services.gateway.body_guard import PARSED_BODY
from paylatch_services.operations.access import PAYERS, Access
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.background import in_background
from paylatch_services.web import RETRY_SOON
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.settings import Settings

_CALL_S: Final = 1.8  # Any call but a fetch is answered within two seconds, whatever is down.
_SERVER_ERROR: Final = -32000
_ACCESS: Final = Access.to_give(
    commands.ProposePayment,
    commands.CapturePayment,
    commands.CancelPayment,
    commands.RequestPayee,
    commands.Delegate,
    commands.StartTask,
    commands.DeliverResult,
)
_TO_REVOKE: Final = Access.to_give(commands.RevokeDelegation, only=PAYERS)


class Call(NamedTuple):
    backend: Backend
    who: Principal
    deadline: float


def _access_for(message: object) -> Access:
    """A revocation is a stop, so a sub-agent that fills the account's share cannot hold it up."""
    match message:
        case {"method": "tools/call", "params": {"name": "revoke_delegation"}}:
            return _TO_REVOKE
    return _ACCESS


async def _too_many(request: Request, refusal: Refusal) -> JSONResponse:
    """As a JSON-RPC error, since MCP clients pass on the words of nothing else."""
    message = await request.json() if await request.body() else None
    asked = message.get("id") if isinstance(message, dict) else None
    is_an_id = isinstance(asked, int) or (isinstance(asked, str) and asked.isprintable())
    error = {"code": _SERVER_ERROR, "message": refusal.detail, "data": {"code": refusal.code}}
    answer = {"jsonrpc": "2.0", "id": asked if is_an_id else None, "error": error}
    return JSONResponse(answer, 429, RETRY_SOON)


def _check_origin(request: Request, settings: Settings) -> None:
    """Not against `Host`, which a page controls too once its name has been rebound to us."""
    own = (f"http://{host}:{settings.port}" for host in ("localhost", "127.0.0.1", "[::1]"))
    if request.headers.get("origin") not in (None, settings.public_origin, *own):
        detail = "A page of another origin may not call /mcp. Send no Origin, or Paylatch's own."
        raise Refusal("forbidden", "origin_not_allowed", detail)


class McpEndpoint:
    _app: asyncio.Future[ASGIApp]
    _is_wanted: asyncio.Event

    def running(self) -> AbstractAsyncContextManager[None]:
        self._app, self._is_wanted = asyncio.Future(), asyncio.Event()
        return in_background(self._serve())

    async def _serve(self) -> None:
        await self._is_wanted.wait()
        try:
            manager = await asyncio.to_thread(
                lambda: importlib.import_module(f"{__package__}.server").session_manager()
            )
        except Exception as error:
            self._app.set_exception(error)
            raise
        async with manager.run():
            self._app.set_result(manager.handle_request)
            await asyncio.Event().wait()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._is_wanted.set()
        app = await asyncio.shield(self._app)
        request = Request(scope, receive)
        _check_origin(request, (await backend_of(request)).cluster.settings)
        deadline = asyncio.get_running_loop().time() + _CALL_S
        access = _access_for(scope.get(PARSED_BODY))
        try:
            async with asyncio.timeout_at(deadline):
                who = await admit(request, access, reads=not access.is_stop, timeout_s=_CALL_S / 2)
        except TimeoutError:
            raise Unavailable("it cannot check the token in time") from None
        except Refusal as refusal:
            if refusal.kind != "too_many":
                raise
            answer = await _too_many(request, refusal)
            await answer(scope, receive, send)
            return
        if request.method != "POST":  # Nothing is ever streamed, and there is no session to end.
            raise HTTPException(405, headers={"Allow": "POST"})
        request.state.call = Call(await backend_of(request), who, deadline)
        await app(scope, receive, send)
