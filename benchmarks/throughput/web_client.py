"""An HTTP client light enough to leave the CPU to the server: ready-made bytes, kept-alive."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Final, NamedTuple

from benchmarks.throughput.workload import require
from paylatch_infra.ports import LOOPBACK

_LENGTH: Final = b"content-length:"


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


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def to(cls, port: int) -> "Connection":
        return cls(*await asyncio.open_connection(LOOPBACK, port))

    async def make(self, wanted: Call) -> bytes:
        self.writer.write(wanted.request)
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        body = await self.reader.readexactly(int(head.partition(_LENGTH)[2].split(b"\r", 1)[0]))
        if (status := int(head[9:12])) != wanted.status:
            require(f"the status of the answer {body!r:.300}", status, wanted.status)
        return body

    def close(self) -> None:
        self.writer.close()


async def closed_loop(
    port: int, calls: Iterator[Call], width: int, seconds: float, pause_s: float = 0
) -> list[float]:
    """Each connection calls again once it is answered. Returns every latency."""
    latencies: list[float] = []
    until = time.perf_counter() + seconds

    async def keep_calling() -> None:
        with closing(await Connection.to(port)) as connection:
            for each in calls:
                started = time.perf_counter()
                await connection.make(each)
                ended = time.perf_counter()
                latencies.append(ended - started)
                if ended > until:
                    return
                if pause_s:
                    await asyncio.sleep(pause_s)

    await asyncio.gather(*(keep_calling() for _ in range(width)))
    return latencies


async def open_loop(port: int, schedule: list[tuple[float, Call]], width: int) -> list[float]:
    """Calls at the given seconds, come what may. A latency counts from when its call was due."""
    idle = [await Connection.to(port) for _ in range(width)]

    async def make(each: Call, due: float) -> float:
        connection = idle.pop() if idle else await Connection.to(port)
        await connection.make(each)
        idle.append(connection)
        return time.perf_counter() - due

    started, making = time.perf_counter(), []
    for after_s, each in schedule:
        if (early_s := started + after_s - time.perf_counter()) > 0:
            await asyncio.sleep(early_s + 0.001)  # Timers count whole milliseconds: never be early.
        making.append(asyncio.create_task(make(each, started + after_s)))
    latencies = await asyncio.gather(*making)
    for connection in idle:
        connection.close()
    return latencies
