"""`paylatch reconcile`."""

from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Final

import typer

from paylatch._http import Json
from paylatch._statements import reconciling
from paylatch._statements.reconciling import DISCREPANCIES, FINDINGS, GRACE_DAYS, Item, Report
from paylatch.cli import output, statement
from paylatch.cli.session import Session, connected

_EXIT_DISCREPANCIES: Final = 3  # 1 is a failure, and 2 a mistake in the arguments.
_DAY: Final = ["%Y-%m-%d"]
_TITLES: Final = {
    "matched": "Matched",
    "returned": "Returned",
    "missing_at_bank": "Missing at the bank",
    "unknown_to_us": "Unknown to us",
    "paid_twice": "Paid twice",
    "amount_differs": "Amount differs",
    "not_ours": "Not ours",
}


@connected
def reconcile(
    session: Session,
    file: statement.File,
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
    encoding: statement.Encoding = None,
    date_order: statement.DateOrder = None,
    decimal: statement.DecimalMark = None,
    currency: statement.Currency = None,
    positive: statement.Positive = None,
    column: statement.Columns = None,
) -> None:
    """Hold a bank's statement against the journal. Exits 3 if there are discrepancies."""
    report = reconciling.reconcile(
        session.api,
        file,
        funding=funding,
        preview=preview,
        reading=statement.reading_of(encoding, date_order, decimal, currency, positive, column),
        first_day=first_day.date() if first_day else None,
        last_day=last_day.date() if last_day else None,
        grace_days=grace_days,
    )
    session.show(_document(report, preview), lambda _: _print(report, preview))
    if report.discrepancies:
        raise typer.Exit(_EXIT_DISCREPANCIES)


def _document(report: Report, preview: bool) -> Json:
    checked = [
        {"currency": currency, "first_day": str(first_day), "last_day": str(last_day)}
        for currency, first_day, last_day in report.checked_for_missing
    ]
    return {"preview": preview, **asdict(report), "checked_for_missing": checked}


def _print(report: Report, preview: bool) -> None:
    counts = {_TITLES[finding]: count for finding, count in report.counts.items()}
    output.print_fields({**counts, "Not booked yet": report.unbooked or None})
    for finding in FINDINGS[1:]:
        if items := [item for item in report.items if item.finding == finding]:
            output.heading(_TITLES[finding])
            headers = ("Line", "Day", "Amount", "Fee", "Payment", "Expected", "Text")
            output.print_rows(headers, map(_row, items), indent=2)
            if unlisted := report.counts[finding] - len(items):
                output.paragraph(f"And {unlisted} more.", indent=2)
    output.say("")
    for currency, first_day, last_day in report.checked_for_missing:
        which = f"{currency} payments" if currency else "payments"
        output.say(f"Looked for missing {which} sent from {first_day} to {last_day}.")
    if not report.checked_for_missing:
        output.say(
            "Did not look for missing payments: that needs a statement whose period "
            "(--from, --to) is longer than --grace-days."
        )
    if repeats := sum(item.imported_before for item in report.items):
        output.say(f"Of these findings, {repeats} had been imported before.")
    for warning in report.warnings:
        output.remark(warning, "yellow")
    if preview:
        output.say("This was a preview. Nothing was changed.")
    elif any(item.finding in DISCREPANCIES for item in report.items):
        output.say("See `paylatch case list` for what needs a person.")


def _row(item: Item) -> tuple[object, ...]:
    sign = "-" if item.direction == "debit" else ""
    amount = f"{sign}{item.amount} {item.currency}" if item.amount else None
    fee = item.fee if Decimal(item.fee or 0) else None
    return item.line, item.day, amount, fee, item.intent_id, item.expected, item.text or None
