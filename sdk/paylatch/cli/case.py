"""`paylatch case`."""

from operator import itemgetter

import typer

from paylatch._http import route
from paylatch.cli import output
from paylatch.cli.session import Columns, Session, connected

app = typer.Typer()


@app.command("list")
@connected
def list_cases(session: Session) -> None:
    """List open cases, the earliest due first."""
    columns: Columns = {
        "Case": itemgetter("id"),
        "Payment": itemgetter("intent_id"),
        "Status": lambda case: output.state(case["status"]),
        "Cause": itemgetter("cause"),
        "Owner": itemgetter("owner"),
        "Due": itemgetter("due_at"),
        "Overdue": itemgetter("overdue"),
    }
    session.show_list(session.api.items(route("cases")), "open cases", columns)
