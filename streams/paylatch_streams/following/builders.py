"""Builds stores in other processes, one a core, since threads would share one interpreter."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe
from typing import Final

from paylatch_streams.following import builder
from paylatch_streams.following.builder import Job, Reached
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.settings import Settings

_GLANCE_S: Final = 0.1
# More objects than a batch leaves unsaved, which the collector would walk again and again.
_PROGRAM: Final = f"import gc; gc.set_threshold(10**6); from {builder.__name__} import main; main()"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Process:
    def __init__(self, settings: Settings, role: str) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            argv = sys.executable, "-P", "-c", _PROGRAM
            self._child = subprocess.Popen(argv, stdin=theirs.fileno())
        self._pipe.send((settings, role))

    def do(self, job: Job, stop: threading.Event, on_offset: Callable[[int], object]) -> None:
        try:
            self._pipe.send(job)
            while not stop.is_set():
                if not self._pipe.poll(_GLANCE_S):
                    continue
                if (answer := self._pipe.recv()) is None:
                    return
                if not isinstance(answer, Reached):
                    raise answer
                on_offset(answer.offset)
        except (EOFError, ConnectionError):
            raise OSError(f"the store's builder ended with code {self._child.wait()}") from None
        raise Stopped

    def end(self) -> None:
        self._child.kill()  # What it has not saved is read again.
        self._child.wait()
        self._pipe.close()


class Builders:
    """A process lives only while there are jobs. Any thread may call `build`."""

    def __init__(self, settings: Settings, role: str) -> None:
        self._settings, self._role = settings, role
        self._cores = threading.Semaphore(_cores())
        self._lock = threading.Lock()
        self._waiting = 0
        self._spare: list[_Process] = []  # For waiting jobs, since starting one takes a while.

    def build(
        self,
        job: Job,
        stop: threading.Event,
        on_offset: Callable[[int], object],
        while_waiting: Callable[[], object] = lambda: None,
    ) -> None:
        """Brings the store up to the journal's last commit.

        Raises Stopped, InUse, Outdated, BrokenJournal, StoreDamaged, Unavailable or OSError.
        """
        process = self._await_turn(stop, while_waiting)
        try:
            process = process or _Process(self._settings, self._role)
            process.do(job, stop, on_offset)
            with self._lock:
                if self._waiting > len(self._spare):
                    self._spare.append(process)
                    process = None
        finally:
            if process is not None:
                process.end()
            self._cores.release()

    def _await_turn(
        self, stop: threading.Event, while_waiting: Callable[[], object]
    ) -> _Process | None:
        with self._lock:
            self._waiting += 1
        while not (has_turn := self._cores.acquire(timeout=_GLANCE_S)) and not stop.is_set():
            while_waiting()
        with self._lock:
            self._waiting -= 1
            if has_turn:
                return self._spare.pop() if self._spare else None
            if len(self._spare) > self._waiting:
                self._spare.pop().end()
        raise Stopped
