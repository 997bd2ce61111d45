"""`paylatch payee`."""

from typing import Annotated

import typer

from paylatch.cli import output, payee_requests, risk, signing
from paylatch.cli.arguments import by_rail, given
from paylatch.cli.briefing import describe_change
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session, cells
from paylatch.cli.signing import Signer
from paylatch_common.http import Json, route
from paylatch_schemas.signed_statements import PayeeStatement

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
    body = given(name=name or payee, category=category, destinations=by_rail(to, "--to"))
    saved = session.api.put(route("payees", payee), body)
    session.show_done(saved, f"Saved payee {payee}.")
    if saved["remark"]:
        output.remark(saved["remark"], "yellow")
    if saved["unsigned_changes"]:
        output.remark(
            "Its destination has changed, so the next payment waits for a person. "
            f"An approver can sign the change now: paylatch payee approve {payee}"
        )


@app.command()
def approve(session: Session, payee: PayeeId, signer: Signer) -> None:
    """Read how a payee's destination has changed, and sign the change with your device key."""
    api, device = session.api, signing.existing_key(signer.key)
    asked = api.get(route("payees", payee, "statement"))
    text = asked["statement"]
    statement = signing.read_statement(text, PayeeStatement, payee=payee)
    approver = signer.approver or signing.look_up_approver(api, device)
    for change in asked["changes"]:
        output.remark(f"The gateway says that it was changed {describe_change(change)}.")
    says: dict[str, object] = {"Payee": statement.payee}
    for rail, address in statement.new.items():
        says |= {f"Old on {rail}": statement.old.get(rail) or "none", f"New on {rail}": address}
    says |= {"Account": statement.account, "Valid until": statement.expires_at}
    signing.obtain_consent(says, "Sign to let payments go to the new destination?", yes=signer.yes)
    saved = api.post(route("payees", payee, "approvals"), device.signed(approver, text))
    session.show_done(saved, f"Signed the change of payee {payee}.")


@app.command("list")
def list_payees(session: Session) -> None:
    """List the account's payees."""
    session.show_list(session.api.items(route("payees")), "payees", _FIELDS)


@app.command()
def show(session: Session, payee: PayeeId) -> None:
    """Show one payee."""
    session.show(session.api.get(route("payees", payee)), _print_payee)


def _print_payee(payee: Json) -> None:
    changes = "; ".join(map(describe_change, payee["unsigned_changes"]))
    remarks = {"Unsigned change": changes or None, "Remark": payee["remark"]}
    output.print_fields(cells(_FIELDS, payee) | remarks)


@app.command("risk")
def set_risk(session: Session, payee: PayeeId, level: risk.Level) -> None:
    """Set a payee's risk level, also for what is unsent. A monitor can only raise it."""
    risk.set_level(session, "payees", payee, level)
