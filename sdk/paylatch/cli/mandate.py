"""`paylatch mandate`."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Final

import typer

from paylatch._managed import MandateState
from paylatch.cli import output, times
from paylatch.cli.arguments import finite, given
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session, cells
from paylatch_common.http import Json

app = Commands()

MandateId = Annotated[str, typer.Argument(help="The mandate's ID.")]
DueAt = Annotated[
    str, typer.Argument(help="When the run falls due, such as 2027-02-01T09:00, in its own zone.")
]

_OPERATORS: Final = ("eq", "lte", "gte")


def _trigger_flag(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Trigger")


def _describe_schedule(schedule: Json) -> str:
    if "cron" in schedule:
        return str(schedule["cron"])
    day = schedule["monthly"]
    if isinstance(day, str):
        return f"monthly on the {day} at {schedule['time']}"
    return f"monthly on day {day}{', or the last day,' if day > 28 else ''} at {schedule['time']}"


def _describe_trigger(mandate: Json) -> str:
    if schedule := mandate.get("schedule"):
        return f"{_describe_schedule(schedule)} in {schedule['timezone']}"
    if condition := mandate.get("when"):
        return "when {signal} {op} {value}".format_map(condition)
    return f"once, at {mandate['at']}"


def _money(mandate: Json, field: str) -> str | None:
    return f"{mandate[field]} {mandate['currency']}" if mandate.get(field) else None


_COLUMNS: Columns = {
    "Mandate": "id",
    "Agent": "agent",
    "Status": lambda mandate: output.state(mandate["status"]),
    "Trigger": _describe_trigger,
    "Next run": "next_run_at",
    "Spent or reserved": lambda mandate: _money(mandate, "spent"),
}


def _print_mandate(mandate: Json) -> None:
    expected = _money(mandate, "expected_amount")
    details = {
        "Purpose": mandate["purpose"],
        "Payees": mandate["payees"],
        "Per run": _money(mandate, "per_run"),
        "Total": _money(mandate, "total") or "no cap",
        "Expected": expected and f"{expected}, give or take {mandate['tolerance_percent']:g}%",
        "Funding": mandate["funding"],
        "Valid from": mandate["valid_from"],
        "Valid until": mandate["valid_until"],
        "A run stays open": f"{mandate['run_ttl_s']} s",
        "Confirm each run": mandate["confirm"],
        "Last run": mandate["last_run_at"],
        "Version": mandate["version"],
    }
    output.print_fields(cells(_COLUMNS, mandate) | details)
    if mandate["schedule"] and mandate["status"] == "active":
        _print_next_runs(mandate)
    if skipped := mandate.get("skipped_runs"):
        _print_runs("Skipped runs", skipped)
    _print_warnings(mandate)


def _print_runs(heading: str, due_times: list[str]) -> None:
    output.heading(heading)
    for due in map(datetime.fromisoformat, due_times):
        output.paragraph(f"{due:%a %Y-%m-%d %H:%M:%S %z}", indent=2)


def _print_next_runs(mandate: Json) -> None:
    _print_runs(f"Next runs, in {mandate['schedule']['timezone']}", mandate["next_runs"])
    if not mandate["next_runs"]:
        output.paragraph("None before the mandate ends.", "yellow", indent=2)


def _print_warnings(mandate: Json) -> None:
    for warning in mandate["warnings"]:
        output.remark(f"Mandate {mandate['id']}: {warning['detail']}", "yellow")
        if instead := warning["instead"]:
            options = (f"--{name} {shlex.quote(str(value))}" for name, value in instead.items())
            output.remark(f"You probably mean: {' '.join(options)}", "yellow")


@dataclass(frozen=True)
class Terms:
    agent: Annotated[str, typer.Option(metavar="ID", help="Who acts on it.")]
    purpose: Annotated[str, typer.Option(help="The user's own words.")]
    payee: Annotated[list[str], typer.Option(metavar="ID", help="Who may be paid. It repeats.")]
    currency: Annotated[str, typer.Option(metavar="CODE", help="Such as EUR.")]
    per_run: Annotated[str, typer.Option(metavar="AMOUNT", help="The cap on one run.")]
    valid_until: Annotated[str, typer.Option(metavar="TIME", help="Its end, in RFC 3339.")]
    valid_from: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")] = None
    total: Annotated[str | None, typer.Option(metavar="AMOUNT", help="The cap on all.")] = None
    expected_amount: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="Another price goes to a person.")
    ] = None
    tolerance_percent: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", callback=finite, help="How far off a price may be."),
    ] = None
    funding: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="It repeats, in order of priority.")
    ] = None
    run_ttl_s: Annotated[
        int | None, typer.Option(metavar="SECONDS", help="How long a run stays open.")
    ] = None
    confirm: Annotated[bool, typer.Option("--confirm", help="You confirm each run.")] = False

    def as_json(self) -> Json:
        fields = vars(self) | {"payee": None, "payees": self.payee, "funding": self.funding or None}
        return given(**fields)


@dataclass(frozen=True)
class Trigger:
    cron: Annotated[str | None, _trigger_flag("FIELDS", "Such as '0 10 * * *'.")] = None
    monthly: Annotated[
        str | None,
        _trigger_flag("DAY", "1 to 31 (or a shorter month's last), 'last day' or 'first monday'."),
    ] = None
    time: Annotated[str | None, _trigger_flag("HH:MM", "The time of day of --monthly.")] = None
    timezone: Annotated[
        str | None, _trigger_flag("ZONE", "That of --cron or --monthly. Default: the account's.")
    ] = None
    at: Annotated[str | None, _trigger_flag("TIME", "A single instant.")] = None
    when: Annotated[str | None, _trigger_flag("CONDITION", "Such as 'price lte 90'.")] = None

    def as_json(self, account_timezone: Callable[[], str | None]) -> Json:
        if (self.cron, self.monthly, self.at, self.when).count(None) != 3:
            raise typer.BadParameter("give exactly one of --cron, --monthly, --at and --when")
        if (self.monthly is None) != (self.time is None):
            raise typer.BadParameter("--monthly and --time go together")
        if self.cron is not None or self.monthly is not None:
            zone = account_timezone() if self.timezone is None else self.timezone
            fields = given(cron=self.cron, monthly=self.monthly, time=self.time, timezone=zone)
            return {"schedule": fields}
        if self.timezone is not None:
            raise typer.BadParameter("--timezone goes only with --cron or --monthly")
        if self.when is None:
            return {"at": self.at}
        parts = self.when.split(maxsplit=2)
        if len(parts) != 3 or parts[1] not in _OPERATORS:
            hint = "write a signal, eq, lte or gte, and a value: 'price lte 90'"
            raise typer.BadParameter(hint, param_hint="--when")
        return {"when": dict(zip(("signal", "op", "value"), parts, strict=True))}


@app.command("set")
def set_mandate(session: Session, mandate: MandateId, terms: Terms, trigger: Trigger) -> None:
    """Register a mandate, or replace all its terms. What it has spent carries over."""
    fields = trigger.as_json(session.account_timezone) | terms.as_json()
    session.show(session.client.set_mandate(mandate, **fields), _print_mandate)


@app.command("list")
def list_mandates(session: Session) -> None:
    """List the mandates, also those that have ended."""
    mandates = list(session.client.mandates())
    session.show_list(mandates, "mandates", _COLUMNS)
    if not session.as_json:
        for mandate in mandates:
            _print_warnings(mandate.document)


@app.command()
def show(session: Session, mandate: MandateId) -> None:
    """Show a mandate, what it has spent and when it next fires."""
    session.show(session.client.get_mandate(mandate), _print_mandate)


def _show_status(session: Session, mandate: MandateState) -> None:
    session.show_done(mandate, f"Mandate {mandate.id} is {mandate.status}.")


@app.command()
def suspend(session: Session, mandate: MandateId) -> None:
    """Cancel its open runs and their unsent payments, and fire nothing until it is resumed."""
    _show_status(session, session.client.suspend_mandate(mandate))


@app.command()
def resume(session: Session, mandate: MandateId) -> None:
    """Let it fire again. Nothing is made up for."""
    _show_status(session, session.client.resume_mandate(mandate))


def _due_at(session: Session, mandate: str, text: str) -> datetime:
    def zone() -> str | None:
        schedule = session.client.get_mandate(mandate).schedule
        return str(schedule["timezone"]) if schedule else session.account_timezone()

    return times.read_time(text, None, "DUE_AT", zone)


@app.command()
def skip(session: Session, mandate: MandateId, due_at: DueAt) -> None:
    """Skip one coming run. The others come as usual."""
    due = _due_at(session, mandate, due_at)
    skipped = session.client.skip_coming_run(mandate, due)
    session.show_done(skipped, f"The run of {times.in_words(due)} is skipped.")


@app.command()
def unskip(session: Session, mandate: MandateId, due_at: DueAt) -> None:
    """Let a skipped run open after all, if its time has not passed."""
    due = _due_at(session, mandate, due_at)
    restored = session.client.unskip_coming_run(mandate, due)
    session.show_done(restored, f"The run of {times.in_words(due)} is not skipped.")


@app.command()
def revoke(session: Session, mandate: MandateId) -> None:
    """End it for good. Nothing more is sent under it."""
    _show_status(session, session.client.revoke_mandate(mandate))
