"""`paylatch statement`, and the options that settle how a statement's file is read."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final

import typer

from paylatch._errors import PaylatchError
from paylatch._statements.cells import currency_named
from paylatch._statements.headings import HEADINGS
from paylatch._statements.model import Direction, Reading
from paylatch._statements.summary import Summary, format_exact, summarize
from paylatch.cli import output
from paylatch.cli.session import AsJson

app = typer.Typer()

_PANEL: Final = "Reading the file"


class _Order(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class _Mark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class _Side(StrEnum):
    DEBIT = "debit"
    CREDIT = "credit"


File = Annotated[Path, typer.Argument(help="camt.053, camt.054 or CSV.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as gbk or cp1252.", rich_help_panel=_PANEL)
]
DateOrder = Annotated[
    _Order | None, typer.Option(help="How to read 01/02/2026.", rich_help_panel=_PANEL)
]
DecimalMark = Annotated[
    _Mark | None, typer.Option(help="The mark before the cents.", rich_help_panel=_PANEL)
]
Currency = Annotated[
    str | None, typer.Option(metavar="CODE", help="For rows without one.", rich_help_panel=_PANEL)
]
Positive = Annotated[
    _Side | None, typer.Option(help="What an amount without a minus is.", rich_help_panel=_PANEL)
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=HEADING", help=f"Roles: {', '.join(HEADINGS)}.", rich_help_panel=_PANEL
    ),
]


def reading_of(
    encoding: Encoding,
    date_order: DateOrder,
    decimal: DecimalMark,
    currency: Currency,
    positive: Positive,
    column: Columns,
) -> Reading:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise PaylatchError(f"{encoding!r} is not an encoding such as gbk or cp1252.") from None
    code = currency_named(currency or "")
    if currency and code is None:
        raise PaylatchError(f"{currency!r} is not a currency code such as EUR.")
    columns = {}
    for role, equals, heading in (each.partition("=") for each in column or ()):
        if role not in HEADINGS or not equals:
            raise PaylatchError(f"--column takes ROLE=HEADING. Roles: {', '.join(HEADINGS)}.")
        columns[role] = heading.strip()
    side: Direction = "debit" if positive is _Side.DEBIT else "credit"
    return Reading(encoding, date_order, decimal, code, side if positive else None, columns)


@app.command()
def show(
    file: File,
    encoding: Encoding = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    currency: Currency = None,
    positive: Positive = None,
    column: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Count and add up a statement's entries, booked or not, offline."""
    summaries = summarize(
        file, reading_of(encoding, date_order, decimal, currency, positive, column)
    )
    if as_json:
        statements = [
            {"id": each.statement.id, "entries": each.entries, "totals": _totals(each)}
            for each in summaries
        ]
        output.print_json({"statements": statements})
    for summary in summaries:
        if not as_json:
            _print(summary)
        for warning in summary.warnings():
            output.remark(warning, "yellow")


def _totals(summary: Summary) -> dict[str, dict[str, str]]:
    return {
        currency: {f"{side}s": format_exact(total, currency) for side, total in totals.items()}
        for currency, totals in sorted(summary.totals.items())
    }


def _print(summary: Summary) -> None:
    statement = summary.statement
    output.say(f"Statement {statement.id}", "bold")
    output.print_fields(
        {
            "Format": statement.kind,
            "Account": statement.account,
            "Period": " to ".join(map(str, statement.period or ())) or None,
            "Entries": summary.entries,
            "Not booked": summary.unbooked or None,
            **{
                currency: f"{totals['credits']} in, {totals['debits']} out"
                for currency, totals in _totals(summary).items()
            },
        },
        indent=2,
    )
