"""`paylatch payment` and `explain`."""

from http import HTTPStatus
from itertools import islice
from typing import Annotated

import typer

from paylatch.cli import output, payment_export, payment_view
from paylatch.cli.arguments import Metadata, metadata_of
from paylatch.cli.option_groups import Commands
from paylatch.cli.pay import Waiting
from paylatch.cli.session import Columns, Session
from paylatch_common.http import Api, Json, Problem, route

app = Commands()

IntentId = Annotated[str, typer.Argument(help="The payment's ID.")]


@app.command("list")
def list_payments(
    session: Session,
    *,
    status: Annotated[str | None, typer.Option(help="Such as awaiting_approval.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")] = None,
    payee: Annotated[str | None, typer.Option(metavar="ID", help="Only to this payee.")] = None,
    reference: Annotated[str | None, typer.Option(help="Only with this reference.")] = None,
    metadata: Metadata = None,
    delegation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only under this one, or one below it.")
    ] = None,
    approver: Annotated[
        str | None, typer.Option(metavar="ID", help="Only what this person or key approved.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From, in RFC 3339.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before, likewise.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="How many; 0 for all.")] = 50,
) -> None:
    """List the payments that match every filter, newest first."""
    query = {"status": status, "agent": agent, "payee": payee, "since": since, "until": until}
    query |= {"reference": reference, "delegation": delegation, "approver": approver}
    query |= {f"metadata.{key}": value for key, value in metadata_of(metadata).items()}
    payments = session.api.items(route("payments"), query)
    columns: Columns = {
        "Payment": "intent_id",
        "Agent": "agent",
        "Payee": payment_view.counterparty,
        "Amount": payment_view.amount,
        "Status": payment_view.status,
        "Reason": "reason",
        "Reference": "reference",
    }
    session.show_list(islice(payments, limit or None), "payments", columns)
    if next(payments, None):
        output.remark(f"There are more than these {limit}. --limit 0 lists them all.")


@app.command()
def show(session: Session, intent_id: IntentId) -> None:
    """Show a payment's whole record: its checks, and each step in the journal."""
    payment = session.api.get(route("payments", intent_id))
    entries = _entries(session.api, intent_id)
    session.show(
        {**payment, "entries": entries}, lambda _: payment_view.print_record(payment, entries)
    )


@app.command()
def cancel(session: Session, intent_id: IntentId) -> None:
    """Withdraw a payment, unless money may have moved."""
    cancelled = session.api.post(route("payments", intent_id, "cancel"))
    session.show(cancelled, payment_view.print_summary)


@app.command()
def capture(
    session: Session,
    intent_id: IntentId,
    amount: Annotated[str, typer.Argument(help="The final price: at most what is held.")],
    waiting: Waiting,
) -> None:
    """Pay the final price of a hold, and free the rest. It is safe to repeat.

    Exits as `paylatch pay` does.
    """
    captured = session.api.post(route("payments", intent_id, "capture"), {"amount": amount})
    waiting.report(session, captured)


app.command()(payment_export.export)
app.command()(payment_export.totals)


def _entries(api: Api, intent_id: str) -> list[Json] | None:
    """None for an agent or an approver, who may read the payment but not the journal."""
    try:
        return list(api.items(route("payments", intent_id, "entries")))
    except Problem as problem:
        if problem.status != HTTPStatus.FORBIDDEN:
            raise
        return None


def explain(session: Session, intent_id: IntentId) -> None:
    """Tell what was authorized, why each send was allowed, and what proves the outcome."""
    session.show(session.api.get(route("payments", intent_id, "explain")), _print_explanation)


def _print_explanation(told: Json) -> None:
    output.print_fields({"Payment": told["intent_id"], "Status": output.state(told["status"])})
    _print_section("What was authorized", [told["proposed"], *told["authority"]])
    for attempt in told["attempts"]:
        _print_section(
            f"Send {attempt['permit']}, at {attempt['at']}, with key {attempt['key']}",
            [attempt["allowed_because"], *map(_dated, attempt["evidence"])],
        )
    if told["lookups"]:
        _print_section("Without a send in the journal", list(map(_dated, told["lookups"])))
    for finding in told["findings"]:
        note = [f"Their note, which is not signed: {finding['note']}"] if finding["note"] else []
        _print_section(f"Finding on {finding['case']}", [_dated(finding), *note])
    _print_section("Outcome", [told["outcome"]])


def _dated(fact: Json) -> str:
    words = f' The provider said: "{message}"' if (message := fact.get("message")) else ""
    return f"{fact['at']}  {fact['says']}{words}"


def _print_section(title: str, sentences: list[str]) -> None:
    output.heading(title)
    for sentence in sentences:
        output.paragraph(sentence, indent=2)
