"""`python -m benchmarks.throughput`: tables in Markdown, then the ratios as one line of JSON."""

import json
import os
from pathlib import Path
from typing import Annotated, Final

import typer

from benchmarks.throughput import authorize, floor, lifecycle, peer, web
from benchmarks.throughput.peer_styles import STYLES
from benchmarks.throughput.report import Results
from benchmarks.throughput.rig import fresh_rig, servers
from benchmarks.throughput.workload import HOT, SPREAD
from paylatch_infra.progress import step

_ON_KAFKA: Final = (*peer.LOADS, "floor", "http")
_CORES: Final = len(os.sched_getaffinity(0))
_PARTS: Final = (*_ON_KAFKA, "postgres", "plpgsql")


def main(
    only: Annotated[
        str, typer.Option(help=f"Any of {', '.join(_PARTS)}. The last is one style of postgres.")
    ] = ",".join((*_ON_KAFKA, "postgres")),
    seconds: Annotated[float, typer.Option(min=0.1, help="Roughly, each timed window.")] = 10,
    quick: Annotated[bool, typer.Option("--quick", help="The same as --seconds 1.")] = False,
    ledgers: Annotated[
        int | None, typer.Option(min=1, help="Default: one a core for authorize, else half that.")
    ] = None,
    shards: Annotated[int, typer.Option(min=1, help="Default: one a core.")] = _CORES,
    most_open: Annotated[int, typer.Option(min=1, help="In lifecycle.")] = lifecycle.MOST_OPEN,
    connections: Annotated[int, typer.Option(min=1, help="In http.")] = web.CONNECTIONS,
    borrow: Annotated[
        bool, typer.Option("--borrow", help="Use PAYLATCH_KAFKA and PAYLATCH_REDIS.")
    ] = False,
    keep: Annotated[Path | None, typer.Option(help="Leave logs and data in this folder.")] = None,
) -> None:
    """Measure Paylatch beside PostgreSQL, and check every run for correctness."""
    parts, seconds, results = only.split(","), 1 if quick else seconds, Results()
    if unknown := [part for part in parts if part not in _PARTS]:
        raise typer.BadParameter(f"{unknown[0]!r} is none of {', '.join(_PARTS)}")
    alone, beside_others = (min(shards, ledgers or max(1, n)) for n in (_CORES, _CORES // 2))

    if on_kafka := [part for part in _ON_KAFKA if part in parts]:
        with servers(borrowed=borrow, keep=keep) as running:
            for part in on_kafka:
                with step(part), fresh_rig(running, 1 if part == "floor" else shards) as rig:
                    if part == "authorize":
                        results.ours[part] = authorize.measure(rig, SPREAD, alone, seconds)
                    elif part == "hot":  # One account lives on one shard.
                        results.ours[part] = authorize.measure(rig, HOT, 1, seconds)
                    elif part == "lifecycle":
                        timing = lifecycle.measure(rig, beside_others, seconds, most_open)
                        results.ours[part] = timing
                    elif part == "floor":
                        results.floor = floor.measure(rig, seconds)
                    else:
                        results.web = web.measure(rig, beside_others, seconds, connections)
    if "postgres" in parts or "plpgsql" in parts:
        with step("postgres"):
            styles = [*STYLES] if "postgres" in parts else ["call"]
            results.peer = peer.measure(styles, [*results.ours] or peer.LOADS, seconds / 3)

    print(*results.markdown(), sep="\n")
    print(json.dumps({name: ratio and round(ratio, 3) for name, ratio in results.ratios().items()}))


if __name__ == "__main__":
    typer.run(main)
