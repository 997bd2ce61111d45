"""`paylatch charge`."""

from operator import itemgetter
from typing import Annotated

import typer

from paylatch._http import route
from paylatch.cli import output
from paylatch.cli.pay import Amount, Currency
from paylatch.cli.payment_view import money
from paylatch.cli.session import Columns, Session, connected

app = typer.Typer()

ChargeId = Annotated[str, typer.Argument(help="Your name for the customer's payment.")]

_FIELDS: Columns = {
    "Charge": itemgetter("id"),
    "Amount": money,
    "Refunded or reserved": lambda charge: f"{charge['refunded']} {charge['currency']}",
    "Rail": itemgetter("rail"),
    "Provider's reference": itemgetter("provider_ref"),
}


@app.command()
@connected
def register(
    session: Session,
    charge: ChargeId,
    amount: Amount,
    currency: Currency,
    rail: Annotated[str, typer.Option(help="The rail that the customer paid on.")],
    provider_ref: Annotated[
        str, typer.Option(metavar="REF", help="The provider's reference of that payment.")
    ],
) -> None:
    """Register a customer's payment, so that an agent can refund it."""
    body = {"rail": rail, "provider_ref": provider_ref, "amount": amount, "currency": currency}
    saved = session.api.put(route("charges", charge), body)
    session.show_done(saved, f"Registered charge {charge}, of {money(saved)}.")


@app.command("list")
@connected
def list_charges(session: Session) -> None:
    """List the registered charges."""
    session.show_list(session.api.items(route("charges")), "charges", _FIELDS)


@app.command()
@connected
def show(session: Session, charge: ChargeId) -> None:
    """Show a charge, and how much of it is refunded."""
    session.show(
        session.api.get(route("charges", charge)),
        lambda found: output.print_fields({name: read(found) for name, read in _FIELDS.items()}),
    )
