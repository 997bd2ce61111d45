"""`paylatch pay`."""

from typing import Annotated, Final

import typer

from paylatch._http import Json, route
from paylatch._waiting import UNDER_WAY, wait_for_outcome
from paylatch.cli.arguments import given
from paylatch.cli.payment_view import print_summary
from paylatch.cli.session import Session, connected

EXIT_NOT_PAID: Final = 3
EXIT_STILL_OPEN: Final = 4

Wait = Annotated[bool, typer.Option("--wait", help="Wait for the rail's answer.")]
Timeout = Annotated[int, typer.Option(metavar="SECONDS", min=0, help="How long --wait waits.")]


@connected
def pay(
    session: Session,
    payee: Annotated[str, typer.Argument(help="The payee's ID.")],
    amount: Annotated[str, typer.Argument(help="Such as 45.00.")],
    currency: Annotated[str, typer.Argument(help="Such as EUR.")],
    # Never made up here: running the command again would then pay again.
    intent_id: Annotated[
        str, typer.Option("--id", help="Your name for this payment. One ID pays at most once.")
    ],
    reference: Annotated[
        str | None, typer.Option(help="The payee's invoice or order number.")
    ] = None,
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    expires_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="No send starts after this RFC 3339 time.")
    ] = None,
    wait: Wait = False,
    timeout: Timeout = 60,
) -> None:
    """Propose a payment, with an agent's token.

    Exits 3 if it ended unpaid, and 4 if it is still open after --wait.
    """
    intent = given(
        intent_id=intent_id,
        payee=payee,
        amount=amount,
        currency=currency,
        reference=reference,
        description=description,
        expires_at=expires_at,
    )
    report_outcome(session, session.api.post(route("payments"), intent), timeout if wait else None)


def report_outcome(session: Session, payment: Json, wait_s: int | None) -> None:
    if wait_s is not None:
        payment = wait_for_outcome(session.api, payment, wait_s)
    session.show(payment, print_summary)
    if payment["status"] in (*UNDER_WAY, "awaiting_approval"):
        if wait_s is not None:
            raise typer.Exit(EXIT_STILL_OPEN)
    elif payment["status"] != "settled":
        raise typer.Exit(EXIT_NOT_PAID)
