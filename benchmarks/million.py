"""Whether a ledger with a million payments is as quick and as small as one with a tenth of that."""

import shutil
from contextlib import closing
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Final, NamedTuple, cast

import httpx
import typer
from redis import Redis

from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.lifecycle import FOLLOWERS, Lifecycle
from benchmarks.throughput.meter import Timing, memory_mb, peak_memory_mb
from benchmarks.throughput.report import cpu_table, machine, table
from benchmarks.throughput.restarts import LEDGER, Start, rebuild_archive, restart_ledger, upgrade
from benchmarks.throughput.rig import ROOT, SOURCES, Rig, fresh_rig, servers
from benchmarks.throughput.web import await_gateway, body_of
from benchmarks.throughput.workload import numbered, require
from paylatch_infra.ports import LOOPBACK
from paylatch_infra.progress import say, step
from paylatch_streams.core import tables
from paylatch_streams.kafka.topics import Topic

ROUNDS: Final = 20


class Stage(NamedTuple):
    payments: int
    last_round: Timing
    ledger_mb: float
    ledger_peak_mb: float
    redis_mb: float
    redis_keys: int
    lasting_keys: int
    restart: Start
    rebuild: Start
    archive: Start


def _take_stock(rig: Rig, payments: int, last_round: Timing) -> Stage:
    with Redis.from_url(rig.servers.redis) as redis:
        info = cast("dict[str, Any]", redis.info())
    keys, expiring, ledger = info["db0"]["keys"], info["db0"]["expires"], rig.pids()[LEDGER]
    sizes = memory_mb(ledger), peak_memory_mb(ledger), info["used_memory"] / 1e6
    with step("Restarting the ledger"):
        restart = restart_ledger(rig, from_nothing=False)
    with step("Rebuilding the ledger from the journal alone"):
        rebuild = restart_ledger(rig, from_nothing=True)
    with step("Building a gateway's archive"):
        archive = rebuild_archive(rig)
    rig.supervisor.hold("gateway")
    return Stage(payments, last_round, *sizes, keys, keys - expiring, restart, rebuild, archive)


def _next_version(folder: Path) -> Path:
    """A copy of this code with a higher STATE_VERSION, so that it can use none of our caches."""
    for name in SOURCES:
        shutil.copytree(ROOT / name, folder / name)
    module = folder / Path(tables.__file__).relative_to(ROOT)
    module.write_text(f"{module.read_text()}\nSTATE_VERSION += 1\n")
    return folder


def _revisit_the_oldest(rig: Rig, fleet: Fleet) -> None:
    """With Redis emptied, so from the gateway's archive."""
    rig.supervisor.hold("views")
    with Redis.from_url(rig.servers.redis) as redis:
        redis.flushdb()
    oldest = numbered(0)
    headers = {"Authorization": f"Bearer {fleet.tokens[oldest.agent]}"}
    url = f"http://{LOOPBACK}:{rig.port}/v1/payments"
    with httpx.Client(headers=headers, timeout=60, trust_env=False) as api:
        answers = api.get(f"{url}/{oldest.id}"), api.post(url, json=body_of(oldest))
    found = [(answer.status_code, answer.json().get("status")) for answer in answers]
    require("the oldest payment is read, and its retry recognised", found, [(200, "settled")] * 2)


def _journal_bytes_on_disk(rig: Rig) -> int:
    partitions = f"{rig.cluster.name(Topic.JOURNAL)}-*/*.log"
    return sum(file.stat().st_size for file in (rig.servers.folder / "kafka/data").glob(partitions))


def _comparison(small: Stage, large: Stage) -> str:
    def row(name: str, field: str, target: str = "", digits: int = 0) -> list[str]:
        before, after = map(attrgetter(field), (small, large))
        figures = (f"{figure:,.{digits}f}" for figure in (before, after))
        return [name, *figures, f"{after / before:.2f}", target]

    linear = f"about {large.payments / small.payments:.0f} or less"
    return table(
        ["Payments", f"{small.payments:,}", f"{large.payments:,}", "Ratio", "Target"],
        [
            row("Lifecycles a second", "last_round.rate", "from 0.85"),
            row("The ledger's MB", "ledger_mb", "up to 1.25, and 500 MB"),
            row("The ledger's peak MB", "ledger_peak_mb"),
            row("Seconds to restart", "restart.seconds", "up to 2", digits=1),
            row("Seconds to rebuild the ledger", "rebuild.seconds", linear, digits=1),
            row("Its peak MB meanwhile, with its builders", "rebuild.peak_mb"),
            row("Seconds to build a gateway's archive", "archive.seconds", linear, digits=1),
            row("The archivist's peak MB meanwhile", "archive.peak_mb"),
            row("Redis's MB", "redis_mb"),
            row("Redis's keys", "redis_keys"),
            row("Of them, keys that never expire", "lasting_keys", "1"),
        ],
    )


def main(
    payments: Annotated[int, typer.Option(min=100 * ROUNDS)] = 1_000_000,
    all_followers: Annotated[
        bool, typer.Option("--all-followers", help="Also run the publisher and the notary.")
    ] = False,
    keep: Annotated[Path | None, typer.Option(help="Leave logs and data in this folder.")] = None,
) -> None:
    """Settle payments in one ledger process, and take stock at a tenth and at the end."""
    followers = FOLLOWERS if all_followers else ("views",)
    a_round, stages = payments // ROUNDS, []
    with servers(keep=keep) as running, fresh_rig(running, shards=4) as rig:
        with closing(Lifecycle(rig, 1, followers)) as run:
            for done in range(a_round, a_round * ROUNDS + 1, a_round):
                timing = run.pay(a_round)
                held_mb = memory_mb(rig.pids()[LEDGER])
                cpu = ", ".join(f"{who} {timing.cpu_us_each(who):.0f}" for who in timing.cpu_s)
                say(f"  {done:,}: {timing.rate:,.0f} a second, ledger {held_mb:.0f} MB; µs: {cpu}")
                if done // a_round in (ROUNDS // 10, ROUNDS):
                    stages.append(_take_stock(rig, done, timing))
            rig.supervisor.release("gateway")  # A ledger that starts waits for its word.
            await_gateway(rig)
            with step("Upgrading the ledger"):
                upgraded = upgrade(rig, run.fleet, _next_version(rig.folder / "next"), ["ledger"])
                run.await_settled()
            with step("Checking the journal"):
                raw_bytes = run.verify().journal_bytes
        with step("Reading the oldest payment"):
            _revisit_the_oldest(rig, run.fleet)
        disk_bytes = _journal_bytes_on_disk(rig)

    small, large = stages
    at_the_end = [
        ["Journal bytes a payment, raw", f"{raw_bytes / run.fleet.allowed:,.0f}"],
        ["Journal bytes a payment, on disk", f"{disk_bytes / run.fleet.allowed:,.0f}"],
        ["Seconds to build a new version's stores beside it", f"{upgraded.build_s:,.1f}"],
        ["The longest gap in a shard's decisions, in seconds", f"{upgraded.gap_s:,.1f}"],
    ]
    print(
        f"{machine()}Running beside the ledger and the settler: {', '.join(followers)}.\n",
        _comparison(small, large),
        table([f"At {large.payments:,}", "Measured"], at_the_end),
        cpu_table({f"up to {stage.payments:,}": stage.last_round for stage in stages}),
        "The oldest payment was read with Redis empty, and its retry was recognised.",
        sep="\n",
    )


if __name__ == "__main__":
    typer.run(main)
