"""A timed window: how long it took, and which processes used the CPU. Needs Linux."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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


def _cpu_s(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    children = Path(f"/proc/{pid}/task/{pid}/children") if pid != os.getpid() else None
    of_children = map(_cpu_s, map(int, children.read_text().split())) if children else ()
    return (int(after_name[11]) + int(after_name[12])) * _TICK_S + sum(of_children)


def _machine_cpu_s() -> float:
    ticks = [*map(int, Path("/proc/stat").read_text().split(maxsplit=8)[1:8])]
    return (sum(ticks) - ticks[3] - ticks[4]) * _TICK_S  # Those two are idling.


def memory_mb(pid: int) -> float:
    resident_pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return resident_pages * os.sysconf("SC_PAGESIZE") / 1e6


@contextmanager
def timed(pids: Callable[[], Mapping[str, int]], count: int = 0) -> Iterator[Timing]:
    """Processes named `ledger-1` and `ledger-2` are added up as `ledger`."""
    timing, running = Timing(count), pids()
    watched = {**running, HARNESS: os.getpid()}
    before = {name: _cpu_s(pid) for name, pid in watched.items()}
    machine_s, started = _machine_cpu_s(), time.perf_counter()
    yield timing
    timing.seconds = time.perf_counter() - started
    require("no process restarts while it is timed", pids(), running)
    spent: dict[str, float] = {}
    for name, pid in watched.items():
        role = name.partition("-")[0]
        spent[role] = spent.get(role, 0) + _cpu_s(pid) - before[name]
    timing.cpu_s = {**spent, ELSEWHERE: max(0, _machine_cpu_s() - machine_s - sum(spent.values()))}
