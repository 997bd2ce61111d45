"""All of Paylatch on loopback: Kafka, Redis, the sandbox bank and every role."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from paylatch_infra.errors import StackError
from paylatch_infra.kafka import local_kafka
from paylatch_infra.ports import LOOPBACK, answers_ok, is_listening
from paylatch_infra.progress import step
from paylatch_infra.redis import local_redis
from paylatch_infra.supervisor import Program, Supervisor
from paylatch_services.commands.dev_folder import DevFolder

ROLES = ("gateway", "ledger", "settler")
# No payment waits for these, so they start last and nothing waits for them.
EXTRA_ROLES = ("intake", "views", "publisher", "notary", "watch", "notify")

_LOOPBACK_NETWORKS = "127.0.0.0/8,::1"


class DevStack:
    """Ready on entering, supervised in the background, and stopped on leaving.

    `env` adds `PAYLATCH_*` settings to this process's own. Where either names `PAYLATCH_KAFKA`
    or `PAYLATCH_REDIS`, that server is used and none is started. With `rails`, no sandbox bank
    runs, and `bank_url` and `bank_secret` are None. `adapt` may change how a role is run.
    `extras` chooses among `EXTRA_ROLES`. Entering raises `StackError` on failure.
    """

    url: str
    operator_token: str
    kafka: str
    redis: str
    bank_url: str | None = None
    bank_secret: str | None = None

    def __init__(
        self,
        data: Path,
        *,
        port: int | None = None,
        rails: Path | None = None,
        env: Mapping[str, str] | None = None,
        extras: Sequence[str] = EXTRA_ROLES,
        adapt: Callable[[Program], Program] = lambda program: program,
    ) -> None:
        self.data = data
        self._folder = DevFolder(data)
        self._wanted_port = port
        self._rails = rails
        self._first_extras = extras
        self._extras: Sequence[str] = ()
        self._adapt = adapt
        self._env = {**os.environ, **(env or {}), "PYTHONUNBUFFERED": "1"}
        self._env.pop("PAYLATCH_METRICS_PORT", None)  # Its roles cannot share one.
        self._supervisor = Supervisor(self._folder.path / "logs", on_change=self._publish)
        self._ready = False

    def __enter__(self) -> Self:
        if self._rails:
            _check_rails(self._rails)
        with ExitStack() as cleanup:
            cleanup.enter_context(self._folder.claimed())
            self._port = self._folder.gateway_port(self._wanted_port)
            self.url = f"http://{LOOPBACK}:{self._port}"
            self.operator_token = self._folder.operator_token()
            cleanup.enter_context(self._supervisor)
            self._start_servers()
            self._start_roles()
            self._set_ready(True)
            cleanup.callback(self._set_ready, False)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def topic_prefix(self) -> str:
        return self._env.get("PAYLATCH_TOPIC_PREFIX") or "paylatch"

    @property
    def pids(self) -> dict[str, int]:
        return self._supervisor.pids

    def new_start_link(self) -> str:
        """Makes whoever opens it an owner of an account of their choice, once."""
        origin = self._env.get("PAYLATCH_PUBLIC_URL") or f"http://localhost:{self._port}"
        return f"{origin.rstrip('/')}/console/start/{self._folder.new_start_code()}"

    def start_extras(self, roles: Sequence[str]) -> None:
        """Starts more of `EXTRA_ROLES`, and does not wait for them."""
        self._extras = (*self._extras, *roles)
        for role in roles:
            self._supervisor.start(self._adapt(_serve(role, self._role_env, lambda: True)))

    def stop_role(self, name: str) -> int:
        """Hold a role, `bank`, `kafka` or `redis` down until `start_role`. Gives its exit code."""
        return self._supervisor.hold(name)

    def start_role(self, name: str) -> None:
        """Start it again. If nothing else is held down, wait for the whole stack too."""
        self._supervisor.release(name)
        self._supervisor.wait_until_ready(name)
        if not self._supervisor.held:
            self.wait_until_ready()

    def wait_until_ready(self) -> None:
        """Wait until the gateway says that every ledger shard answers."""
        needed = [name for name in self.pids if name not in self._extras]
        self._supervisor.wait_for(
            lambda: answers_ok(self._port, "/readyz"), blame=ROLES, watch=needed
        )

    def _start_servers(self) -> None:
        folder = self._folder.path
        programs = []
        for name, prepare in (("redis", local_redis), ("kafka", local_kafka)):
            variable = f"PAYLATCH_{name.upper()}"
            if not self._env.get(variable):
                self._env[variable], program = prepare(folder / name)
                programs.append(program)
        self.kafka, self.redis = self._env["PAYLATCH_KAFKA"], self._env["PAYLATCH_REDIS"]
        self._env["PAYLATCH_DATA"] = str(folder / "state")
        (folder / "state").mkdir(exist_ok=True)
        rails = self._rails
        if rails is None:
            rails, bank = self._prepare_bank()
            programs.append(bank)
        self._env["PAYLATCH_RAILS"] = str(rails.resolve())
        if programs:
            with step(f"Starting {', '.join(program.name for program in programs)}"):
                for program in programs:
                    self._supervisor.start(program)
                self._supervisor.wait_until_ready()

    def _prepare_bank(self) -> tuple[Path, Program]:
        port = self._folder.bank_port()
        self.bank_url, self.bank_secret = f"http://{LOOPBACK}:{port}", self._folder.bank_secret()
        env = {
            **self._env,
            "PAYLATCH_BANK_PORT": str(port),
            "PAYLATCH_BANK_SECRET": self.bank_secret,
        }
        env.pop("PAYLATCH_BANK_CALLBACK_URL", None)
        rails = self._folder.write_sandbox_rails(self.bank_url, self.bank_secret)
        return rails, _serve("bank", env, lambda: answers_ok(port, "/healthz"))

    def _start_roles(self) -> None:
        self._role_env = env = {
            **self._env,
            "PAYLATCH_DEV_START_LINKS": str(self._folder.start_links),
            "PAYLATCH_OPERATOR_TOKEN": self.operator_token,
            "PAYLATCH_PORT": str(self._port),
            "PAYLATCH_NOTARY_KEYS": self._env.get("PAYLATCH_NOTARY_KEYS")
            or str(self._folder.notary_keys()),
            "PAYLATCH_WEBHOOK_KEY": self._env.get("PAYLATCH_WEBHOOK_KEY")
            or self._folder.webhook_key(),
            "PAYLATCH_WEBHOOK_ALLOW": self._env.get("PAYLATCH_WEBHOOK_ALLOW", _LOOPBACK_NETWORKS),
        }
        probes = {"gateway": lambda: is_listening(self._port)}
        with step(f"Starting {', '.join(ROLES)}"):
            for role in ROLES:
                program = _serve(role, env, probes.get(role, lambda: True))
                self._supervisor.start(self._adapt(program))
            self.wait_until_ready()
        self.start_extras(self._first_extras)

    def _set_ready(self, ready: bool) -> None:
        with self._supervisor.lock:
            self._ready = ready
            self._publish()

    def _publish(self) -> None:
        if not self._ready:
            self._folder.withdraw_manifest()
            return
        self._folder.publish_manifest(
            {
                "url": self.url,
                "operator_token": self.operator_token,
                "kafka": self.kafka,
                "redis": self.redis,
                **({"bank_url": self.bank_url} if self.bank_url else {}),
                "pids": self.pids,
            }
        )


def _serve(role: str, env: Mapping[str, str], is_ready: Callable[[], bool]) -> Program:
    return Program(role, [sys.executable, "-m", "paylatch", "serve", role], env, is_ready)


def _check_rails(path: Path) -> None:
    # Imported here because it loads every rail's client, which the supervisor does not need.
    from paylatch_services.rails.config import load_rails

    try:
        load_rails(path)
    except (ValueError, OSError) as error:
        raise StackError(str(error)) from error
