"""Serves the tools with the MCP SDK's low-level server, which leaves arguments for us to check.

The high-level one drops unknown arguments, so a misspelt `reference` would switch off the check
for duplicates.
"""

import asyncio
import json
from functools import cache
from importlib.metadata import version
from typing import Any, Final

import mcp_types as types
import structlog
from fastapi import Request
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import TypeAdapter, ValidationError

from paylatch_schemas.documents.errors import field_error
from paylatch_schemas.documents.fields import suggest
from paylatch_services.gateway.mcp.arguments import strict_arguments
from paylatch_services.gateway.mcp.endpoint import Call
from paylatch_services.gateway.mcp.reach import Reach
from paylatch_services.gateway.mcp.schemas import plain_schema
from paylatch_services.gateway.mcp.tools import INSTRUCTIONS, TOOLS, TOOLS_OF, Tool
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

_OUTCOME_NOT_KNOWN: Final = (
    "Paylatch cannot answer now, so the outcome is not known. Retry this call with exactly the "
    "same arguments and the same ID. Report neither success nor failure yet."
)

_log: Final = structlog.get_logger()


@cache
def _adapter(result: type) -> TypeAdapter[Any]:
    return TypeAdapter(result)


@cache
def _listing(name: str, tool: Tool) -> types.Tool:
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=plain_schema(tool.arguments),
        output_schema=_adapter(tool.result).json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            # A URL that asks for no money gets the request again each time, even a POST.
            idempotent_hint=not tool.reaches_sellers,
            open_world_hint=tool.reaches_sellers or None,
        ),
    )


def _without(arguments: set[str], tool: types.Tool) -> types.Tool:
    fields = tool.input_schema["properties"].items()
    shown = {name: field for name, field in fields if name not in arguments}
    return tool.model_copy(update={"input_schema": tool.input_schema | {"properties": shown}})


def _request_of(context: ServerRequestContext[Any, Any]) -> Request:
    if context.request is None:
        raise LookupError("MCP was spoken without an HTTP request")
    request: Request = context.request
    return request


async def _list_tools(context: ServerRequestContext[Any, Any], _: object) -> types.ListToolsResult:
    """It waits for nothing: a client lists after a call, and would report a failure as the call's.

    The archive is as fresh as it was when this request was admitted.
    """
    call: Call = _request_of(context).state.call
    reach = call.backend.history.peek(call.who.account, lambda a: Reach.of(a, call.who))
    tools = [
        _without(reach.useless_arguments, _listing(name, tool))
        for name, tool in TOOLS_OF[call.who.role].items()
        if tool.is_listed(reach)
    ]
    return types.ListToolsResult(tools=tools, ttl_ms=0, cache_scope="private")


def _error(code: str, detail: str) -> types.CallToolResult:
    text = json.dumps({"code": code, "detail": detail}, ensure_ascii=False)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _detail_of(refusal: Refusal) -> str:
    field, detail = refusal.field, refusal.detail
    return detail if field is None or detail.startswith(field) else f"{field}: {detail}"


def _answer(tool: Tool, result: object) -> types.CallToolResult:
    """The text is what a model reads, so it leaves out empty fields and checks that passed."""
    adapter = _adapter(tool.result)
    brief = adapter.dump_python(result, mode="json", exclude_none=True)
    if "checks" in (decided := brief.get("payment", brief)):
        decided["checks"] = [check for check in decided["checks"] if check["outcome"] != "pass"]
    return types.CallToolResult(
        content=[types.TextContent(text=json.dumps(brief, ensure_ascii=False))],
        structured_content=adapter.dump_python(result, mode="json"),
    )


async def _call_tool(
    context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    """A tool that the policy keeps off the list is called all the same, and says what it lacks."""
    request = _request_of(context)
    call: Call = request.state.call
    tools = TOOLS_OF[call.who.role]
    if params.name not in TOOLS:
        return _error("unknown_tool", f"There is no such tool; {suggest(params.name[:128], tools)}")
    if (tool := tools.get(params.name)) is None:
        detail = f"A delegate cannot use {params.name}. Ask whoever handed the budget down."
        return _error("forbidden", detail)
    try:
        given = strict_arguments(await request.body(), _listing(params.name, tool).input_schema)
        arguments = tool.arguments.model_validate(given)
    except ValidationError as invalid:
        mistakes = (field_error(error) for error in invalid.errors()[:20])
        detail = "; ".join(f"{each.field}: {each.detail}" for each in mistakes)
        return _error("invalid_input", f"{detail}. Nothing was done.")
    except Refusal as refusal:
        return _error(refusal.code, f"{_detail_of(refusal)}. Nothing was done.")
    try:
        async with asyncio.timeout_at(call.deadline + tool.extra_s):
            result = await tool.call(call.backend, call.who, arguments)
        if tool.then is not None:
            result = await tool.then(call.backend, call.who, result, call.deadline)
        return _answer(tool, result)
    except Refusal as refusal:
        return _error(refusal.code, _detail_of(refusal))
    except (TimeoutError, Unavailable):
        return _error("unavailable", _OUTCOME_NOT_KNOWN)
    except Exception:  # A model would take the SDK's bare error to mean that nothing was paid.
        _log.exception("a tool failed", tool=params.name)
        return _error("internal_error", _OUTCOME_NOT_KNOWN)


def session_manager() -> StreamableHTTPSessionManager:
    for tools in TOOLS_OF.values():  # Slow, so it is done before any call's time runs.
        for each in tools.items():
            _listing(*each)
    server: Server[Any] = Server(
        "paylatch",
        version=version("paylatch"),
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda _: None,  # Or every call would first list the tools.
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )
    # Stateless, so that any gateway can answer. Hosts and origins go unchecked, since a page
    # that rebinds a name to this address still has no token.
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)
