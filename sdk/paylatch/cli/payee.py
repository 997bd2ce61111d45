"""`paylatch payee`."""

from typing import Annotated

import typer

from paylatch.cli import for_good, output, payee_requests, signing
from paylatch.cli.arguments import Level, by_rail
from paylatch.cli.briefing import describe_change
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session, cells
from paylatch.cli.signing import Signer
from paylatch_common.http import Json

app = Commands()
app.command("request")(payee_requests.request_payee)
app.add_typer(payee_requests.app, name="requests")

PayeeId = Annotated[str, typer.Argument(help="The payee's ID, as policies and payments name it.")]


def _destinations(payee: Json) -> list[str]:
    return [f"{rail}={address}" for rail, address in payee["destinations"].items()]


_FIELDS: Columns = {
    "Payee": "id",
    "Name": "name",
    "Category": "category",
    "Risk level": "risk_level",
    "Destinations": _destinations,
}


@app.command("set")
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
    destinations = by_rail(to, "--to")
    saved = session.client.set_payee(
        payee, name=name or payee, destinations=destinations, category=category, if_match=None
    )
    session.show_done(saved, f"Saved payee {payee}.")
    if saved.remark:
        output.remark(saved.remark, "yellow")
    if saved.unsigned_changes:
        output.remark(
            "Its destination has changed, so the next payment waits for a person. "
            f"An approver can sign the change now: paylatch payee approve {payee}"
        )


@app.command()
def approve(session: Session, payee: PayeeId, signer: Signer) -> None:
    """Read how a payee's destination has changed, and sign the change with your device key."""
    client, device = session.client, signing.existing_key(signer.key)
    review = client.review_payee_change(payee)
    statement, approver = review.statement, signer.identify(client, device)
    for change in review.change.document["changes"]:
        output.remark(f"The gateway says that it was changed {describe_change(change)}.")
    says: dict[str, object] = {"Payee": statement.payee}
    for rail, address in statement.new.items():
        says |= {f"Old on {rail}": statement.old.get(rail) or "none", f"New on {rail}": address}
    says |= {"Account": statement.account, "Valid until": statement.expires_at}
    signing.obtain_consent(says, "Sign to let payments go to the new destination?", yes=signer.yes)
    saved = client.approve_payee_change(statement, approver=approver, key=device)
    session.show_done(saved, f"Signed the change of payee {payee}.")


@app.command("list")
def list_payees(session: Session, retired: for_good.Retired = False) -> None:
    """List the account's payees."""
    columns: Columns = {**_FIELDS, "Retired": "retired"} if retired else _FIELDS
    session.show_list(session.client.payees(retired=retired), "payees", columns)


@app.command()
def show(session: Session, payee: PayeeId) -> None:
    """Show one payee."""
    session.show(session.client.get_payee(payee), _print_payee)


@app.command()
def retire(session: Session, payee: PayeeId, yes: for_good.Yes = False) -> None:
    """Let no agent pay a payee ever again, and cancel what is unsent. Its history stays."""
    for_good.confirm(
        f"No agent can then pay {payee} again, and unsent payments to it are cancelled. Retire it?",
        yes=yes,
    )
    session.show_done(session.client.retire_payee(payee), f"Retired payee {payee}.")


def _print_payee(payee: Json) -> None:
    changes = "; ".join(map(describe_change, payee["unsigned_changes"]))
    remarks = {"Unsigned change": changes or None, "Remark": payee["remark"]}
    output.print_fields(cells(_FIELDS, payee) | {"Retired": payee["retired"] or None} | remarks)


@app.command("risk")
def set_risk(session: Session, payee: PayeeId, level: Level) -> None:
    """Set a payee's risk level, also for what is unsent. A monitor can only raise it."""
    rated = session.client.set_payee_risk(payee, level)
    session.show_done(rated, f"The risk level of {payee} is {level}.")
