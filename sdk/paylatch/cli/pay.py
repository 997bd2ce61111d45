"""`paylatch pay`, `refund` and `reverse`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Final

import typer

from paylatch.cli import output, times
from paylatch.cli.arguments import Metadata, Run, Task, given, metadata_of
from paylatch.cli.payment_view import print_dry_run, print_summary
from paylatch.cli.session import Session
from paylatch_common.http import Json, route
from paylatch_common.waiting import UNDER_WAY, wait_for_outcome

EXIT_NOT_PAID: Final = 3
EXIT_STILL_OPEN: Final = 4

Amount = Annotated[str, typer.Argument(help="Such as 45.00.")]
Currency = Annotated[str, typer.Argument(help="Such as EUR.")]
# Never made up here: running the command again would then pay again.
_ID = typer.Option("--id", help="Your name for this payment. One ID pays at most once.")
NewId = Annotated[str, _ID]


@dataclass(frozen=True)
class Details:
    reference: Annotated[str | None, typer.Option(help="The invoice, order or ticket number.")] = (
        None
    )
    description: Annotated[str | None, typer.Option(help="What it is for.")] = None
    metadata: Metadata = None
    execute_at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Decide it now and send it then: an RFC 3339 time, 2027-01-29T09:00, "
            "or 2027-01-29 for the start of that day.",
        ),
    ] = None
    expires_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="No send starts after this.")
    ] = None
    timezone: times.Timezone = None

    def document(self, session: Session) -> Json:
        """Echoes each time as it was understood."""
        fields = given(reference=self.reference, description=self.description)
        if self.metadata:
            fields["metadata"] = metadata_of(self.metadata)
        if self.execute_at is not None:
            due = times.read_time(
                self.execute_at, self.timezone, "--execute-at", session.account_timezone
            )
            passed = " That has passed, so it does not wait." if due <= datetime.now(UTC) else ""
            output.remark(f"Due {times.echo(due)}.{passed}")
            fields["execute_at"] = times.as_sent(due)
        if self.expires_at is not None:
            end = times.read_time(
                self.expires_at, self.timezone, "--expires-at", session.account_timezone
            )
            output.remark(f"No send starts after {times.echo(end)}.")
            fields["expires_at"] = times.as_sent(end)
        return fields


@dataclass(frozen=True)
class Waiting:
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the rail's answer.")] = False
    timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, help="How long --wait waits.")
    ] = 60

    def report(self, session: Session, payment: Json) -> None:
        if self.wait:
            payment = wait_for_outcome(session.api, payment, self.timeout)
        session.show(payment, print_summary)
        if payment["status"] in (*UNDER_WAY, "awaiting_approval"):
            if self.wait:
                raise typer.Exit(EXIT_STILL_OPEN)
        elif payment["status"] != "settled":
            raise typer.Exit(EXIT_NOT_PAID)


def pay(
    session: Session,
    payee: Annotated[str, typer.Argument(help="The payee's ID.")],
    amount: Amount,
    currency: Currency,
    *,
    intent_id: Annotated[str | None, _ID] = None,
    details: Details,
    invoice_total: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="The whole invoice, if this pays a part.")
    ] = None,
    hold: Annotated[
        bool, typer.Option("--hold", help="Only hold the amount, until `payment capture`.")
    ] = False,
    confidence: Annotated[
        int | None, typer.Option(metavar="PERCENT", min=0, max=100, help="How sure the agent is.")
    ] = None,
    run: Run = None,
    task: Task = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the decision. It needs no --id.")
    ] = False,
    agent: Annotated[
        str | None, typer.Option(metavar="ID", help="For an owner's dry run: whose it would be.")
    ] = None,
    waiting: Waiting,
) -> None:
    """Propose a payment, with an agent's or a delegate's token.

    Exits 3 if it ended unpaid. With --wait, it exits 0 only if it is paid,
    and 4 if it is still open, as when it waits for a person, a date or a capture.
    """
    intent = given(intent_id=intent_id, payee=payee, amount=amount, currency=currency)
    intent |= details.document(session) | given(capture="manual" if hold else None)
    intent |= given(invoice_total=invoice_total, confidence=confidence, run=run, task=task)
    if dry_run:
        _rehearse(session, intent, agent)
        return
    if agent is not None:
        raise typer.BadParameter("it goes only with --dry-run", param_hint="--agent")
    if intent_id is None:
        raise typer.BadParameter("give one, so that a retry cannot pay twice", param_hint="--id")
    waiting.report(session, session.api.post(route("payments"), intent))


def refund(
    session: Session,
    charge: Annotated[str, typer.Argument(help="The registered charge.")],
    amount: Amount,
    currency: Currency,
    intent_id: NewId,
    details: Details,
    waiting: Waiting,
) -> None:
    """Propose to refund all or part of a customer's charge, with an agent's token.

    Exits 3 if it ended unpaid, and 4 if it is still open after --wait.
    """
    terms = given(intent_id=intent_id, refund_of=charge, amount=amount, currency=currency)
    waiting.report(session, session.api.post(route("payments"), terms | details.document(session)))


def reverse(
    session: Session,
    payment: Annotated[str, typer.Argument(help="One of this agent's settled payments.")],
    amount: Amount,
    currency: Currency,
    intent_id: NewId,
    details: Details,
    waiting: Waiting,
) -> None:
    """Propose to take all or part of a payment back, with an agent's token. A person signs.

    Exits 3 if it ended unpaid, and 4 if it is still open after --wait.
    """
    terms = given(intent_id=intent_id, reverses=payment, amount=amount, currency=currency)
    waiting.report(session, session.api.post(route("payments"), terms | details.document(session)))


def _rehearse(session: Session, intent: Json, agent: str | None) -> None:
    trial = session.api.post(route("payments", "dry-run"), intent, {"agent": agent})
    session.show(trial, print_dry_run)
    if trial["status"] not in (*UNDER_WAY, "awaiting_approval", "settled"):
        raise typer.Exit(EXIT_NOT_PAID)
