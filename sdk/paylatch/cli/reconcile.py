"""`paylatch reconcile`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Final

import typer

from paylatch.cli import output, reconcile_view
from paylatch.cli.layout import kept_layout
from paylatch.cli.reading_options import ReadingOptions
from paylatch.cli.reconcile_wallet import reconcile_wallet
from paylatch.cli.session import Session
from paylatch_common.bank_statements import reconciling
from paylatch_common.bank_statements.files import is_csv
from paylatch_common.bank_statements.layout_files import parse_layout
from paylatch_common.bank_statements.model import Reading
from paylatch_common.bank_statements.reconciling import GRACE_DAYS

_EXIT_DISCREPANCIES: Final = 3  # 1 is a failure, and 2 a mistake in the arguments.
_DAY: Final = ["%Y-%m-%d"]


def reconcile(
    session: Session,
    file: Annotated[Path | None, typer.Argument(help="camt.053, camt.054 or CSV.")] = None,
    wallet: Annotated[
        str | None,
        typer.Option(metavar="FUNDING", help="Read this wallet's chain, in place of a file."),
    ] = None,
    funding: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose statement it is, if that is unclear.")
    ] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Report, and change nothing.")] = False,
    first_day: Annotated[
        datetime | None,
        typer.Option("--from", formats=_DAY, metavar="DAY", help="The period's first day."),
    ] = None,
    last_day: Annotated[
        datetime | None,
        typer.Option("--to", formats=_DAY, metavar="DAY", help="The period's last day."),
    ] = None,
    grace_days: Annotated[
        int, typer.Option(min=0, help="How long the bank may take to book a payment.")
    ] = GRACE_DAYS,
    *,
    options: ReadingOptions,
) -> None:
    """Hold a bank's statement or a wallet against the journal. Exits 3 on discrepancies."""
    if wallet is not None:
        if file or funding or preview or first_day or last_day or options != ReadingOptions():
            raise typer.BadParameter("it takes no file, and no other option", param_hint="--wallet")
        raise typer.Exit(0 if reconcile_wallet(session, wallet) else _EXIT_DISCREPANCIES)
    if file is None:
        raise typer.BadParameter("give a bank's statement, or --wallet", param_hint="FILE")
    report = reconciling.reconcile(
        session.api,
        file,
        funding=funding,
        preview=preview,
        reading=_reading(session, file, funding, options),
        first_day=first_day.date() if first_day else None,
        last_day=last_day.date() if last_day else None,
        grace_days=grace_days,
    )
    session.show(
        reconcile_view.document(report, preview),
        lambda _: reconcile_view.print_report(report, preview),
    )
    if report.discrepancies:
        raise typer.Exit(_EXIT_DISCREPANCIES)


def _reading(session: Session, file: Path, funding: str | None, options: ReadingOptions) -> Reading:
    if options.layout is not None or not is_csv(file):
        return options.reading()
    kept = kept_layout(session.api, funding)
    if kept["layout"] is None:
        return options.reading()
    output.remark(f"Reading the file by the layout that is kept for {kept['funding']}.")
    return options.reading(parse_layout(kept["layout"], f"The layout of {kept['funding']}"))
