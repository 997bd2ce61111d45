"""What `paylatch dev` costs while nobody uses it, and how soon it pays. Needs Linux.

It uses only the command line and the HTTP API, so `--checkout` can point it at another version.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Final, NamedTuple

import httpx

_PACKAGE_FOLDERS: Final = ("schemas", "sdk", "streams", "infra", "services")
_START_TIMEOUT_S: Final = 180
_LONE_PAYMENTS: Final = 11
_PAUSE_S: Final = 2.3  # Long enough for a settler to fall asleep.
_DAY_S: Final = 86_400
_TICK_S: Final = 1 / os.sysconf("SC_CLK_TCK")


class Usage(NamedTuple):
    cpu_s: float
    pss_mb: float  # A page that several processes share is divided among them.
    rss_mb: float


class Dev:
    """A running `paylatch dev`, with the agent of the README's first payment."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path, env: Mapping[str, str]):
        self.data = folder / ".paylatch"
        self._process, self._folder, self._env = process, folder, dict(env)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (self.data / "dev.json").exists():
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"`paylatch dev` did not start:\n{(folder / 'output').read_text()}")
            time.sleep(0.02)
        self._env["PAYLATCH_TOKEN"] = self._run("account create acme --funding sandbox=acme-main")
        self._run("payee set nord --name Nord --to sandbox=DE89370400440532013000")
        self._agent = self._run("agent create ops --currency EUR --per-payment 150 --payee nord")

    def pay(self, intent_id: str, amount: str) -> float:
        """Gives the seconds from the proposal until the agent reads `settled`."""
        url = json.loads((self.data / "dev.json").read_text())["url"]
        headers = {"Authorization": f"Bearer {self._agent}"}
        intent = {"intent_id": intent_id, "payee": "nord", "amount": amount, "currency": "EUR"}
        with httpx.Client(base_url=url, headers=headers, timeout=70, trust_env=False) as api:
            started = time.perf_counter()
            api.post("/v1/payments", json=intent).raise_for_status()
            payment = api.get(f"/v1/payments/{intent_id}?wait=30").raise_for_status().json()
            if payment["status"] != "settled":
                sys.exit(f"The payment {intent_id} is {payment['status']}.")
            return time.perf_counter() - started

    def processes(self) -> dict[int, str]:
        """The whole tree. A process that `dev.json` does not name is named after its parent."""
        named: dict[int, list[str]] = {self._process.pid: ["dev"]}
        for name, pid in json.loads((self.data / "dev.json").read_text())["pids"].items():
            named.setdefault(pid, []).append(name)

        def tree(pid: int, otherwise: str) -> Iterator[tuple[int, str]]:
            yield pid, (name := ", ".join(named.get(pid, [otherwise])))
            for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
                    for child in listing.read_text().split():
                        yield from tree(int(child), f"child of {name}")

        return dict(tree(self._process.pid, "dev"))

    def _run(self, command: str) -> str:
        argv = [sys.executable, "-m", "paylatch", *command.split()]
        return subprocess.check_output(
            argv, cwd=self._folder, env=self._env, text=True, stderr=subprocess.DEVNULL
        ).strip()


@contextmanager
def running_dev(checkout: Path) -> Iterator[Dev]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PAYLATCH_")}
    env |= {name: os.environ[name] for name in ("PAYLATCH_CACHE",) if name in os.environ}
    env["PYTHONPATH"] = os.pathsep.join(str(checkout / name) for name in _PACKAGE_FOLDERS)
    with TemporaryDirectory(prefix="paylatch-") as name, Path(name, "output").open("wb") as output:
        env["XDG_STATE_HOME"] = name
        argv = [sys.executable, "-m", "paylatch", "dev"]
        with subprocess.Popen(argv, cwd=name, env=env, stdout=output, stderr=output) as process:
            try:
                yield Dev(process, Path(name), env)
            finally:
                process.terminate()


def usage_of(pid: int) -> Usage:
    after_name = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    ticks = sum(map(int, after_name[11:15]))  # Also of its threads and children that have ended.
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:]
    mb = {name: int(kib) * 1024 / 1e6 for name, kib, _ in map(str.split, lines)}
    return Usage(ticks * _TICK_S, mb["Pss:"], mb["Rss:"])


def bytes_in(data: Path) -> Counter[str]:
    """By file. Neither a sparse file's holes count, nor space that is only set aside."""
    sizes = Counter[str]()
    for path in data.rglob("*"):
        with suppress(FileNotFoundError):
            if path.is_file():
                status = path.stat()
                sizes[str(path.relative_to(data))] = min(status.st_size, status.st_blocks * 512)
    return sizes


def measure_quiet(dev: Dev, seconds: float) -> dict[str, float]:
    processes, sizes = dev.processes(), bytes_in(dev.data)
    before, started = {pid: usage_of(pid) for pid in processes}, time.monotonic()
    time.sleep(seconds)
    if dev.processes() != processes:
        sys.exit("A process started or ended during the quiet window.")
    after, seconds = {pid: usage_of(pid) for pid in processes}, time.monotonic() - started
    grown = bytes_in(dev.data) - sizes  # A file that shrank makes up for nothing.

    rows = [
        (name, (after[pid].cpu_s - before[pid].cpu_s) / seconds * 100, *after[pid][1:])
        for pid, name in processes.items()
    ]
    cpu, pss, rss = (sum(column) for column in [*zip(*rows, strict=True)][1:])
    print(f"{'% of a core':>12}{'PSS, MB':>9}{'RSS, MB':>9}  Process")
    for name, *figures in (*rows, ("all", cpu, pss, rss)):
        print("{:12.2f}{:9.0f}{:9.0f}".format(*figures), name, sep="  ")
    mb_a_day = _DAY_S / seconds / 1e6
    print(f"\n{'MB a day':>12}  File")
    for name, size in (*grown.most_common(8), ("all", grown.total())):
        print(f"{size * mb_a_day:12.2f}  {name}")
    growth = grown.total() * mb_a_day
    return {"cpu_percent": cpu, "pss_mb": pss, "rss_mb": rss, "growth_mb_a_day": growth}


def pay_now_and_then(dev: Dev) -> Iterator[float]:
    for number in range(_LONE_PAYMENTS):
        time.sleep(_PAUSE_S)
        yield dev.pay(f"lone-{number}", f"{number + 1}.00")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.idle", description=__doc__)
    add = parser.add_argument
    add("--checkout", type=Path, default=Path(__file__).parent.parent, help="whose code to run")
    add("--settle", type=float, default=60, help="seconds from the first payment to the window")
    add("--seconds", type=float, default=120, help="the length of the quiet window")
    options = parser.parse_args()

    started = time.monotonic()
    with running_dev(options.checkout.resolve()) as dev:
        dev.pay("first", "45.00")
        figures = {"start_to_settled_s": time.monotonic() - started}
        time.sleep(options.settle)
        figures |= measure_quiet(dev, options.seconds)
        figures["payment_after_quiet_ms"] = dev.pay("second", "46.00") * 1000
        figures["lone_payment_ms"] = median(pay_now_and_then(dev)) * 1000
    print(f"\nFrom the start to a first settled payment: {figures['start_to_settled_s']:.1f} s")
    print(f"A payment after the quiet: {figures['payment_after_quiet_ms']:.0f} ms")
    print(f"A payment after a pause, median: {figures['lone_payment_ms']:.0f} ms")
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
