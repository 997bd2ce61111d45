"""`paylatch approve` and `paylatch reject`."""

from typing import Annotated

import typer

from paylatch._client import Client
from paylatch._results import Payment
from paylatch.cli import output, signing
from paylatch.cli.briefing import briefing_fields
from paylatch.cli.pay import Waiting
from paylatch.cli.payment_view import print_summary
from paylatch.cli.session import Session
from paylatch.cli.signing import Signer
from paylatch.cli.times import with_local
from paylatch_common.device_key import DeviceKey
from paylatch_schemas.signed_statements import ApprovalStatement, Verdict

IntentId = Annotated[str, typer.Argument(help="The payment that is waiting.")]


def approve(session: Session, intent_id: IntentId, signer: Signer, waiting: Waiting) -> None:
    """Read what a waiting payment would do, and approve it with your device key."""
    shown, approver, key = _obtain_consent(session.client, intent_id, "approve", signer)
    waiting.report(session, session.client.approve(shown, approver=approver, key=key).document)


def reject(
    session: Session,
    intent_id: IntentId,
    signer: Signer,
    note: Annotated[str | None, typer.Option(help="Why. The agent reads it.")] = None,
) -> None:
    """Read what a waiting payment would do, and reject it with your device key."""
    shown, approver, key = _obtain_consent(session.client, intent_id, "reject", signer)
    session.show(session.client.reject(shown, approver=approver, key=key, note=note), print_summary)


def _obtain_consent(
    client: Client, intent_id: str, verdict: Verdict, signer: Signer
) -> tuple[ApprovalStatement, str, DeviceKey]:
    key = signing.existing_key(signer.key)
    review = client.review_payment(intent_id)
    statement, payment = review.statement, review.request.payment
    approver = signer.identify(client, key)
    money = f"{statement.amount} {statement.currency}"
    says = {
        "Verdict": verdict,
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
    _print_objections(payment)
    if payment.purchase and payment.purchase.url != statement.url:
        output.remark("The gateway says that the whole URL, with the agent's query, is:", "bold")
        output.remark(f"  {payment.purchase.url}")
    kind = "refund" if statement.refund_of else "reversal" if statement.reverses else "payment"
    what = f"hold of up to {money}" if statement.capture else "purchase" if statement.url else kind
    question = f"Sign to {verdict} this {what}?"
    signing.obtain_consent(says, question, yes=signer.yes)
    return statement, approver, key


def _print_objections(payment: Payment) -> None:
    """Not part of what is signed, but nobody should approve a duplicate unawares."""
    output.remark("The gateway says that it waits because:", "bold")
    why = {check.rule: check.detail for check in payment.checks if check.outcome != "pass"}
    output.print_fields(why | briefing_fields(payment.document), indent=2, stderr=True)
