"""`paylatch mcp`."""

import sys
from typing import Annotated

import typer

from paylatch._mcp_bridge import Bridge
from paylatch_common.errors import PaylatchError


def mcp(
    url: Annotated[str, typer.Option(envvar="PAYLATCH_URL", help="The gateway's.")] = "",
    token: Annotated[
        str, typer.Option(envvar="PAYLATCH_TOKEN", help="An agent's, or a delegate's.")
    ] = "",
) -> None:
    """Serve an agent's tools to an MCP client, on standard input and output."""
    if not (url and token):
        raise PaylatchError(
            "Set PAYLATCH_URL to the gateway's address and PAYLATCH_TOKEN to an agent's token, "
            "under `env` in the MCP client's settings."
        )
    with Bridge(url.rstrip("/").removesuffix("/mcp"), token) as bridge:
        bridge.serve(sys.stdin.buffer, sys.stdout.buffer)
