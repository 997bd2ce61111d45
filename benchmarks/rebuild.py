"""How long this version and an earlier one take to rebuild on one journal, and an upgrade's gap."""

import subprocess
from contextlib import closing
from pathlib import Path
from typing import Annotated, Final

import typer

from benchmarks.throughput.lifecycle import Lifecycle
from benchmarks.throughput.report import machine, table
from benchmarks.throughput.restarts import Start, rebuild_archive, restart_ledger, upgrade
from benchmarks.throughput.rig import ROOT, Rig, fresh_rig, servers
from paylatch_infra.progress import step

LAST_RELEASE: Final = "b1ed6f6"

_LEAST_SPEED_UP: Final = 3
_A_ROUND: Final = 25_000


def _unpack(revision: str, folder: Path) -> Path:
    folder.mkdir()
    git = "git", "-C", str(ROOT), "archive", "--end-of-options", revision
    packed = subprocess.run(git, stdout=subprocess.PIPE)
    if packed.returncode:
        raise typer.BadParameter(f"git cannot unpack {revision}")
    subprocess.run(["tar", "-x", "-C", folder], input=packed.stdout, check=True)
    return folder


def _rebuild(rig: Rig, tree: Path, version: str) -> tuple[Start, Start]:
    rig.use(tree)
    with step(f"Rebuilding the ledger with {version}"):
        ledger = restart_ledger(rig, from_nothing=True)
    with step(f"Rebuilding the archive with {version}"):
        return ledger, rebuild_archive(rig)


def _row(name: str, earlier: Start, ours: Start) -> list[str]:
    speed_up = earlier.seconds / ours.seconds
    figures = (f"{each.seconds:.1f} s, {each.peak_mb:.0f} MB" for each in (earlier, ours))
    verdict = "met" if speed_up >= _LEAST_SPEED_UP else "missed"
    return [name, *figures, f"{speed_up:.2f}", f"at least {_LEAST_SPEED_UP}", verdict]


def main(
    against: Annotated[str, typer.Option(help="A revision that git knows.")] = LAST_RELEASE,
    payments: Annotated[int, typer.Option(min=100)] = 100_000,
    keep: Annotated[Path | None, typer.Option(help="Leave logs and data in this folder.")] = None,
) -> None:
    """Settle payments with an earlier version, rebuild with both, and then upgrade."""
    with servers(keep=keep) as running, fresh_rig(running, shards=4) as rig:
        old_tree = _unpack(against, rig.folder / "earlier")
        rig.use(old_tree)
        with closing(Lifecycle(rig, 1, followers=())) as run:
            with step(f"Settling {payments:,} payments with {against}"):
                for done in range(0, payments, _A_ROUND):
                    run.pay(min(_A_ROUND, payments - done))
            rig.supervisor.hold("settler")
            # The earlier version goes last, so that it is running when the upgrade begins.
            ours = _rebuild(rig, ROOT, "this version")
            rig.supervisor.hold("gateway")
            earlier = _rebuild(rig, old_tree, against)
            with step("Upgrading"):
                upgraded = upgrade(rig, run.fleet, ROOT, ("gateway", "ledger"))
            with step("Settling what came meanwhile, and checking the journal"):
                run.start_settler()
                run.await_settled()
                run.verify()

    rebuilds = map(_row, ("The ledger's stores", "A gateway's archive"), earlier, ours)
    headings = [f"Rebuilding {payments:,} payments", against, "This version", "Times as fast"]
    print(
        machine(),
        table([*headings, "Target", "Result"], rebuilds),
        table(
            [f"An upgrade from {against}", "Seconds"],
            [
                ["Building the caches beside it", f"{upgraded.build_s:.1f}"],
                ["From stopping the gateway until it is ready", f"{upgraded.gateway_down_s:.1f}"],
                ["The longest gap in a shard's decisions", f"{upgraded.gap_s:.1f}"],
            ],
        ),
        sep="\n",
    )


if __name__ == "__main__":
    typer.run(main)
