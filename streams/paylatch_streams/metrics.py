"""What the roles tell Prometheus. No label names an account or a payment."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Final, NamedTuple, TypeVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import (
    REGISTRY,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    make_wsgi_app,
    start_http_server,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from paylatch_streams import stalls
from paylatch_streams.settings import Settings

T = TypeVar("T", bound=str)

_KAFKA_TIMEOUT_S: Final = 2.0

SHARD_HELD: Final = Gauge(
    "paylatch_shard_held", "1 if this process holds the shard.", ["role", "shard"]
)
SHARD_BROKEN: Final = Gauge(
    "paylatch_shard_broken", "1 while the shard's journal cannot be trusted.", ["role", "shard"]
)
SHARD_FAILURES: Final = Counter(
    "paylatch_shard_failures", "Times that work on a shard failed and began again.", ["role"]
)
COMMIT_SECONDS: Final = Histogram(
    "paylatch_commit_seconds",
    "Time for the ledger to commit a batch.",
    ["shard"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 3, 10),
)
DECISIONS: Final = Counter("paylatch_decisions", "New intents, once committed.", ["outcome"])
OPEN_PAYMENTS: Final = Gauge(
    "paylatch_open_payments",
    "Payments that have not ended, and wait for no due date, capture or hours.",
    ["shard", "status"],
)
OLDEST_UNKNOWN: Final = Gauge(
    "paylatch_oldest_unknown_seconds",
    "Time since the oldest unknown payment was first sent, or 0.",
    ["shard"],
)
OPEN_CASES: Final = Gauge("paylatch_open_cases", "Cases that are open.", ["shard"])
OVERDUE_CASES: Final = Gauge("paylatch_overdue_cases", "Open cases past their time.", ["shard"])
HELD_ACCOUNTS: Final = Gauge(
    "paylatch_held_accounts", "Accounts that send nothing since a restore.", ["shard"]
)
RAIL_BREAKER: Final = Gauge(
    "paylatch_rail_breaker", "1 for the state that a rail's breaker is in.", ["rail", "state"]
)
RAIL_FAILING: Final = Gauge(
    "paylatch_rail_failing", "1 while a rail's provider does not answer this settler.", ["rail"]
)
RAIL_CALLS: Final = Counter(
    "paylatch_rail_calls", "Calls to a rail about a payment.", ["rail", "action", "result"]
)
OLDEST_UNSIGNED: Final = Gauge(
    "paylatch_oldest_unsigned_seconds",
    "Age of the oldest entry that the notary has read and not signed, or 0.",
    ["shard"],
)
LOST_CHECKPOINTS: Final = Gauge(
    "paylatch_lost_checkpoints",
    "Signed trees that the journal neither holds nor records as lost.",
    ["shard"],
)


@contextmanager
def showing(gauge: Gauge, read: Callable[[], float], *labels: object) -> Iterator[None]:
    """The series exists only within the block. Each scrape calls `read`, from another thread."""
    gauge.labels(*labels).set_function(read)
    try:
        yield
    finally:
        gauge.remove(*labels)


class _Reader(NamedTuple):
    topic: str
    shard: int
    ask_end: Callable[[], Future[int]]
    position: Callable[[], int]


class _Lag(Collector):
    """Measured at each scrape, so that it grows while a reader is stuck."""

    def __init__(self) -> None:
        self.role = ""
        self.readers: dict[object, _Reader] = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        lag = GaugeMetricFamily(
            "paylatch_lag_records",
            "Offsets between a reader and the end of its partition.",
            labels=["role", "topic", "shard"],
        )
        # Of two readers of a partition, the later one only looks something up.
        readers = {(r.topic, r.shard): r for r in reversed(self.readers.copy().values())}
        ends = [(reader, reader.ask_end()) for reader in readers.values()]
        answered, _ = wait([end for _, end in ends], _KAFKA_TIMEOUT_S)
        for reader, end in ends:
            if end in answered and not end.cancelled() and end.exception() is None:
                behind = max(0, end.result() - reader.position())
                lag.add_metric([self.role, reader.topic, str(reader.shard)], behind)
        yield lag


class _Stalls(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        stalled = GaugeMetricFamily(
            "paylatch_stalled_seconds",
            "How long a wait has made no progress, from ten seconds on.",
            labels=["role", "what"],
        )
        for stall in stalls.current():
            stalled.add_metric([_LAG.role, stall.what], stall.seconds)
        yield stalled


_LAG: Final = _Lag()
REGISTRY.register(_LAG)
REGISTRY.register(_Stalls())


def show_lag(
    topic: T, shard: int, ask_end: Callable[[T, int], Future[int]], position: Callable[[], int]
) -> Callable[[], object]:
    """Until what it returns is called. `position` is the next offset that will be read."""
    key = object()
    _LAG.readers[key] = _Reader(str(topic), shard, partial(ask_end, topic, shard), position)
    return partial(_LAG.readers.pop, key, None)


def serve_metrics(role: str, settings: Settings) -> None:
    """Listens in the background, if a port is set. Raises OSError if it cannot."""
    _LAG.role = role
    disable_created_metrics()  # type: ignore[no-untyped-call]
    if settings.metrics_port is not None:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host)
        server.set_app(partial(_answer, make_wsgi_app()))


def _answer(
    scrape: WSGIApplication, request: WSGIEnvironment, start_response: StartResponse
) -> Iterable[bytes]:
    if request["PATH_INFO"] != "/readyz":
        return scrape(request, start_response)
    stalled = [str(stall) for stall in stalls.current()]
    status = "503 Service Unavailable" if stalled else "200 OK"
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps({"status": "stalled" if stalled else "ok", "stalls": stalled}).encode()]
