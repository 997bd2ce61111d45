"""A throwaway stack: its own Kafka and Redis, three banks, and a ledger behind the proxy."""

import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Final

from paylatch_infra.files import write_private
from paylatch_infra.kafka import Detour, local_kafka
from paylatch_infra.ports import LOOPBACK, free_port
from paylatch_infra.progress import step
from paylatch_infra.supervisor import Program, Supervisor
from paylatch_services.commands.dev_stack import DevStack
from paylatch_services.proving.drill import jumpy_ledger
from paylatch_services.proving.drill.banks import KINDS
from paylatch_services.proving.drill.proxy import CommitProxy
from paylatch_services.proving.drill.waiting import wait_until
from paylatch_services.sandbox.server import running_bank
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.settings import Settings

SUCCESSOR: Final = "successor"

_PREFIX: Final = "paylatch"


class Stage:
    """Everything that it starts is stopped by `cleanup`."""

    _shards = 2

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder, self._logs = folder, folder / "logs"
        write_private(folder / "rails.json", json.dumps(self._start_rails(cleanup)))

        self._extras = cleanup.enter_context(Supervisor(self._logs))
        with step("Starting kafka"):
            kafka = self._start_kafka(folder / "kafka", cleanup)

        # The drill breaks what it uses, so it never uses a server that the environment names.
        env = {
            **{name: "" for name in os.environ if name.upper().startswith("PAYLATCH_")},
            "PAYLATCH_KAFKA": kafka,
            "PAYLATCH_TRUSTED_NETWORK": "true",
            "PAYLATCH_MARKS": str(folder / "marks"),
            "PAYLATCH_TOPIC_PREFIX": _PREFIX,
            "PAYLATCH_SHARDS": str(self._shards),
            "PAYLATCH_FETCH_ALLOW": LOOPBACK,
        }
        self.stack = cleanup.enter_context(
            DevStack(
                folder,
                rails=folder / "rails.json",
                env=env,
                extras=("views", "publisher", "notary"),
                adapt=self._adapt,
            )
        )
        self.cluster = Cluster(Settings.model_construct(kafka=kafka, topic_prefix=_PREFIX))

    def pid(self, name: str) -> int:
        return {**self.stack.pids, **self._extras.pids}[name]

    def signal(self, name: str, number: int) -> None:
        os.kill(self.pid(name), number)

    def kill(self, name: str) -> int:
        """Returns the pid that it killed. The supervisor starts another."""
        pid = self.pid(name)
        os.kill(pid, signal.SIGKILL)
        return pid

    def wait_until_replaced(self, name: str, pid: int) -> None:
        wait_until(f"{name} is started again", lambda: self.pid(name) != pid)

    @contextmanager
    def without_kafka(self) -> Iterator[Path]:
        """Gives the broker's data folder, while the broker is down."""
        self._extras.hold("kafka", kill=True)
        yield self.folder / "kafka" / "data"
        self._extras.release("kafka")

    def start_successor(self) -> None:
        self._extras.start(replace(self._ledger, name=SUCCESSOR))

    def stop_successor(self) -> None:
        self._extras.hold(SUCCESSOR)

    def times_logged(self, name: str, text: str) -> int:
        return (self._logs / f"{name}.log").read_text(errors="replace").count(text)

    def _start_rails(self, cleanup: ExitStack) -> Mapping[str, object]:
        """Starts the providers, and gives what the rails file holds."""
        self.banks = {
            kind: cleanup.enter_context(running_bank(self.folder / kind.name, kind.rules))
            for kind in KINDS
        }
        return {kind.name: kind.rail(bank.url, bank.secret) for kind, bank in self.banks.items()}

    def _start_kafka(self, folder: Path, cleanup: ExitStack) -> str:
        self._detour = Detour(broker_port=free_port(), proxy_port=free_port())
        self.proxy = CommitProxy(self._detour.proxy_port, self._detour.broker_port)
        cleanup.enter_context(self.proxy.running())
        kafka, broker = local_kafka(folder, self._detour)
        self._extras.start(replace(broker, stop_timeout_s=1))  # Its data is thrown away.
        self._extras.wait_until_ready()
        return kafka

    def _adapt(self, program: Program) -> Program:
        if program.name != "ledger":
            return program
        env = {**(program.env or {}), "PAYLATCH_KAFKA": f"{LOOPBACK}:{self._detour.proxy_port}"}
        self._ledger = replace(program, argv=[sys.executable, "-m", jumpy_ledger.__name__], env=env)
        return self._ledger
