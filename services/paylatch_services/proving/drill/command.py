"""`paylatch drill`."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, TypeVar

import typer

from paylatch.cli import output
from paylatch_common.errors import PaylatchError
from paylatch_services.commands.dev import until_stopped
from paylatch_services.commands.dev_stack import require_chain_extra
from paylatch_services.proving.drill.cluster.run import run_cluster_drill
from paylatch_services.proving.drill.report import print_report
from paylatch_services.proving.drill.run import GROUPS, choose_faults, run_drill

_R = TypeVar("_R")


def drill(
    count: Annotated[
        int | None, typer.Argument(metavar="[N]", help="With --purchases, how many. 1000 if unset.")
    ] = None,
    *,
    payments: Annotated[
        int | None, typer.Option(min=1, help="Make at least this many.", show_default="5000")
    ] = None,
    purchases: Annotated[
        bool, typer.Option("--purchases", help="Buy over HTTP 402, on a local chain.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Decides the payments and the order of faults.")] = 1,
    fault: Annotated[
        list[str] | None,
        typer.Option(help="Only this fault, group or pattern, such as 'kill:ledger*'. Repeats."),
    ] = None,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Three brokers, and two of each role that pays.")
    ] = False,
    list_faults: Annotated[bool, typer.Option("--list", help="Name the faults.")] = False,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep logs and data in this new folder.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Break a throwaway stack under load, and judge it by the banks' or the chain's records."""
    if purchases:
        if cluster or fault or list_faults or payments:
            raise PaylatchError("--purchases takes only --seed, --keep and --json.")
        _drill_purchases(1000 if count is None else count, seed, keep, as_json)
        return
    if count is not None:
        raise PaylatchError(f"Say what to make: --payments {count}, or --purchases {count}.")
    payments = payments or 5000
    if cluster and (fault or list_faults):
        raise PaylatchError("--cluster has a fixed course, so it takes no --fault or --list.")
    if list_faults:
        output.print_rows(["Group", "Fault"], ((g, f) for g, each in GROUPS.items() for f in each))
        return
    if cluster:
        report = _run(keep, lambda folder: run_cluster_drill(folder, payments, seed))
    else:
        faults = choose_faults(fault or GROUPS)
        report = _run(keep, lambda folder: run_drill(folder, payments, seed, faults))
    if as_json:
        output.print_json(report.as_json())
    else:
        print_report(report)
    if any(report.failures()):
        raise typer.Exit(1)


def _drill_purchases(count: int, seed: int, keep: Path | None, as_json: bool) -> None:
    require_chain_extra("--purchases")
    # Imported here because they need that extra.
    from paylatch_services.proving.drill.buying.plan import Plan
    from paylatch_services.proving.drill.buying.report import print_buying_report
    from paylatch_services.proving.drill.buying.run import run_buying_drill

    plan = Plan(count, seed)
    report = _run(keep, lambda folder: run_buying_drill(folder, plan))
    if as_json:
        output.print_json(report.as_json())
    else:
        print_buying_report(report)
    if any(report.failures()):
        raise typer.Exit(1)


def _run(keep: Path | None, run_in: Callable[[Path], _R]) -> _R:
    with until_stopped(), ExitStack() as cleanup:
        if keep is None:
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="paylatch-drill-")))
        else:
            folder = _new_folder(keep)
        return run_in(folder)
    raise PaylatchError("The drill was stopped before its end.")


def _new_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True)
    except OSError as error:
        raise PaylatchError(f"--keep needs a new folder. {path}: {error.strerror}.") from None
    return path.resolve()
