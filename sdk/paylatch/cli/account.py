"""`paylatch account`."""

from typing import Annotated

import typer

from paylatch._http import Json, route
from paylatch.cli import output
from paylatch.cli.arguments import by_rail
from paylatch.cli.session import Session, as_operator, connected

app = typer.Typer()

AccountId = Annotated[str, typer.Argument(help="The account's ID.")]
Funding = Annotated[
    list[str],
    typer.Option(
        metavar="RAIL=SOURCE", help="Where money comes from. Repeat it, in order of preference."
    ),
]


def _sources(funding: list[str]) -> list[Json]:
    sources = by_rail(funding, "--funding")
    return [{"id": rail, "rail": rail, "source": source} for rail, source in sources.items()]


@app.command()
@as_operator
def create(
    session: Session,
    account: AccountId,
    funding: Funding,
    timezone: Annotated[str, typer.Option(help="Where the caps' days and months begin.")] = "UTC",
) -> None:
    """Open an account and print its owner's token. For the operator."""
    body = {"id": account, "timezone": timezone, "funding": _sources(funding)}
    session.show_token(session.api.post(route("accounts"), body), f"Opened account {account}.")


@app.command()
@connected
def show(session: Session) -> None:
    """Show the account, with the hash of its latest entry."""
    session.show(session.api.get(route("account")), _print_account)


@app.command("set-funding")
@as_operator
def set_funding(session: Session, account: AccountId, funding: Funding) -> None:
    """Replace the account's funding sources. For the operator."""
    saved = session.api.put(route("accounts", account, "funding"), {"funding": _sources(funding)})
    session.show_done(saved, f"Replaced the funding of {account}.")


@app.command("reissue-token")
@as_operator
def reissue_token(session: Session, account: AccountId) -> None:
    """Replace a lost owner's token. For the operator."""
    reissued = session.api.post(route("accounts", account, "token"))
    session.show_token(reissued, "The owner's earlier token no longer works.")


def _print_account(account: Json) -> None:
    output.print_fields(
        {
            "Account": account["id"],
            "Time zone": account["timezone"],
            "Funding": [f"{each['rail']}={each['source']}" for each in account["funding"]],
            "Entries": account["seq"],
            "Head": account["head"],
        }
    )
