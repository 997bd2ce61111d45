"""`paylatch payee request`, and `paylatch payee requests`."""

from typing import Annotated

import typer

from paylatch.cli import output, signing
from paylatch.cli import payee_request_view as view
from paylatch.cli.arguments import by_rail
from paylatch.cli.option_groups import Commands
from paylatch.cli.pay import EXIT_NOT_PAID
from paylatch.cli.session import Session
from paylatch.cli.signing import Signer
from paylatch_schemas.signed_statements import Verdict

app = Commands(help="See and answer agents' requests for payees.", no_args_is_help=True)

PayeeId = Annotated[str, typer.Argument(help="The ID of the payee that is asked for.")]


def request_payee(
    session: Session,
    payee: PayeeId,
    name: Annotated[str, typer.Option(help="The payee's name, as on its invoice.")],
    to: Annotated[
        list[str], typer.Option(metavar="RAIL=ADDRESS", help="Where it is paid. One for each rail.")
    ],
    category: Annotated[str | None, typer.Option(help="Such as travel.")] = None,
) -> None:
    """Ask for a new payee or another destination, with an agent's token. A person signs.

    Exits 3 if a person has rejected this very request.
    """
    request = session.client.request_payee(
        payee, name=name, destinations=by_rail(to, "--to"), category=category
    )
    session.show(request, view.print_request)
    if request.status not in ("awaiting_approval", "approved"):
        raise typer.Exit(EXIT_NOT_PAID)


@app.command("list")
def list_requests(session: Session) -> None:
    """List the requests that wait for a person."""
    session.show_list(session.client.payee_requests(), "requests wait", view.COLUMNS)


@app.command()
def show(session: Session, payee: PayeeId) -> None:
    """Show a request, beside what is saved today and any payee that looks alike."""
    session.show(session.client.get_payee_request(payee), view.print_request)


@app.command()
def approve(session: Session, payee: PayeeId, signer: Signer) -> None:
    """Read a request, and sign with your device key to save the payee and let the agent pay it."""
    _answer(session, payee, "approve", signer)


@app.command()
def reject(
    session: Session,
    payee: PayeeId,
    signer: Signer,
    note: Annotated[str | None, typer.Option(help="Why. The agent reads it.")] = None,
) -> None:
    """Read a request, and reject it with your device key."""
    _answer(session, payee, "reject", signer, note)


def _answer(
    session: Session, payee: str, verdict: Verdict, signer: Signer, note: str | None = None
) -> None:
    client, key = session.client, signing.existing_key(signer.key)
    review = client.review_payee_request(payee)
    shown, approver = review.statement, signer.identify(client, key)
    output.remark("The gateway says:", "bold")
    briefing = view.briefing_fields(review.request.document["briefing"])
    output.print_fields(briefing, indent=2, stderr=True)
    says = {"Verdict": verdict, **view.statement_fields(shown)}
    if verdict == "approve":
        checked = "Have you checked the destination with the payee itself"
        signing.obtain_consent(says, f"{checked}, and may {shown.agent} pay it?", yes=signer.yes)
        answered = client.approve_payee_request(shown, approver=approver, key=key)
    else:
        signing.obtain_consent(says, "Sign to reject this request?", yes=signer.yes)
        answered = client.reject_payee_request(shown, approver=approver, key=key, note=note)
    session.show_done(answered, view.outcome_in_words(answered.document))
