"""`python -m benchmarks.throughput`: tables in Markdown, then the ratios as one line of JSON."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Annotated, Final

import typer

from benchmarks.throughput import authorize, floor, lifecycle, web
from benchmarks.throughput.lifecycle import Lifecycle
from benchmarks.throughput.meter import Timing, await_quiet
from benchmarks.throughput.peer import LOADS, Peer, running_peer
from benchmarks.throughput.peer_styles import STYLES
from benchmarks.throughput.report import Pair, Results
from benchmarks.throughput.rig import Rig, fresh_rig, servers
from benchmarks.throughput.whole import Whole
from benchmarks.throughput.workload import HOT, SPREAD
from paylatch_infra.progress import say, step

_PEERS_LOAD: Final = {**{load: load for load in LOADS}, "whole": "lifecycle"}
_ON_KAFKA: Final = (*_PEERS_LOAD, "floor", "http")
_CORES: Final = len(os.sched_getaffinity(0))
_PARTS: Final = (*_ON_KAFKA, "postgres", "plpgsql")


def _alternate(run: Callable[[], Timing], peer: Peer | None, load: str, seconds: float) -> Pair:
    await_quiet()
    ours = run()
    say(f"  Paylatch: {ours.rate:,.0f} a second")
    if peer is None:
        return Pair(ours, None)
    await_quiet()
    theirs = peer.run("call", load, seconds)
    say(f"  PL/pgSQL: {theirs.rate:,.0f} a second")
    return Pair(ours, theirs)


def main(
    only: Annotated[
        str, typer.Option(help=f"Any of {', '.join(_PARTS)}. The last is one style of postgres.")
    ] = ",".join((*_ON_KAFKA, "postgres")),
    seconds: Annotated[float, typer.Option(min=0.1, help="Roughly, each timed window.")] = 6,
    runs: Annotated[int, typer.Option(min=1, help="Of each part, and of its peer.")] = 3,
    quick: Annotated[bool, typer.Option("--quick", help="One run of one second.")] = False,
    ledgers: Annotated[
        int | None,
        typer.Option(min=1, help="Default: one a core."),
    ] = None,
    shards: Annotated[int, typer.Option(min=1, help="Default: one a core.")] = _CORES,
    most_open: Annotated[int, typer.Option(min=1, help="In lifecycle.")] = lifecycle.MOST_OPEN,
    connections: Annotated[int, typer.Option(min=1, help="In http and whole.")] = web.CONNECTIONS,
    borrow: Annotated[
        bool, typer.Option("--borrow", help="Use PAYLATCH_KAFKA and PAYLATCH_REDIS.")
    ] = False,
    keep: Annotated[Path | None, typer.Option(help="Leave logs and data in this folder.")] = None,
) -> None:
    """Measure Paylatch beside PostgreSQL, and check every run for correctness."""
    parts, results = only.split(","), Results()
    seconds, runs = (1, 1) if quick else (seconds, runs)
    if unknown := [part for part in parts if part not in _PARTS]:
        raise typer.BadParameter(f"{unknown[0]!r} is none of {', '.join(_PARTS)}")
    processes = min(shards, ledgers or _CORES)

    def runs_of(part: str, rig: Rig) -> AbstractContextManager[Callable[[], Timing]]:
        if part == "authorize":
            return authorize.runs(rig, SPREAD, processes, seconds)
        if part == "hot":  # One account lives on one shard.
            return authorize.runs(rig, HOT, 1, seconds)
        if part == "lifecycle":
            return lifecycle.runs(Lifecycle(rig, processes, most_open=most_open), seconds)
        return lifecycle.runs(Whole(rig, processes, connections), seconds)

    def measure(part: str, rig: Rig, peer: Peer | None) -> None:
        if part == "floor":
            results.floor = floor.measure(rig, seconds)
        elif part == "http":
            with web.runs(rig, processes, seconds, connections) as run_web:
                results.web = [run_web() for _ in range(runs)]
            results.pairs[part] = [Pair(each.payments, each.empty) for each in results.web]
        else:
            with runs_of(part, rig) as run:
                load = _PEERS_LOAD[part]
                results.pairs[part] = [_alternate(run, peer, load, seconds) for _ in range(runs)]

    with ExitStack() as stack:
        peer = None
        if "postgres" in parts or "plpgsql" in parts:
            loads = [load for load in LOADS if load in map(_PEERS_LOAD.get, parts)] or LOADS
            with step("postgres"):
                peer = stack.enter_context(running_peer())
                for style in STYLES if "postgres" in parts else ["call"]:
                    for load in loads:
                        results.sweeps[style, load] = peer.sweep(style, load, seconds / 3)
        if on_kafka := [part for part in _ON_KAFKA if part in parts]:
            running = stack.enter_context(servers(borrowed=borrow, keep=keep))
            for part in on_kafka:
                with step(part), fresh_rig(running, 1 if part == "floor" else shards) as rig:
                    measure(part, rig, peer)

    print(*results.markdown(), sep="\n")
    print(json.dumps({name: ratio and round(ratio, 3) for name, ratio in results.ratios().items()}))


if __name__ == "__main__":
    typer.run(main)
