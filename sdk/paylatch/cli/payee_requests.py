"""`paylatch payee request`, and `paylatch payee requests`."""

from http import HTTPStatus
from typing import Annotated, Final

import typer

from paylatch.cli import output, signing
from paylatch.cli import payee_request_view as view
from paylatch.cli.arguments import by_rail, given
from paylatch.cli.option_groups import Commands
from paylatch.cli.pay import EXIT_NOT_PAID
from paylatch.cli.session import Session
from paylatch.cli.signing import Signer
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Api, Json, Problem, route
from paylatch_schemas.signed_statements import PayeeRequestStatement, Verdict

app = Commands(help="See and answer agents' requests for payees.", no_args_is_help=True)

PayeeId = Annotated[str, typer.Argument(help="The ID of the payee that is asked for.")]

_OUTCOME: Final = {"approve": "approved", "reject": "rejected"}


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
    body = given(id=payee, name=name, category=category, destinations=by_rail(to, "--to"))
    request = session.api.post(route("payee-requests"), body)
    session.show(request, view.print_request)
    if request["status"] not in ("awaiting_approval", "approved"):
        raise typer.Exit(EXIT_NOT_PAID)


@app.command("list")
def list_requests(session: Session) -> None:
    """List the requests that wait for a person."""
    session.show_list(session.api.items(route("payee-requests")), "requests wait", view.COLUMNS)


@app.command()
def show(session: Session, payee: PayeeId) -> None:
    """Show a request, beside what is saved today and any payee that looks alike."""
    session.show(session.api.get(route("payee-requests", payee)), view.print_request)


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
    api, key = session.api, signing.existing_key(signer.key)
    text = api.get(route("payee-requests", payee, "statement"), {"verdict": verdict})["statement"]
    statement = signing.read_statement(text, PayeeRequestStatement, payee=payee, verdict=verdict)
    approver = signer.approver or signing.look_up_approver(api, key)
    request = api.get(route("payee-requests", payee))
    if not (request["briefing"] and _is_about(statement, request)):
        # Its warnings would be about other words than those that are signed.
        raise PaylatchError("Nothing was signed: the request has just changed. Run this again.")
    output.remark("The gateway says:", "bold")
    output.print_fields(view.briefing_fields(request["briefing"]), indent=2, stderr=True)
    question = (
        f"Have you checked the destination with the payee itself, and may {statement.agent} pay it?"
        if verdict == "approve"
        else "Sign to reject this request?"
    )
    signing.obtain_consent(view.statement_fields(statement), question, yes=signer.yes)
    answered = _submit(api, statement, key.signed(approver, text) | given(note=note))
    session.show_done(answered, view.outcome_in_words(answered))


def _is_about(statement: PayeeRequestStatement, request: Json) -> bool:
    asked = (request["agent"], request["name"], request["destinations"])
    return asked == (statement.agent, statement.name, statement.new)


def _submit(api: Api, statement: PayeeRequestStatement, signed: Json) -> Json:
    try:
        return api.post(route("payee-requests", statement.payee, "approvals"), signed)
    except Problem as problem:
        # A signed statement works once, so a retry after a lost answer is refused.
        if problem.after_doubt and problem.status == HTTPStatus.CONFLICT:
            request = api.get(route("payee-requests", statement.payee))
            has_ended_so = request["status"] == _OUTCOME[statement.verdict]
            if _is_about(statement, request) and (
                has_ended_so or problem.code == "already_approved"
            ):
                return request
        raise
