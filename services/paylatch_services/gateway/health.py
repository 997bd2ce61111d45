"""Liveness, readiness and metrics."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Final, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, Histogram, generate_latest
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paylatch_schemas.commands import Caller, Ping
from paylatch_services.gateway.access import Paylatch
from paylatch_services.operations.backend import Backend
from paylatch_streams import stalls
from paylatch_streams.kafka.cluster import Unavailable

router = APIRouter(tags=["health"])

_REQUEST_SECONDS: Final = Histogram(
    "paylatch_http_request_seconds", "Time to answer an HTTP request.", ["route", "status"]
)
_timer_of: Final = cache(_REQUEST_SECONDS.labels)
# A scrape waits for Kafka, and anyone may ask for one, so they take turns.
_SCRAPES: Final = ThreadPoolExecutor(1, "metrics")


class Healthy(BaseModel):
    status: str = "ok"
    stalls: list[str] = Field(
        default_factory=list,
        description="Waits of this gateway or a ledger that make no progress.",
        exclude_if=lambda stalled: not stalled,
    )


class Checked(NamedTuple):
    obstacle: str | None
    stalls: list[str]


class Readiness:
    """Anyone may ask, and each check writes to Kafka, so callers share one at a time."""

    _REST_S: Final = 0.1

    def __init__(self) -> None:
        self._check: asyncio.Task[Checked] | None = None

    async def check(self, backend: Backend) -> Checked:
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._ask_every_shard(backend))
        return await asyncio.shield(self._check)

    async def _ask_every_shard(self, backend: Backend) -> Checked:
        stalled: set[str] = set()

        async def ask(shard: int) -> str | None:
            try:
                reply = await backend.ledger.ask(shard, Caller("operator"), Ping(), timeout_s=1.5)
                stalled.update(f"a ledger: {stall}" for stall in reply.stalls)
                await backend.history.catch_up(shard)
                if reply.obstacle is not None:
                    return f"on shard {shard}, {reply.obstacle}"
            except Unavailable as cause:
                return f"on shard {shard}, {cause}"
            return None

        shards = range(backend.cluster.shards)
        obstacles = await asyncio.gather(*map(ask, shards), asyncio.sleep(self._REST_S))
        stalled.update(f"this gateway: {stall}" for stall in stalls.current())
        return Checked(next(filter(None, obstacles), None), sorted(stalled))


@router.get("/healthz")
async def healthz() -> Healthy:
    """The process is up."""
    return Healthy()


@router.get("/readyz")
async def readyz(request: Request, backend: Paylatch) -> Healthy:
    """Every ledger shard answers, and this gateway has caught up with the journal."""
    backend.errands.refuse_if_stopping()
    obstacle, stalled = await request.state.readiness.check(backend)
    if obstacle is not None:
        raise Unavailable("; ".join([obstacle, *stalled]))
    return Healthy(status="stalled" if stalled else "ok", stalls=stalled)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> Response:
    return Response(
        await asyncio.wrap_future(_SCRAPES.submit(generate_latest)), media_type=CONTENT_TYPE_LATEST
    )


def note_answer(route: str, status: int, started: float) -> None:
    _timer_of(route, status).observe(time.perf_counter() - started)


class Measured:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def measure(message: Message) -> None:
            if message["type"] == "http.response.start":
                note_answer(getattr(scope.get("route"), "name", "none"), message["status"], started)
            await send(message)

        await self._app(scope, receive, measure)
