"""Serves the gateway until it is told to stop."""

import socket
from typing import Any

import uvicorn
from fastapi import FastAPI

from paylatch_services.gateway.connections import Connection, allow_more_files


class _Server(uvicorn.Server):
    async def on_tick(self, counter: int) -> bool:
        Connection.close_silent()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # The app itself is told only after every request has ended.
        self.lifespan.state["backend"].history.end_long_polls()
        await super().shutdown(sockets)


def run_server(app: FastAPI, **options: Any) -> None:
    """Takes Uvicorn's options."""
    allow_more_files()
    server = _Server(uvicorn.Config(app, http=Connection, ws="none", **options))
    server.run()
    if not server.started:
        raise SystemExit(1)  # Uvicorn has logged why.
