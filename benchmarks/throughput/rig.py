"""A broker and a Redis for the whole run, and a fresh ledger on them for each part."""

import asyncio
import os
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

from confluent_kafka import KafkaException

from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.workload import numbered, require
from paylatch_infra.kafka import local_kafka
from paylatch_infra.ports import free_port
from paylatch_infra.progress import say, step
from paylatch_infra.redis import local_redis
from paylatch_infra.supervisor import Program, Supervisor
from paylatch_schemas.commands import Caller, Ping, Request
from paylatch_schemas.identifiers import shard_of_account
from paylatch_services.proving.holders import shards_by_member
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.kafka.client import LedgerClient
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Lane, Topic
from paylatch_streams.notary.keys import new_key_line
from paylatch_streams.settings import Settings

TIMEOUT_S: Final = 300.0  # Without any progress.
ROOT: Final = Path(__file__).parents[2]
SOURCES: Final = ("schemas", "sdk", "streams", "services", "infra")


@dataclass(frozen=True)
class Servers:
    kafka: str
    redis: str
    folder: Path
    pids: Callable[[], Mapping[str, int]] = dict


@contextmanager
def servers(*, borrowed: bool = False, keep: Path | None = None) -> Iterator[Servers]:
    """`borrowed` takes those that the environment names. `keep` is a folder that outlives it."""
    with TemporaryDirectory(prefix="paylatch-bench-") as temporary:
        folder = (keep / secrets.token_hex(3) if keep else Path(temporary)).resolve()
        if borrowed:
            named = Settings()
            yield Servers(named.kafka, named.redis, folder)
            return
        with Supervisor(folder / "logs") as supervisor:
            with step("Starting Kafka and Redis"):
                kafka, broker = local_kafka(folder / "kafka")
                redis, cache = local_redis(folder / "redis")
                supervisor.start(broker)
                supervisor.start(cache)
                supervisor.wait_until_ready()
            yield Servers(kafka, redis, folder, lambda: supervisor.pids)


class Rig:
    """One ledger, under a topic prefix of its own."""

    def __init__(self, on: Servers, shards: int) -> None:
        prefix = f"bench-{secrets.token_hex(4)}"
        self.servers, self.folder, self.port = on, on.folder / prefix, free_port()
        self.folder.mkdir(parents=True)
        self.notary_keys = self.folder / "notary.keys"
        self.notary_keys.write_text(new_key_line())
        self.supervisor = Supervisor(self.folder / "logs")
        self.cluster = Cluster(
            Settings(kafka=on.kafka, redis=on.redis, topic_prefix=prefix, shards=shards)
        )
        self.env = {
            **os.environ,
            "PAYLATCH_KAFKA": on.kafka,
            "PAYLATCH_REDIS": on.redis,
            "PAYLATCH_TOPIC_PREFIX": prefix,
            "PAYLATCH_DATA": str(self.folder / "state"),
            "PAYLATCH_NOTARY_KEYS": str(self.notary_keys),
            "PAYLATCH_HOST": "127.0.0.1",
            "PAYLATCH_PORT": str(self.port),
            "PAYLATCH_RAILS": "",
            "PAYLATCH_WEBHOOK_KEY": secrets.token_hex(16),
            "PAYLATCH_TRUSTED_NETWORK": "true",
            "PAYLATCH_DAILY_INTENTS": "1000000000",  # Counted, and never reached.
            "PAYLATCH_DAILY_TEXT_BYTES": "1000000000000",
        }
        self.use(ROOT)

    def use(self, tree: Path) -> None:
        """Processes that start from now on run the code in this copy of the repository."""
        self.env["PYTHONPATH"] = os.pathsep.join(str(tree / each) for each in ("", *SOURCES))

    def pids(self) -> dict[str, int]:
        return {**self.supervisor.pids, **self.servers.pids()}

    def announce(self) -> None:
        named = " ".join(f"{name}={pid}" for name, pid in self.pids().items())
        say(f"  pids: {named}\n  logs: {self.folder / 'logs'}")

    def run(self, name: str, module: str, *arguments: str, **env: str) -> None:
        argv = [sys.executable, "-P", "-m", module, *arguments]
        self.supervisor.start(Program(name, argv, self.env | env))

    def serve(self, *roles: str, **env: str) -> None:
        for role in roles:
            self.run(role, "paylatch", "serve", role.partition("-")[0], **env)

    def serve_ledgers(self, count: int) -> None:
        """Returns once the shards are shared out for good, and each of them answers."""
        names = [f"ledger-{number + 1}" for number in range(count)]
        self.serve(*names)

        def is_shared_out() -> bool:
            with suppress(KafkaException):
                members = shards_by_member(self.servers.kafka, self.cluster.name("ledger"), 10)
                held = [len(shards) for shards in members.values()]
                is_whole = (len(held), sum(held)) == (count, self.cluster.shards)
                return is_whole and max(held) - min(held) <= 1
            return False

        self.supervisor.wait_for(is_shared_out, blame=names, timeout_s=TIMEOUT_S)
        self.ping()

    def ping(self, timeout_s: float = TIMEOUT_S) -> None:
        async def ping_all() -> None:
            async with LedgerClient(self.cluster) as ledger:
                for shard in range(ledger.shards):
                    await ledger.ask(shard, Caller("operator"), Ping(), timeout_s=timeout_s)

        asyncio.run(ping_all())

    def ask(self, requests: Sequence[Request], lane: Lane = Topic.PROPOSALS) -> list[Reply]:
        """Their replies, none of which may be a refusal."""

        async def ask_all() -> list[Reply]:
            async with LedgerClient(self.cluster) as ledger:
                asking = [
                    ledger.ask(
                        shard_of_account(request.account or "", ledger.shards),
                        request.caller,
                        request.command,
                        lane=lane,
                        account=request.account,
                        timeout_s=TIMEOUT_S,
                    )
                    for request in requests
                ]
                return await asyncio.gather(*asking)

        replies = asyncio.run(ask_all())
        require("nothing is refused", [reply.refused for reply in replies if reply.refused], [])
        return replies

    def enrol(self, accounts: int) -> Fleet:
        fleet = Fleet(accounts)
        for requests in fleet.set_up():
            self.ask(requests, Topic.CONTROLS)
        return fleet

    def try_the_rules(self, fleet: Fleet) -> None:
        """Retries the oldest intent and proposes forbidden ones. The audit judges the outcome."""
        oldest = numbered(0)
        replies = self.ask([*map(fleet.request, [oldest, *fleet.draw_forbidden()])])
        require("a retry appends nothing", replies[0].appended, False)


@contextmanager
def fresh_rig(on: Servers, shards: int) -> Iterator[Rig]:
    rig = Rig(on, shards)
    with rig.supervisor:
        yield rig
