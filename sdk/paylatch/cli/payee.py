"""`paylatch payee`."""

from operator import itemgetter
from typing import Annotated

import typer

from paylatch._http import Json, route
from paylatch.cli import output, risk
from paylatch.cli.arguments import by_rail, given
from paylatch.cli.session import Columns, Session, connected

app = typer.Typer()

PayeeId = Annotated[str, typer.Argument(help="The payee's ID, as policies and payments name it.")]


def _destinations(payee: Json) -> list[str]:
    return [f"{rail}={address}" for rail, address in payee["destinations"].items()]


_FIELDS: Columns = {
    "Payee": itemgetter("id"),
    "Name": itemgetter("name"),
    "Category": itemgetter("category"),
    "Risk level": itemgetter("risk_level"),
    "Destinations": _destinations,
}


@app.command("set")
@connected
def set_payee(
    session: Session,
    payee: PayeeId,
    to: Annotated[
        list[str], typer.Option(metavar="RAIL=ADDRESS", help="Where it is paid. One for each rail.")
    ],
    name: Annotated[str | None, typer.Option(help="Default: its ID.")] = None,
    category: Annotated[str | None, typer.Option(help="Such as travel.")] = None,
) -> None:
    """Add a payee, or replace all that is known of it."""
    body = given(name=name or payee, category=category, destinations=by_rail(to, "--to"))
    session.show_done(session.api.put(route("payees", payee), body), f"Saved payee {payee}.")


@app.command("list")
@connected
def list_payees(session: Session) -> None:
    """List the account's payees."""
    session.show_list(session.api.items(route("payees")), "payees", _FIELDS)


@app.command()
@connected
def show(session: Session, payee: PayeeId) -> None:
    """Show one payee."""
    session.show(
        session.api.get(route("payees", payee)),
        lambda found: output.print_fields({name: read(found) for name, read in _FIELDS.items()}),
    )


@app.command("risk")
@connected
def set_risk(session: Session, payee: PayeeId, level: risk.Level) -> None:
    """Set a payee's risk level, also for what is unsent. A monitor can only raise it."""
    risk.set_level(session, "payees", payee, level)
