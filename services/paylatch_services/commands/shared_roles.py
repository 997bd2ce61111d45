"""Runs several roles as threads of one process, so that a local stack loads their code once.

Each has its own settings and credentials, and one that crashes is started again alone.
"""

import gc
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Final

import structlog

from paylatch_infra.supervisor import RESTART_DELAYS_S, STEADY_S
from paylatch_services.commands import roles
from paylatch_services.commands.serve import read_settings
from paylatch_services.commands.sharing import ENVIRONMENTS, RESTARTING
from paylatch_streams import logs

_NOBODY: Final = "shared"  # The role of a line that is none of theirs.
_VITAL: Final = ("bank", "settler")
_LONGEST_START_S: Final = 3.0
_LONGEST_STOP_S: Final = 4.5  # The supervisor kills after five.

_log: Final = structlog.get_logger()


class _Role:
    def __init__(self, name: str, ending: threading.Event) -> None:
        self.name = name
        self.has_started = threading.Event()  # Or has failed to.
        self.stop: threading.Event | None = None  # Only while it has work to finish.
        self.thread = threading.Thread(target=self._keep_running, name=name, daemon=True)
        self._ending = ending

    def configure(self) -> None:
        """From the process's variables as they are now."""
        self._serve: Callable[[], None]
        try:
            if self.name == "bank":
                self._serve = partial(roles.run_bank, roles.read_bank_settings(), self._begin)
            else:
                settings = read_settings()
                logs.configure_logging(_NOBODY, settings.log_level)
                self._serve = partial(getattr(roles, f"serve_{self.name}"), settings, self._begin)
        except roles.Misconfigured as mistake:
            self._serve = partial(_refuse, str(mistake))

    def _begin(self) -> threading.Event:
        self.stop = stop = threading.Event()
        if self._ending.is_set():
            stop.set()
        self.has_started.set()
        return stop

    def _keep_running(self) -> None:
        logs.work_as(self.name)
        failures = 0
        while True:
            started = time.monotonic()
            self._run_once()
            self.stop = None
            self.has_started.set()
            if self._ending.is_set():
                return
            failures = failures + 1 if time.monotonic() - started < STEADY_S else 1
            if self.name in _VITAL and failures > 1:
                _log.critical("this role keeps failing, so its whole process ends")
                os._exit(1)  # Only that shows the supervisor a stack that could not pay.
            _log.error(RESTARTING)
            gc.collect()  # Its Kafka clients may be in cycles, and would keep their threads.
            if self._ending.wait(RESTART_DELAYS_S[min(failures, len(RESTART_DELAYS_S) - 1)]):
                return

    def _run_once(self) -> None:
        try:
            self._serve()
        except roles.Misconfigured as error:
            _log.critical("this role cannot start", cause=str(error))
        except BaseException:  # Also a library's `sys.exit`, which would end a thread in silence.
            _log.critical("this role has crashed", exc_info=True)
        if self.stop is not None:
            self.stop.set()  # For any thread that it has left behind.


def _refuse(cause: str) -> None:
    raise roles.Misconfigured(cause)


@contextmanager
def _variables(own: Mapping[str, str]) -> Iterator[None]:
    common = dict(os.environ)
    os.environ.update(own)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(common)


def run_together(environments: Mapping[str, Mapping[str, str]]) -> None:
    """Until SIGTERM or SIGINT. Each role is named with the variables that only it is given."""
    ending = roles.stop_on_signal()
    everyone = [_Role(name, ending) for name in environments]
    for role in everyone:  # Before there is any thread that could see another's variables.
        with _variables(environments[role.name]):
            role.configure()
    for role in everyone:  # One by one, so that those which a payment needs are soon at work.
        if not ending.is_set():
            role.thread.start()
            role.has_started.wait(_LONGEST_START_S)
    while not ending.wait(1):  # An endless wait would miss a signal that another thread gets.
        pass
    deadline = time.monotonic() + _LONGEST_STOP_S
    # The bank goes last, so that it still answers a send that is in flight.
    _stop([role for role in everyone if role.name != "bank"], deadline)
    _stop(everyone, deadline)


def _stop(some: Sequence[_Role], deadline: float) -> None:
    working = [(role.thread, stop) for role in some if (stop := role.stop) is not None]
    for _, stop in working:
        stop.set()
    for thread, _ in working:
        thread.join(max(0, deadline - time.monotonic()))


def main() -> None:
    roles.prepare_process(_NOBODY)
    logs.pass_roles_on_to_new_threads()
    run_together(json.loads(os.environ.pop(ENVIRONMENTS)))
    os._exit(0)  # A role that still waits for Kafka has nothing to finish.


if __name__ == "__main__":
    main()
