"""Keeps a few programs running, from a background thread."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from paylatch_infra.errors import StackError, log_tail
from paylatch_infra.logs import Logs
from paylatch_infra.progress import say
from paylatch_infra.tether import Tether

POLL_S = 0.05
# A child that has run this long is forgiven its earlier deaths.
STEADY_S = 5.0
RESTART_DELAYS_S = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
FAILURES_THAT_END_A_WAIT = 3
READY_TIMEOUT_S = 90.0
_LAST_LINES_S = 2.0


@dataclass(frozen=True)
class Program:
    name: str
    argv: Sequence[str]
    env: Mapping[str, str] | None = None
    is_ready: Callable[[], bool] = lambda: True
    stop_timeout_s: float = 5.0
    # Of a process that does the work of several: their names, and whose log takes a line.
    parts: Sequence[str] = ()
    logs_for: Callable[[bytes], Sequence[str]] | None = None

    @property
    def names(self) -> Sequence[str]:
        return self.parts or (self.name,)


@dataclass
class _Child:
    program: Program
    process: subprocess.Popen[bytes]
    copier: threading.Thread  # Of its output.
    started_at: float
    recent_deaths: int = 0
    failures: int = 0
    restart_at: float | None = None
    held: bool = False

    def is_steady(self, earlier_failures: int) -> bool:
        """Whether it runs and, if it has failed since, has stayed up for a while."""
        on_probation = self.failures > earlier_failures and self.recent_deaths > 0
        return self.process.poll() is None and not on_probation


class Supervisor:
    """Restarts what dies, and on exit stops everything in the reverse order of starting.

    Each child's output is appended to `logs/NAME.log`, which is rotated. `on_change` is called
    whenever `pids` changes, from any thread, with `lock` held.
    """

    def __init__(self, logs: Path, on_change: Callable[[], None] = lambda: None) -> None:
        self._logs = Logs(logs)
        self._on_change = on_change
        self._children: dict[str, _Child] = {}
        self.lock = threading.RLock()
        self._closing, self._has_news = threading.Event(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)

    def __enter__(self) -> Self:
        self._logs.folder.mkdir(parents=True, exist_ok=True)
        self._tether = Tether()
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._tether:
            self._closing.set()
            self._has_news.set()
            self._watcher.join()
            for child in reversed(self._children.values()):
                child.held = True
                _stop(child)

    @property
    def pids(self) -> dict[str, int]:
        """The latest pid of every child that is not held down."""
        with self.lock:
            running = (child for child in self._children.values() if not child.held)
            return {name: child.process.pid for child in running for name in child.program.names}

    @property
    def held(self) -> list[str]:
        with self.lock:
            return [name for name, child in self._children.items() if child.held]

    def start(self, program: Program) -> None:
        with self.lock:
            if not self.pids.keys().isdisjoint(program.names):
                raise StackError(f"{program.name} is already running.")
            self._children[program.name] = _Child(program, *self._spawn(program), time.monotonic())
            self._on_change()

    def hold(self, name: str, *, kill: bool = False) -> int:
        """Stop or kill a child, and keep it down until `release`. Gives its exit code."""
        with self.lock:
            child = self._child(name)
            child.held = True
        if kill:
            child.process.kill()
        _stop(child)
        with self.lock:
            self._on_change()
        return child.process.returncode

    def release(self, name: str) -> None:
        with self.lock:
            child = self._child(name)
            if child.held:
                self.start(child.program)

    def wait_until_ready(self, *names: str, timeout_s: float = READY_TIMEOUT_S) -> None:
        """Wait until the named children, or else all running ones, pass their own probes."""
        for name in names or self.pids:
            probe = self._child(name).program.is_ready
            self.wait_for(probe, blame=[name], watch=names, timeout_s=timeout_s)

    def wait_for(
        self,
        probe: Callable[[], bool],
        *,
        blame: Sequence[str],
        watch: Sequence[str] = (),
        timeout_s: float = READY_TIMEOUT_S,
    ) -> None:
        """Wait until `probe` passes while the watched children, by default all, run steadily.

        The error quotes the log of one that keeps dying or, when time runs out, those of `blame`.
        """
        watched = [(child, child.failures) for child in map(self._child, watch or self.pids)]
        deadline = time.monotonic() + timeout_s
        while not (probe() and all(child.is_steady(earlier) for child, earlier in watched)):
            for child, earlier in watched:
                if child.failures - earlier >= FAILURES_THAT_END_A_WAIT:
                    child.copier.join(_LAST_LINES_S)
                    own = map(self._log, child.program.names)
                    ending = log_tail(max(own, key=lambda log: log.stat().st_mtime_ns))
                    raise StackError(f"{child.program.name} cannot start. {ending}")
            if time.monotonic() > deadline:
                logs = "\n".join(log_tail(self._log(name)) for name in blame)
                raise StackError(f"Not ready after {timeout_s:g} s: {', '.join(blame)}.\n{logs}")
            time.sleep(POLL_S)

    def _child(self, name: str) -> _Child:
        for child in self._children.values():
            if name in child.program.names:
                return child
        raise StackError(f"{name} is not run here; these are: {', '.join(self._children)}.")

    def _log(self, name: str) -> Path:
        return self._logs.path(name)

    def _spawn(self, program: Program) -> tuple[subprocess.Popen[bytes], threading.Thread]:
        for name in program.names:
            with suppress(OSError):
                self._log(name).touch()
        reading, writing = os.pipe()
        logs_for = program.logs_for or (lambda _: program.names)
        copier = _in_background(self._logs.copy, open(reading, "rb"), logs_for)  # noqa: SIM115
        try:
            process = self._tether.spawn(program.argv, env=program.env, output=writing)
        finally:
            os.close(writing)
        _in_background(self._await_end, process)
        return process, copier

    def _await_end(self, process: subprocess.Popen[bytes]) -> None:
        process.wait()
        self._has_news.set()

    def _watch(self) -> None:
        """Sleeps until a child ends, and then looks often until all are steady again."""
        are_steady = True
        while True:
            self._has_news.wait(None if are_steady else POLL_S)
            self._has_news.clear()
            if self._closing.is_set():
                return
            with self.lock:
                running = [child for child in self._children.values() if not child.held]
                for child in running:
                    try:
                        self._tend(child, time.monotonic())
                    except (StackError, OSError) as error:
                        say(f"While restarting {child.program.name}: {error}")
                are_steady = not any(child.recent_deaths for child in running)

    def _tend(self, child: _Child, now: float) -> None:
        name, status = child.program.name, child.process.poll()
        if status is None:
            if now - child.started_at >= STEADY_S:
                child.recent_deaths = 0
            return
        if child.restart_at is None:
            delay_s = RESTART_DELAYS_S[min(child.recent_deaths, len(RESTART_DELAYS_S) - 1)]
            child.restart_at = now + delay_s
            child.recent_deaths += 1
            if status != -signal.SIGKILL:  # Being killed is not the child's own failure.
                child.failures += 1
            cause = f"signal {-status}" if status < 0 else f"status {status}"
            log = self._log(child.program.names[0])
            say(f"{name} ended with {cause}; restarting it. Its log is {log}")
        if now >= child.restart_at:
            child.restart_at = None
            (child.process, child.copier), child.started_at = self._spawn(child.program), now
            self._on_change()


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _stop(child: _Child) -> None:
    child.process.terminate()
    child.process.send_signal(signal.SIGCONT)  # A suspended process cannot act on SIGTERM.
    try:
        child.process.wait(child.program.stop_timeout_s)
    except subprocess.TimeoutExpired:
        child.process.kill()
        child.process.wait()
    child.copier.join(_LAST_LINES_S)
