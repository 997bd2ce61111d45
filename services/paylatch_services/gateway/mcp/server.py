"""Serves the tools with the MCP SDK's low-level server, which leaves arguments for us to check.

The high-level one drops unknown arguments, so a misspelt `reference` would switch off the check
for duplicates.
"""

import asyncio
import json
from importlib.metadata import version
from typing import Any, Final

import mcp_types as types
import structlog
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ValidationError

from paylatch_schemas.documents.errors import field_error
from paylatch_schemas.documents.fields import suggest
from paylatch_services.gateway.mcp.endpoint import Call
from paylatch_services.gateway.mcp.schemas import plain_schema
from paylatch_services.gateway.mcp.tools import INSTRUCTIONS, TOOLS, Tool
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

_OUTCOME_NOT_KNOWN: Final = (
    "Paylatch cannot answer now, so the outcome is not known. Retry this call with exactly the "
    "same arguments and the same ID. Report neither success nor failure yet."
)

_log: Final = structlog.get_logger()


def _listing(name: str, tool: Tool) -> types.Tool:
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=plain_schema(tool.arguments),
        output_schema=tool.result.model_json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            # A URL that asks for no money gets the request again each time, even a POST.
            idempotent_hint=not tool.reaches_sellers,
            open_world_hint=tool.reaches_sellers or None,
        ),
    )


def _error(code: str, detail: str) -> types.CallToolResult:
    text = json.dumps({"code": code, "detail": detail}, ensure_ascii=False)
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _answer(result: BaseModel) -> types.CallToolResult:
    """The text is what a model reads, so it leaves out empty fields and checks that passed."""
    brief = result.model_dump(mode="json", exclude_none=True)
    if "checks" in (decided := brief.get("payment", brief)):
        decided["checks"] = [check for check in decided["checks"] if check["outcome"] != "pass"]
    return types.CallToolResult(
        content=[types.TextContent(text=json.dumps(brief, ensure_ascii=False))],
        structured_content=result.model_dump(mode="json"),
    )


async def _call_tool(
    context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    if (tool := TOOLS.get(params.name)) is None:
        return _error("unknown_tool", f"There is no such tool; {suggest(params.name[:128], TOOLS)}")
    try:
        arguments = tool.arguments.model_validate(params.arguments or {})
    except ValidationError as invalid:
        mistakes = (field_error(error) for error in invalid.errors()[:20])
        detail = "; ".join(f"{each.field}: {each.detail}" for each in mistakes)
        return _error("invalid_input", f"{detail}. Nothing was done.")
    if context.request is None:
        raise LookupError("a tool was called without an HTTP request")
    call: Call = context.request.state.call
    try:
        async with asyncio.timeout_at(call.deadline + tool.extra_s):
            return _answer(await tool.call(call.backend, call.who, arguments))
    except Refusal as refusal:
        field, detail = refusal.field, refusal.detail
        is_named = field is None or detail.startswith(field)
        return _error(refusal.code, detail if is_named else f"{field}: {detail}")
    except (TimeoutError, Unavailable):
        return _error("unavailable", _OUTCOME_NOT_KNOWN)
    except Exception:  # A model would take the SDK's bare error to mean that nothing was paid.
        _log.exception("a tool failed", tool=params.name)
        return _error("internal_error", _OUTCOME_NOT_KNOWN)


def session_manager() -> StreamableHTTPSessionManager:
    listing = types.ListToolsResult(tools=[_listing(*each) for each in TOOLS.items()])

    async def list_tools(*_: object) -> types.ListToolsResult:
        return listing

    server: Server[Any] = Server(
        "paylatch",
        version=version("paylatch"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=_call_tool,
    )
    # Stateless, so that any gateway can answer. Hosts and origins go unchecked, since a page
    # that rebinds a name to this address still has no token.
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)
