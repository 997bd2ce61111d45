"""`paylatch approve` and `paylatch reject`."""

from http import HTTPStatus
from typing import Annotated

import typer

from paylatch.cli import output, signing
from paylatch.cli.arguments import given
from paylatch.cli.briefing import briefing_fields
from paylatch.cli.pay import Waiting
from paylatch.cli.payment_view import print_summary
from paylatch.cli.session import Session
from paylatch.cli.signing import Signer
from paylatch.cli.times import with_local
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Api, Json, Problem, route
from paylatch_schemas.signed_statements import ApprovalStatement, Verdict

IntentId = Annotated[str, typer.Argument(help="The payment that is waiting.")]


def approve(session: Session, intent_id: IntentId, signer: Signer, waiting: Waiting) -> None:
    """Read what a waiting payment would do, and approve it with your device key."""
    waiting.report(session, _sign(session.api, intent_id, "approve", signer))


def reject(
    session: Session,
    intent_id: IntentId,
    signer: Signer,
    note: Annotated[str | None, typer.Option(help="Why. The agent reads it.")] = None,
) -> None:
    """Read what a waiting payment would do, and reject it with your device key."""
    session.show(_sign(session.api, intent_id, "reject", signer, note), print_summary)


def _sign(
    api: Api, intent_id: str, verdict: Verdict, signer: Signer, note: str | None = None
) -> Json:
    key = signing.existing_key(signer.key)
    text = api.get(route("payments", intent_id, "statement"), {"verdict": verdict})["statement"]
    statement = signing.read_statement(
        text, ApprovalStatement, intent_id=intent_id, verdict=verdict
    )
    approver = signer.approver or signing.look_up_approver(api, key)
    money = f"{statement.amount} {statement.currency}"
    says = {
        "Verdict": statement.verdict,
        "Amount": f"up to {money}" if statement.capture else money,
        "Covers": statement.covers,
        "Due": with_local(statement.execute_at),
        "Payee": statement.payee,
        "Method": statement.method,
        "URL": statement.url,
        "Request's digest": statement.request,
        "Refund of charge": statement.refund_of,
        "Reverses payment": statement.reverses,
        "Original at the provider": statement.original_ref,
        "Recipient" if statement.url else "Destination": statement.destination,
        "Rail": statement.rail,
        "Reference": statement.reference,
        "Invoice total": statement.invoice_total,
        "Agent": statement.agent,
        "Intent": statement.intent_id,
        "Account": statement.account,
        "Valid until": statement.expires_at,
    }
    payment = api.get(route("payments", intent_id))
    _print_objections(payment)
    _print_whole_url(statement, payment)
    kind = "refund" if statement.refund_of else "reversal" if statement.reverses else "payment"
    what = f"hold of up to {money}" if statement.capture else "purchase" if statement.url else kind
    question = f"Sign to {verdict} this {what}?"
    signing.obtain_consent(says, question, yes=signer.yes)
    return _submit(api, intent_id, key.signed(approver, text) | given(note=note))


def _print_objections(payment: Json) -> None:
    """Not part of what is signed, but nobody should approve a duplicate unawares."""
    output.remark("The gateway says that it waits because:", "bold")
    why = {c["rule"]: c["detail"] for c in payment["checks"] if c["outcome"] != "pass"}
    output.print_fields(why | briefing_fields(payment), indent=2, stderr=True)


def _print_whole_url(statement: ApprovalStatement, payment: Json) -> None:
    """The statement has the query only inside a digest, because a query may hold a secret."""
    if statement.url is None or (whole := payment["purchase"]["url"]) == statement.url:
        return
    if whole.partition("?")[0] != statement.url:
        raise PaylatchError(
            f"Nothing was signed: the statement is for {statement.url}, not for {whole}."
        )
    output.remark("The gateway says that the whole URL, with the agent's query, is:", "bold")
    output.remark(f"  {whole}")


def _submit(api: Api, intent_id: str, signed: Json) -> Json:
    try:
        return api.post(route("payments", intent_id, "approvals"), signed)
    except Problem as problem:
        # A signed statement works once, so a retry after a lost answer is refused.
        if problem.status == HTTPStatus.CONFLICT:
            payment = api.get(route("payments", intent_id))
            if any(each["signature"] == signed["signature"] for each in payment["approvals"]):
                return payment
        raise
