"""A timed window: how long it took, and which processes used the CPU. Needs Linux."""

import gc
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from benchmarks.throughput.workload import require

HARNESS: Final = "harness"
ELSEWHERE: Final = "rest of machine"

_TICK_S: Final = 1 / os.sysconf("SC_CLK_TCK")


@dataclass
class Timing:
    count: int = 0
    seconds: float = 0.0
    cpu_s: dict[str, float] = field(default_factory=dict)
    note: str = ""

    @property
    def rate(self) -> float:
        return self.count / self.seconds

    def cpu_us_each(self, process: str) -> float:
        return self.cpu_s[process] / self.count * 1e6


def children_of(pid: int) -> list[int]:
    children: list[int] = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # The thread has ended.
            children += map(int, listed.read_text().split())
    return children


def _cpu_s(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    of_children = map(_cpu_s, children_of(pid)) if pid != os.getpid() else ()
    return (int(after_name[11]) + int(after_name[12])) * _TICK_S + sum(of_children)


def _machine_cpu_s() -> float:
    ticks = [*map(int, Path("/proc/stat").read_text().split(maxsplit=8)[1:8])]
    return (sum(ticks) - ticks[3] - ticks[4]) * _TICK_S  # Those two are idling.


def await_quiet(most_s: float = 3) -> None:
    """So that neither contender pays for the other's last writes and compactions."""
    os.sync()
    deadline, glance_s = time.monotonic() + most_s, 0.2
    while time.monotonic() < deadline:
        before_s = _machine_cpu_s()
        time.sleep(glance_s)
        if _machine_cpu_s() - before_s < 0.15 * glance_s:
            return


def memory_mb(pid: int) -> float:
    resident_pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGESIZE") / 1e6


def peak_memory_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def timed(pids: Callable[[], Mapping[str, int]], count: int = 0) -> Iterator[Timing]:
    """Processes named `ledger-1` and `ledger-2` are added up as `ledger`."""
    timing, running = Timing(count), pids()
    watched = {**running, HARNESS: os.getpid()}
    before = {name: _cpu_s(pid) for name, pid in watched.items()}
    machine_s, started = _machine_cpu_s(), time.perf_counter()
    gc.disable()  # It would walk the prepared load again and again.
    try:
        yield timing
    finally:
        timing.seconds = time.perf_counter() - started
        gc.enable()
    require("no process restarts while it is timed", pids(), running)
    spent: dict[str, float] = {}
    for name, pid in watched.items():
        role = name.partition("-")[0]
        spent[role] = spent.get(role, 0) + _cpu_s(pid) - before[name]
    timing.cpu_s = {**spent, ELSEWHERE: max(0, _machine_cpu_s() - machine_s - sum(spent.values()))}
