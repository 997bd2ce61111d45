"""`paylatch run` and `signal`."""

from typing import Annotated

import typer

from paylatch.cli import output
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session
from paylatch_common.http import route

app = Commands()

RunId = Annotated[str, typer.Argument(help="The run's ID, from `paylatch run list`.")]

_COLUMNS: Columns = {
    "Run": "id",
    "Mandate": "mandate",
    "Status": lambda run: output.state(run["status"]),
    "Due": "due_at",
    "Expires": "expires_at",
    "Payment": "intent_id",
}


@app.command("list")
def list_runs(
    session: Session,
    mandate: Annotated[
        str | None, typer.Option(metavar="ID", help="Every run that this one has had.")
    ] = None,
) -> None:
    """List the open runs."""
    session.show_list(session.client.runs(mandate=mandate), "runs", _COLUMNS)


@app.command()
def confirm(session: Session, run: RunId) -> None:
    """Let the agent use a run that waits for you."""
    confirmed = session.client.confirm_run(run)
    session.show_done(confirmed, f"Run {run} is {confirmed.status}.")


@app.command()
def skip(session: Session, run: RunId) -> None:
    """Skip a run and cancel its payment, unless that has been sent."""
    skipped = session.client.skip_run(run)
    session.show_done(skipped, f"Run {run} is {skipped.status}.")


def signal(
    session: Session,
    name: Annotated[str, typer.Argument(help="As a mandate's condition names it.")],
    value: Annotated[str, typer.Argument(help="It stays in the journal: no personal data.")],
    report_id: Annotated[
        str, typer.Option("--id", help="Your name for this report. A retry does nothing.")
    ],
) -> None:
    """Report a value. A condition fires when it becomes true."""
    answer = session.api.post(route("signals"), {"id": report_id, "name": name, "value": value})
    was_known = f"There is already a report {report_id}, so nothing changed."
    session.show_done(answer, f"Reported {name}." if answer["new"] else was_known)
