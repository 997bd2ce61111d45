"""All of Paylatch on loopback: Kafka, Redis, the sandbox bank and every role."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import ValidationError

from paylatch_infra.errors import StackError
from paylatch_infra.ports import LOOPBACK, answers_ok, is_listening
from paylatch_infra.progress import step
from paylatch_infra.supervisor import Program, Supervisor
from paylatch_services.commands.dev_folder import DevFolder, user_state
from paylatch_services.commands.dev_servers import DevKafka, DevRedis
from paylatch_services.commands.mistakes import mistakes_in
from paylatch_services.commands.sharing import shared_program
from paylatch_streams.kafka.acls import CLIENTS
from paylatch_streams.kafka.connection import connection_config
from paylatch_streams.settings import Settings

if TYPE_CHECKING:
    from paylatch_services.commands.dev_chain import DevChain

ROLES = ("gateway", "ledger", "settler")
# No decision waits for these, so they start last and nothing waits for them.
EXTRA_ROLES = ("intake", "views", "publisher", "notary", "watch", "notify")

_SHARDS = 1  # Of a new folder. More would serve only more ledgers, and each costs while idle.
_BOOTSTRAP = "bootstrap.servers"
_CHAIN_MODULES = ("eth_account", "mpp", "web3", "x402")
_LOOPBACK_NETWORKS = "127.0.0.0/8,::1"


class DevStack:
    """Ready on entering, supervised in the background, and stopped on leaving.

    `env` adds `PAYLATCH_*` settings to this process's own. Where either names `PAYLATCH_KAFKA`
    or `PAYLATCH_REDIS`, that server is used and none is started. With `rails`, no sandbox bank
    runs, and `bank_url` and `bank_secret` are None. `adapt` may change how a role is run.
    `extras` chooses among `EXTRA_ROLES`. Entering raises `StackError` on failure.

    With `shared`, the bank and `extras` are threads of one process, which takes far less memory.
    So is the settler, if the bank's secret is its only one. They are then stopped and killed
    together, and `adapt` does not see them.

    `chain` adds a local chain, its rail and the sample seller. A folder that has had them keeps
    them, since its journal may hold purchases that only that chain can end.
    """

    url: str
    operator_token: str
    kafka: str
    kafka_clients: Mapping[str, Mapping[str, str]]
    redis: str
    bank_url: str | None = None
    bank_secret: str | None = None
    chain: "DevChain | None" = None

    def __init__(
        self,
        data: Path,
        *,
        port: int | None = None,
        rails: Path | None = None,
        chain: bool = False,
        seller_port: int | None = None,
        env: Mapping[str, str] | None = None,
        extras: Sequence[str] = EXTRA_ROLES,
        shared: bool = False,
        adapt: Callable[[Program], Program] = lambda program: program,
    ) -> None:
        self.data = data
        self._folder = DevFolder(data)
        self._wanted_port = port
        self._rails = rails
        self._wants_chain, self._wanted_seller_port = chain, seller_port
        self._first_extras = extras
        self._extras: Sequence[str] = ()
        self._is_shared = shared
        self._bank: Program | None = None
        self._adapt = adapt
        self._env = {**os.environ, **(env or {}), "PYTHONUNBUFFERED": "1"}
        self._env.setdefault("MALLOC_ARENA_MAX", "2")  # Or Kafka's many threads each keep a heap.
        self._env.pop("PAYLATCH_METRICS_PORT", None)  # Its roles cannot share one.
        self._supervisor = Supervisor(self._folder.path / "logs", on_change=self._publish)
        self._servers: list[DevKafka | DevRedis] = []
        self._ready = False

    def __enter__(self) -> Self:
        has_chain = self._has_chain()
        if self._rails:
            _check_rails(self._rails)
        with ExitStack() as cleanup:
            cleanup.enter_context(self._folder.claimed())
            self._port = self._folder.gateway_port(self._wanted_port)
            self.url = f"http://{LOOPBACK}:{self._port}"
            self.operator_token = self._folder.operator_token()
            cleanup.enter_context(self._supervisor)
            self._servers.clear()
            if has_chain:
                from paylatch_services.commands.dev_chain import running_chain

                chain = running_chain(self._folder, self._supervisor, self._wanted_seller_port)
                self.chain = cleanup.enter_context(chain)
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
            self._start_alone(role)

    def stop_role(self, name: str) -> int:
        """Hold a role or a server such as `bank` down until `start_role`. Gives its exit code."""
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
        if self._bank and "bank" in needed:
            self._supervisor.wait_for(self._bank.is_ready, blame=["bank"], watch=needed)
        self._supervisor.wait_for(
            lambda: answers_ok(self._port, "/readyz"), blame=ROLES, watch=needed
        )

    def _has_chain(self) -> bool:
        if self._wants_chain and self._rails:
            raise StackError(
                "Give either --chain or --rails: the chain's rail is not in your file."
            )
        has_chain = not self._rails and (self._wants_chain or self._folder.chain.exists())
        if self._wanted_seller_port is not None and not has_chain:
            raise StackError("--seller-port needs --chain, which adds the sample seller.")
        if has_chain:
            asker = "--chain" if self._wants_chain else f"The chain in {self._folder.path}"
            require_chain_extra(asker)
        return has_chain

    def _start_servers(self) -> None:
        folder, kafka = self._folder, None
        self.kafka, self.redis = (self._env.get(f"PAYLATCH_{n}", "") for n in ("KAFKA", "REDIS"))
        if not self.redis:
            self._servers.append(redis := DevRedis(folder))
            self.redis = redis.url
        if not self.kafka:
            self._servers.append(kafka := DevKafka(folder, self._base_settings()))
            self.kafka = kafka.address
        programs = [server.program for server in self._servers]
        self.kafka_clients = {
            name: connection_config(kafka.client_settings(name))
            if kafka
            else {_BOOTSTRAP: self.kafka}
            for name in CLIENTS
        }
        for name, settings in self.kafka_clients.items():
            folder.write_client_settings(name, settings)
        self._env["PAYLATCH_DATA"] = str(folder.path / "state")
        rails = self._rails
        if rails is None:
            rails, self._bank = self._prepare_bank()
            programs += [] if self._is_shared else [self._bank]
        self._env["PAYLATCH_RAILS"] = str(rails.resolve())
        if programs:
            with step(f"Starting {', '.join(program.name for program in programs)}"):
                for program in programs:
                    self._supervisor.start(program)
                self._supervisor.wait_until_ready()
                if kafka is not None:
                    kafka.set_up()

    def _base_settings(self) -> Settings:
        shards = self._env.get("PAYLATCH_SHARDS") or _SHARDS
        try:
            return Settings(topic_prefix=self.topic_prefix, shards=shards)
        except ValidationError as invalid:
            raise StackError(mistakes_in(invalid)) from None

    def _prepare_bank(self) -> tuple[Path, Program]:
        port = self._folder.bank_port()
        self.bank_url, self.bank_secret = f"http://{LOOPBACK}:{port}", self._folder.bank_secret()
        env = {
            **self._env,
            "PAYLATCH_BANK_PORT": str(port),
            "PAYLATCH_BANK_SECRET": self.bank_secret,
        }
        env.pop("PAYLATCH_BANK_CALLBACK_URL", None)
        others = {"chain": self.chain.rail} if self.chain else {}
        rails = self._folder.write_sandbox_rails(self.bank_url, self.bank_secret, others)
        return rails, _serve("bank", env, lambda: answers_ok(port, "/healthz"))

    def env_of(self, role: str) -> dict[str, str]:
        """Each role is given only its own secrets."""
        env, folder = {**self._env, "PAYLATCH_PORT": str(self._port)}, self._folder
        for server in self._servers:
            env |= server.env_of(role)
        env.setdefault("PAYLATCH_WEBHOOK_ALLOW", _LOOPBACK_NETWORKS)
        env.setdefault("PAYLATCH_MIRRORS", "json")
        env.setdefault("PAYLATCH_SHARDS", str(_SHARDS))
        if self.chain:
            env.setdefault("PAYLATCH_FETCH_ALLOW", LOOPBACK)

        def fill(name: str, value: object) -> None:
            env[name] = env.get(name) or str(value)

        if role == "gateway":
            env["PAYLATCH_DEV_START_LINKS"] = str(folder.start_links)
            env["PAYLATCH_OPERATOR_TOKEN"] = self.operator_token
        if role in ("gateway", "notify"):
            fill("PAYLATCH_WEBHOOK_KEY", folder.webhook_key())
        if role == "notary":
            fill("PAYLATCH_NOTARY_KEYS", folder.notary_keys())
        if role == "ledger":  # Outside the data folder, which may be put back as a whole.
            fill("PAYLATCH_MARKS", user_state() / "marks")
        return env

    def _start_roles(self) -> None:
        self._folder.notary_keys()  # For `paylatch notary keys`, before the notary runs.
        # After a restart, the first send waits for the notary's word on the journal.
        early = [role for role in self._first_extras if role == "notary"]
        late = [role for role in self._first_extras if role != "notary"]
        with step(f"Starting {', '.join(ROLES)}"):
            self._start_alone("gateway", lambda: is_listening(self._port))
            self._start_alone("ledger")
            # In this order the settler stops first, and its last sends are answered and journaled.
            if not self._is_shared:
                self._start_alone("settler")
                self.start_extras(early)
            elif self._bank and not self.chain:
                self._start_shared(["settler", *early, *late])
            else:
                self._start_shared([*early, *late])
                self._start_alone("settler")
            self.wait_until_ready()
        if not self._is_shared:
            self.start_extras(late)

    def _start_alone(self, role: str, is_ready: Callable[[], bool] = lambda: True) -> None:
        self._supervisor.start(self._adapt(_serve(role, self.env_of(role), is_ready)))

    def _start_shared(self, roles: Sequence[str]) -> None:
        self._extras = self._first_extras
        bank = {"bank": self._bank.env or {}} if self._bank else {}
        environments = {**bank, **{role: self.env_of(role) for role in roles}}
        self._supervisor.start(shared_program(environments, self._folder.path / "logs"))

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
                "kafka_clients": self.kafka_clients,
                "redis": self.redis,
                **({"bank_url": self.bank_url} if self.bank_url else {}),
                **(self.chain.manifest if self.chain else {}),
                "pids": self.pids,
            }
        )


def require_chain_extra(asker: str) -> None:
    if missing := [name for name in _CHAIN_MODULES if not find_spec(name)]:
        raise StackError(
            f"{asker} needs the dev-chain extra ({missing[0]} is missing). Install it with: "
            'pip install "paylatch[dev-chain]", or ".[dev-chain]" in a checkout.'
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
