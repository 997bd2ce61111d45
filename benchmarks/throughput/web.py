"""HTTP: a proposal through the gateway and the ledger, beside the same server's empty route."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, repeat
from random import Random
from statistics import median
from typing import Final, NamedTuple

import msgspec
import uvloop

from benchmarks.throughput.audit import audit, committed
from benchmarks.throughput.fleet import CURRENCY, Fleet, terms_of
from benchmarks.throughput.floor import PAUSE_S
from benchmarks.throughput.meter import Timing, await_quiet, timed
from benchmarks.throughput.rig import TIMEOUT_S, Rig
from benchmarks.throughput.web_client import Call, call, closed_loop, open_loop
from benchmarks.throughput.workload import SPREAD, Intent, numbered
from paylatch_infra.ports import answers_ok
from paylatch_schemas.money import format_amount
from paylatch_streams.kafka.topics import Topic

CONNECTIONS: Final = 512

_EMPTY: Final = call("GET", "/healthz", 200)


class Web(NamedTuple):
    payments: Timing
    empty: Timing
    median_s: float
    paused_median_s: float
    empty_median_s: float
    half_peak_median_s: float
    half_peak_p99_s: float


def body_of(intent: Intent) -> dict[str, str | None]:
    return {
        "intent_id": intent.id,
        "payee": intent.payee,
        "amount": format_amount(intent.amount_minor, CURRENCY),
        "currency": CURRENCY,
        "reference": terms_of(intent).reference,
    }


def proposal(fleet: Fleet, intent: Intent, status: int = 201) -> Call:
    body = msgspec.json.encode(body_of(intent))
    return call("POST", "/v1/payments", status, fleet.tokens[intent.agent], body)


def await_gateway(rig: Rig, timeout_s: float = TIMEOUT_S) -> None:
    """Until its archive has caught up with the journal."""
    rig.supervisor.wait_for(
        lambda: answers_ok(rig.port, "/readyz"), blame=["gateway"], timeout_s=timeout_s
    )


@contextmanager
def runs(rig: Rig, ledgers: int, seconds: float, connections: int) -> Iterator[Callable[[], Web]]:
    """Each call times payments, and then the empty route. All are checked at the end."""
    rig.serve("gateway")
    rig.serve_ledgers(ledgers)
    rig.announce()
    fleet = rig.enrol(SPREAD)
    await_gateway(rig)

    def load(
        calls: Iterator[Call], width: int, for_s: float, pause_s: float = 0
    ) -> tuple[Timing, list[float]]:
        with timed(rig.pids) as timing:
            latencies = uvloop.run(closed_loop(rig.port, calls, width, for_s, pause_s))
        timing.count, timing.note = len(latencies), f"{width} connections"
        return timing, latencies

    def pay(
        most: float, width: int, for_s: float, pause_s: float = 0
    ) -> tuple[Timing, list[float]]:
        calls = [proposal(fleet, intent) for intent in fleet.draw(round(most) + width)]
        timing, latencies = load(iter(calls), width, for_s, pause_s)
        fleet.take_back(len(calls) - timing.count)
        with timed(rig.pids) as catching_up:
            await_gateway(rig)
        timing.note += f"; archive done within {catching_up.seconds:.1f} s more"
        return timing, latencies

    def pay_at(rate: float, for_s: float) -> list[float]:
        calls = [proposal(fleet, intent) for intent in fleet.draw(round(rate * for_s) + 1)]
        due = accumulate(random.expovariate(rate) for _ in calls)
        schedule = [*zip(due, calls, strict=True)]
        with timed(rig.pids):
            latencies = uvloop.run(open_loop(rig.port, schedule, connections))
        await_gateway(rig)
        return sorted(latencies)

    def run() -> Web:
        peak, _ = pay(ceiling * seconds, connections, seconds)
        await_quiet()
        empty, _ = load(repeat(_EMPTY), connections, seconds / 2)
        _, empty_singly = load(repeat(_EMPTY), 1, seconds / 20)
        _, singly = pay(peak.rate * seconds / 4, 1, seconds / 4)
        _, paused = pay(seconds / PAUSE_S, 1, seconds / 4, PAUSE_S)
        steady = pay_at(peak.rate / 2, seconds)
        p99_s = steady[len(steady) * 99 // 100]
        return Web(
            peak, empty, median(singly), median(paused), median(empty_singly), median(steady), p99_s
        )

    random = Random(1)
    ceiling = load(repeat(_EMPTY), connections, seconds / 5)[0].rate
    pay(ceiling * seconds / 3, connections, seconds / 3)
    yield run
    try_the_rules(rig, fleet)
    audit(committed(rig.cluster, Topic.JOURNAL), fleet, settled=False)


def try_the_rules(rig: Rig, fleet: Fleet) -> None:
    """Retries the oldest intent and proposes forbidden ones. The audit judges the outcome."""
    calls = proposal(fleet, numbered(0), 200), *(proposal(fleet, i) for i in fleet.draw_forbidden())
    uvloop.run(closed_loop(rig.port, iter(calls), 1, TIMEOUT_S))
