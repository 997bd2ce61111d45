"""Bounds and checks every request body before anything else parses it."""

import codecs
import re
from typing import Final

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paylatch_schemas.documents.strict_json import MAX_BYTES, MAX_POLICY_BYTES, BadJson, read_json
from paylatch_services.gateway.problems import problem
from paylatch_services.web import MOST_UPLOAD_BYTES

PARSED_BODY: Final = "paylatch.json"  # In a request's scope.

_TAKES_A_POLICY: Final = re.compile(
    r"/v1/agents(/[^/]+/(policy|backtest))?|/console/agents(-new|/[^/]+/policy(/edit|/review)?)"
)
_TAKES_A_FILE: Final = re.compile(r"/console/books/(statement(/import)?|layouts/[^/]+)")
_AROUND_A_FILE_BYTES: Final = 256 * 1024  # The form's other fields.


def _is_upload(scope: Scope) -> bool:
    if not _TAKES_A_FILE.fullmatch(scope["path"]):
        return False
    return Headers(scope=scope).get("content-type", "").startswith("multipart/form-data")


def _bounded(receive: Receive) -> Receive:
    """Nothing of an upload is read until its page asks, which first admits the session."""
    room = MOST_UPLOAD_BYTES + _AROUND_A_FILE_BYTES

    async def counted() -> Message:
        nonlocal room
        message = await receive()
        if (room := room - len(message.get("body", b""))) < 0:
            raise HTTPException(413)
        return message

    return counted


def replaying(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


class BodyGuard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if _is_upload(scope):
            return await self._app(scope, _bounded(receive), send)

        most = MAX_POLICY_BYTES if _TAKES_A_POLICY.fullmatch(scope["path"]) else MAX_BYTES
        body, more = b"", True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body, more = body + message.get("body", b""), message.get("more_body", False)
            if len(body) > most:
                detail = f"body: is over {most // 1024} KiB; shorten its free text"
                return await problem(413, "too_large", detail, "body")(scope, receive, send)

        # A callback is signed in whatever form its provider chose, and the console takes forms.
        if body and not scope["path"].startswith(("/v1/rails/", "/console/")):
            try:
                scope[PARSED_BODY] = read_json(body)
            except BadJson as error:
                field = error.field or "body"
                refusal = problem(400, "invalid_json", f"{field}: {error}", field)
                return await refusal(scope, receive, send)
            body = body.removeprefix(codecs.BOM_UTF8)
            # Nothing but JSON is served, so what curl declares by default need not be an error.
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]

        whole = {"type": "http.request", "body": body}
        return await self._app(scope, replaying(whole, receive), send)
