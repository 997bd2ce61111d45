"""Restarts, rebuilds and upgrades: how long each takes, and how long nothing is decided."""

import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Final, NamedTuple

from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.meter import await_quiet, children_of, memory_mb
from benchmarks.throughput.rig import TIMEOUT_S, Rig
from benchmarks.throughput.web import await_gateway
from paylatch_streams.kafka.cluster import Partition
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic

LEDGER: Final = "ledger-1"
PROPOSALS_A_SECOND: Final = 200

_REBUILD_TIMEOUT_S: Final = 7200.0
_TICK_S: Final = 0.05


class Start(NamedTuple):
    seconds: float
    peak_mb: float


class Upgrade(NamedTuple):
    build_s: float
    gap_s: float
    gateway_down_s: float | None


@contextmanager
def _repeating(work: Callable[[], object], every_s: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(every_s):
            work()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeating.result()


def _start(
    rig: Rig, name: str, wait: Callable[[], object], weighed: Callable[[int], list[int]]
) -> Start:
    peak_mb = 0.0

    def weigh() -> None:
        nonlocal peak_mb
        with suppress(OSError):  # One of them has just ended.
            peak_mb = max(peak_mb, sum(map(memory_mb, weighed(rig.pids()[name]))))

    started = time.perf_counter()
    rig.serve(name)
    with _repeating(weigh, 0.2):
        wait()
        return Start(time.perf_counter() - started, peak_mb)


def _stop(rig: Rig, name: str, *, wipe: bool) -> None:
    if name in rig.pids():
        rig.supervisor.hold(name)
    if wipe:
        shutil.rmtree(rig.folder / "state" / name.partition("-")[0], ignore_errors=True)


def restart_ledger(rig: Rig, *, from_nothing: bool) -> Start:
    """From starting the process until every shard answers. Its builders' memory counts."""
    _stop(rig, LEDGER, wipe=from_nothing)
    await_quiet()
    return _start(
        rig, LEDGER, lambda: rig.ping(_REBUILD_TIMEOUT_S), lambda pid: [pid, *children_of(pid)]
    )


def rebuild_archive(rig: Rig) -> Start:
    """From starting a gateway until it is ready. The memory is its archivist's."""
    _stop(rig, "gateway", wipe=True)
    await_quiet()
    return _start(rig, "gateway", lambda: await_gateway(rig, _REBUILD_TIMEOUT_S), children_of)


def upgrade(rig: Rig, fleet: Fleet, tree: Path, roles: Sequence[str]) -> Upgrade:
    """To the version in `tree`, as the manual says, while proposals keep coming."""
    cluster, earlier = rig.cluster, fleet.allowed
    producer, topic = cluster.producer(), cluster.name(Topic.PROPOSALS)
    journal = [(Topic.JOURNAL, shard) for shard in range(cluster.shards)]
    starts = {partition: cluster.end_offset(*partition) for partition in journal}

    def propose() -> None:
        intents = fleet.draw(round(PROPOSALS_A_SECOND * _TICK_S))
        for shard, record in fleet.records(intents, cluster.shards):
            producer.produce(topic, record, partition=shard)
        producer.poll(0)

    rig.use(tree)
    with _repeating(propose, _TICK_S):
        started, gateway_down_s = time.perf_counter(), None
        for role in (*roles, *roles):  # The second time catches up with what came meanwhile.
            argv = sys.executable, "-P", "-m", "paylatch", "caches", "build", role
            subprocess.run(argv, env=rig.env, stdout=sys.stderr, check=True)
        build_s = time.perf_counter() - started
        if "gateway" in roles:
            started = time.perf_counter()
            _stop(rig, "gateway", wipe=False)
            rig.serve("gateway")
            await_gateway(rig)
            gateway_down_s = time.perf_counter() - started
        _stop(rig, LEDGER, wipe=False)
        rig.serve(LEDGER)
        rig.ping()
        time.sleep(1)  # So that every shard's gap ends in a decision.
    producer.flush(TIMEOUT_S)
    return Upgrade(build_s, _longest_gap_s(rig, starts, fleet.allowed - earlier), gateway_down_s)


def _longest_gap_s(rig: Rig, starts: dict[Partition, int], decisions: int) -> float:
    """Between two decisions of one shard, by their records' times."""
    times_ms: defaultdict[Partition, list[int]] = defaultdict(list)
    deadline = time.monotonic() + TIMEOUT_S
    with Reader(rig.cluster, starts) as journal:
        while sum(map(len, times_ms.values())) < decisions:
            if time.monotonic() > deadline:
                raise TimeoutError("some proposals were not decided")
            for partition, records in journal.read().items():
                decided = (r for r in records if b'"payment_proposed"' in (r.value() or b""))
                times_ms[partition] += (record.timestamp()[1] for record in decided)
    return max(b - a for times in times_ms.values() for a, b in pairwise(times)) / 1000
