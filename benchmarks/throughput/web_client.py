"""An HTTP client light enough to leave the CPU to the server: ready-made bytes, kept-alive."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Final, NamedTuple, cast

from benchmarks.throughput.workload import Wrong
from paylatch_infra.ports import LOOPBACK

_HEAD: Final = re.compile(rb"HTTP/1.1 (\d+).*?\n[Cc]ontent-[Ll]ength: *(\d+).*?\r\n\r\n", re.DOTALL)


class Call(NamedTuple):
    request: bytes
    status: int  # Any other fails the run.


def call(method: str, path: str, status: int, token: str = "", body: bytes = b"") -> Call:
    lines = [f"{method} {path} HTTP/1.1", f"Host: {LOOPBACK}"]
    if token:
        lines.append(f"Authorization: Bearer {token}")
    if body:
        lines += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
    return Call("\r\n".join([*lines, "", ""]).encode() + body, status)


class Connection(asyncio.Protocol):
    """Hands each answer to a callback, since a task for each call would cost twice as much."""

    def __init__(self, failed: Callable[[Exception], object]) -> None:
        self._failed = failed
        self._received = b""
        self._awaited: tuple[int, Callable[[], object]] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._awaited is not None:
            self._failed(exc or ConnectionError("the server hung up"))

    def make(self, wanted: Call, then: Callable[[], object]) -> None:
        self._awaited = wanted.status, then
        self.transport.write(wanted.request)

    def data_received(self, data: bytes) -> None:
        self._received = data = self._received + data
        head = _HEAD.match(data)
        if head is None or len(data) < head.end() + int(head[2]) or self._awaited is None:
            return
        (expected, then), self._awaited, self._received = self._awaited, None, b""
        if int(head[1]) == expected:
            then()
        else:
            self._failed(Wrong(f"the status is {expected}: found {data!r:.600}"))


class _Run:
    """Some connections, and the latencies of their calls."""

    def __init__(self, port: int) -> None:
        self.latencies: list[float] = []
        self._port, self._loop = port, asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._connections: list[Connection] = []

    async def connect(self) -> Connection:
        new = partial(Connection, self.end)
        _, connection = await self._loop.create_connection(new, LOOPBACK, self._port)
        self._connections.append(connection)
        return connection

    def end(self, error: Exception | None = None) -> None:
        if self._ended.done():
            return
        if error is None:
            self._ended.set_result(None)
        else:
            self._ended.set_exception(error)

    async def result(self) -> list[float]:
        try:
            await self._ended
        finally:
            for connection in self._connections:
                connection.transport.close()
        return self.latencies


async def closed_loop(
    port: int, calls: Iterator[Call], width: int, seconds: float, pause_s: float = 0
) -> list[float]:
    """Each connection calls again once it is answered. Returns every latency."""
    run, loop = _Run(port), asyncio.get_running_loop()
    until, busy = time.perf_counter() + seconds, width

    def call_next(connection: Connection) -> None:
        nonlocal busy
        if (now := time.perf_counter()) < until and (each := next(calls, None)):
            connection.make(each, partial(answered, connection, now))
        elif (busy := busy - 1) == 0:
            run.end()

    def answered(connection: Connection, started: float) -> None:
        run.latencies.append(time.perf_counter() - started)
        if pause_s:
            loop.call_later(pause_s, call_next, connection)
        else:
            call_next(connection)

    for connection in await asyncio.gather(*(run.connect() for _ in range(width))):
        call_next(connection)
    return await run.result()


async def open_loop(port: int, schedule: list[tuple[float, Call]], width: int) -> list[float]:
    """Calls at the given seconds, come what may. A latency counts from when its call was due."""
    run = _Run(port)
    idle = [await run.connect() for _ in range(width)]

    def answered(connection: Connection, due: float) -> None:
        run.latencies.append(time.perf_counter() - due)
        idle.append(connection)
        if len(run.latencies) == len(schedule):
            run.end()

    started = time.perf_counter()
    for after_s, each in schedule:
        if (early_s := started + after_s - time.perf_counter()) > 0:
            await asyncio.sleep(early_s + 0.001)  # Timers count whole milliseconds: never be early.
        connection = idle.pop() if idle else await run.connect()
        connection.make(each, partial(answered, connection, started + after_s))
    return await run.result()
