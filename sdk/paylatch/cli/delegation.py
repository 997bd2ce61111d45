"""`paylatch delegation`."""

from typing import Annotated

import typer

from paylatch.cli import output, times
from paylatch.cli.arguments import given
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session, cells
from paylatch_common.http import Json, route

app = Commands()

DelegationId = Annotated[str, typer.Argument(help="The delegation's ID.")]

_COLUMNS: Columns = {
    "Delegation": "id",
    "Agent": "agent",
    "Under": "parent",
    "Status": lambda delegation: output.state(delegation["status"]),
    "Total": "{0[total]} {0[currency]}".format,
    "Used": "used",
    "Remaining": "remaining",
    "Expires": "expires_at",
}


@app.command()
def create(
    session: Session,
    delegation: DelegationId,
    *,
    total: Annotated[str, typer.Option(metavar="AMOUNT", help="The most that it spends in all.")],
    expires_at: Annotated[
        str,
        typer.Option(
            metavar="TIME",
            help="An RFC 3339 time, 2027-01-29T17:00, or 2027-01-29 for the start of that day.",
        ),
    ],
    timezone: times.Timezone = None,
    currency: Annotated[
        str | None, typer.Option(metavar="CODE", help="Default: that of your own budget.")
    ] = None,
    per_payment: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="The cap on one payment.")
    ] = None,
    payee: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="With this or --origin, no other is paid. Repeatable."),
    ] = None,
    origin: Annotated[
        list[str] | None, typer.Option(help="Where it may buy over HTTP 402. Repeatable.")
    ] = None,
) -> None:
    """Hand down a part of your budget, with an agent's or a delegate's token, and print its token.

    The same command again prints another token for the same budget.
    """
    end = times.read_time(expires_at, timezone, "--expires-at", session.account_timezone)
    body = given(id=delegation, total=total, expires_at=times.as_sent(end), currency=currency)
    body |= given(per_payment=per_payment, payees=payee or None, origins=origin or None)
    made = session.api.post(route("delegations"), body)
    budget = f"{made['total']} {made['currency']}"
    session.show_token(made, f"Handed down {budget} as {delegation}, until {times.echo(end)}.")


@app.command("list")
def list_delegations(
    session: Session,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")] = None,
) -> None:
    """List delegations, also those that have ended."""
    listed = session.api.items(route("delegations"), {"agent": agent})
    session.show_list(listed, "delegations", _COLUMNS)


@app.command()
def show(session: Session, delegation: DelegationId) -> None:
    """Show what a delegation allows, has used and has left."""
    session.show(session.api.get(route("delegations", delegation)), print_delegation)


@app.command()
def revoke(session: Session, delegation: DelegationId) -> None:
    """End a delegation and those below it, for good."""
    revoked = session.api.post(route("delegations", delegation, "revoke"))
    session.show_done(revoked, f"Revoked {delegation}. Its unsent payments are cancelled.")


def print_delegation(delegation: Json) -> None:
    limits: dict[str, object] = {"Per payment": delegation["per_payment"]}
    if (delegation["payees"], delegation["origins"]) != (None, None):
        limits |= {name.capitalize(): delegation[name] or "none" for name in ("payees", "origins")}
    output.print_fields(cells(_COLUMNS, delegation) | limits)
