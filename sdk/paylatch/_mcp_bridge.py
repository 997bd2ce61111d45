"""Relays MCP from standard input and output to a gateway's `/mcp`, without the MCP SDK."""

import base64
import json
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO, Final

import httpx

from paylatch_common.http import Api, Json, retry_after_s

_CALLS_AT_ONCE: Final = 16
_TIMEOUT_S: Final = 10.0
_FETCH_TIMEOUT_S: Final = 58.0  # After the gateway's own limit, and before most clients'.
_LONGEST_WAIT_WHEN_LIMITED_S: Final = 3
_RELIST_S: Final = 15.0

_PARSE_ERROR: Final = -32700
_INVALID_REQUEST: Final = -32600
_INTERNAL_ERROR: Final = -32603

_VERSION_KEY: Final = "io.modelcontextprotocol/protocolVersion"
_FITS_A_HEADER: Final = re.compile(r"(?!=\?base64\?)[!-~]+")
_IN_DOUBT: Final = "The outcome is not known: retry the same call, with the same ID."
_SET_THE_TOKEN: Final = " Set PAYLATCH_TOKEN to an agent's token, or a delegate's."
_LIST_TOOLS: Final = {"jsonrpc": "2.0", "id": 0, "method": "tools/list"}


class Bridge(Api):
    _agreed_version: str | None = None  # Only revisions before 2026-07-28 agree on one.
    _known_tools: object = None  # What the client last got, or was told to get. Never an answer.

    def serve(self, lines: Iterable[bytes], output: BinaryIO) -> None:
        """Answers each request once. At the end of input, calls under way are finished."""
        writing, ended = threading.Lock(), threading.Event()

        def write(message: Json) -> None:
            with writing:
                output.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                output.flush()

        def relay(line: bytes) -> None:
            if (answer := self._answer(line)) is not None:
                write(answer)

        with (
            ThreadPoolExecutor(_CALLS_AT_ONCE) as calls,
            ThreadPoolExecutor(_CALLS_AT_ONCE) as fetches,
            ThreadPoolExecutor(1) as watch,
        ):
            watch.submit(self._watch_tools, write, ended)
            try:
                for line in filter(bytes.strip, lines):
                    # Fetches queue apart, so that slow sellers cannot hold up other calls.
                    (fetches if _is_fetch(line) else calls).submit(relay, line)
            finally:
                ended.set()

    def _watch_tools(self, write: Callable[[Json], None], ended: threading.Event) -> None:
        """The tools follow the policy, and a client of an older revision lists them when told."""
        while not ended.wait(_RELIST_S):
            if self._agreed_version is None or self._known_tools is None:
                continue
            tools = _tools_in(self._ask(_LIST_TOOLS, json.dumps(_LIST_TOOLS).encode()))
            if tools not in (None, self._known_tools):
                self._known_tools = tools
                write({"method": "notifications/tools/list_changed"})

    def _answer(self, line: bytes) -> Json | None:
        try:
            message = _object(json.loads(line))
        except (ValueError, RecursionError):
            return {"id": None, **_error(_PARSE_ERROR, "That line is not JSON.")}
        has_usable_id = isinstance(message.get("id", 0), int | str)
        if not (has_usable_id and isinstance(message.get("method"), str)):
            return {"id": None, **_error(_INVALID_REQUEST, "Send one JSON-RPC request a line.")}
        if "id" not in message:  # The gateway keeps no session, so has no use for a notification.
            return None
        answer = self._ask(message, line)
        if message["method"] == "initialize":
            result = _object(answer.get("result"))
            self._agreed_version = result.get("protocolVersion")
            _object(_object(result.get("capabilities")).get("tools"))["listChanged"] = True
        if message["method"] == "tools/list":
            self._known_tools = _tools_in(answer) or []
        return {**answer, "id": message["id"]}

    def _ask(self, request: Json, line: bytes) -> Json:
        """The line goes as it came, so that the gateway judges what the client really wrote."""
        try:
            response = self._post(request, line)
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            detail = f"Paylatch at {self.url} is unavailable ({cause}). {_IN_DOUBT}"
            return _failure(request, "unavailable", detail)
        document: Json = {}
        with suppress(ValueError):
            document = _object(response.json())
        if response.status_code == 429 and (refusal := _object(document.get("error"))):
            code = _object(refusal.get("data")).get("code", "rate_limited")
            return _failure(request, code, refusal.get("message", ""))
        if "jsonrpc" in document:
            return document
        if "code" in document and "detail" in document:
            hint = _SET_THE_TOKEN * (response.status_code in (401, 403))
            return _failure(request, document["code"], f"{document['detail']}{hint}")
        detail = f"{self.url} answered {response.status_code}, not as a Paylatch gateway does."
        return _failure(request, "unavailable", f"{detail} {_IN_DOUBT}")

    def _post(self, request: Json, line: bytes) -> httpx.Response:
        """A call that was turned away with 429 did nothing, and is sent again for a short while."""
        headers, left_s = self._headers(request), _LONGEST_WAIT_WHEN_LIMITED_S
        timeout_s = _FETCH_TIMEOUT_S if _is_fetch(line) else _TIMEOUT_S
        while True:
            response = self._client.post("/mcp", content=line, headers=headers, timeout=timeout_s)
            pause_s = max(retry_after_s(response), 1)
            if response.status_code != 429 or pause_s > left_s:
                return response
            time.sleep(pause_s)
            left_s -= pause_s

    def _headers(self, request: Json) -> dict[str, str]:
        """Since revision 2026-07-28 a request names its version, and headers mirror its route."""
        params = _object(request.get("params"))
        mirrored = {
            "MCP-Protocol-Version": _object(params.get("_meta")).get(_VERSION_KEY)
            or self._agreed_version,
            "Mcp-Method": request["method"],
            "Mcp-Name": params.get("name", params.get("uri")),
        }
        return {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            **{name: _in_header(text) for name, text in mirrored.items() if isinstance(text, str)},
        }


def _is_fetch(line: bytes) -> bool:
    try:
        return _object(_object(json.loads(line)).get("params")).get("name") == "fetch_url"
    except (ValueError, RecursionError):
        return False


def _tools_in(answer: Json) -> object:
    return _object(answer.get("result")).get("tools")


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _in_header(text: str) -> str:
    if _FITS_A_HEADER.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


def _failure(request: Json, code: str, detail: str) -> Json:
    """A tool's failure is a result, since many clients keep protocol errors from the model."""
    if request["method"] != "tools/call":
        return _error(_INTERNAL_ERROR, f"{detail} ({code})")
    content = [{"type": "text", "text": json.dumps({"code": code, "detail": detail})}]
    return {"result": {"resultType": "complete", "isError": True, "content": content}}
