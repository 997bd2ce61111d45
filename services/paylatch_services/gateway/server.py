"""Serves the gateway, and keeps room for a new connection, since that may carry a stop."""

import asyncio
import resource
import socket
import time
from asyncio import Transport
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, ClassVar, Final, cast

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from paylatch_services.gateway.shortcut import Shortcut

REQUEST_ARRIVES_WITHIN_S: Final = 10.0

_OWN_FILES: Final = 256  # For Kafka, Redis, the archive and the log.
_MOST_FILES: Final = 65_536


def allow_more_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    with suppress(ValueError, OSError):  # macOS has a further limit of its own.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _most_connections() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(files - _OWN_FILES, files // 2) if files > 0 else _MOST_FILES


class _Joining:
    """Uvicorn writes an answer's head and body apart. Joined, they cost one system call."""

    def __init__(self, transport: Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._held.append(data)
        if len(self._held) > 1:
            self._flush()
        else:
            self._loop.call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._held:
            held, self._held = self._held, []
            if not self.is_closing():
                self._transport.write(b"".join(held))


class Connection(HttpToolsProtocol):
    """Uvicorn times out an idle connection only once it has answered a request on it."""

    # The one whose latest request is the oldest comes first.
    _open: ClassVar[OrderedDict["Connection", None]] = OrderedDict()
    _awaited_since: ClassVar[dict["Connection", float]] = {}  # Those with a request yet to arrive.

    @classmethod
    def close_silent(cls) -> None:
        too_early = time.monotonic() - REQUEST_ARRIVES_WITHIN_S
        for connection in [each for each, at in cls._awaited_since.items() if at < too_early]:
            connection._drop()

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(cast("Transport", _Joining(transport, self.loop)))
        self._open[self], self._awaited_since[self] = None, time.monotonic()
        # Cutting off a request is safe: its caller retries it, as after any lost answer.
        while len(self._open) > _most_connections():
            next(iter(self._open))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._awaited_since.setdefault(self, time.monotonic())
        super().data_received(data)

    def on_message_complete(self) -> None:
        self._awaited_since.pop(self, None)
        if self in self._open:
            self._open.move_to_end(self)
        super().on_message_complete()

    def _drop(self) -> None:
        self._forget()
        self.transport.abort()

    def _forget(self) -> None:
        self._open.pop(self, None)
        self._awaited_since.pop(self, None)


class _Server(uvicorn.Server):
    _wake: Callable[[], object] | None = None

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, to look whether a signal has come."""
        signalled = asyncio.Event()
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, signalled.set)
        while not await self.on_tick(0):  # At a count of 0 it renews the `Date` header.
            Connection.close_silent()
            with suppress(TimeoutError):
                await asyncio.wait_for(signalled.wait(), 1)
        # It serves on until its purchases have their responses, so a pause can still be given.
        while not (self.force_exit or self.lifespan.state["backend"].errands.wind_down()):
            await asyncio.sleep(0.1)
            Connection.close_silent()
            await self.on_tick(0)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        if self._wake is not None:
            self._wake()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # The app itself is told only after every request has ended.
        self.lifespan.state["backend"].history.end_long_polls()
        await super().shutdown(sockets)


def _config(app: FastAPI, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(Shortcut(app), http=Connection, ws="none", **options)


def run_server(app: FastAPI, **options: Any) -> None:
    """Takes Uvicorn's options."""
    allow_more_files()
    server = _Server(_config(app, **options))
    server.run()
    if not server.started:
        raise SystemExit(1)  # Uvicorn has logged why.
