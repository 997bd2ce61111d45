"""A person's answer to an approval request."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.money import format_amount
from paylatch_schemas.signed_statements import ApprovalStatement, Verdict, covered_by_hold
from paylatch_schemas.times import format_time
from paylatch_streams.core.access.approvers import check_signature
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.own_case import cancel
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.restore.lookups import refuse_until_looked_up


def approval_deadline_ms(agent: Agent, payment: Payment, now_ms: int) -> int | None:
    """When the open request expires. It moves later for as long as the agent is paused."""
    if payment.status is not Status.AWAITING_APPROVAL or payment.approval is None:
        return None
    return agent.when_clock_reads(payment.approval.deadline_clock_ms, now_ms)


def approval_statement(
    account: Account, payment: Payment, verdict: Verdict, now_ms: int
) -> ApprovalStatement:
    deadline_ms = approval_deadline_ms(account.agents[payment.terms.agent], payment, now_ms)
    if deadline_ms is None or payment.approval is None:
        detail = f"Payment {payment.intent_id!r} is {payment.status}, so there is nothing to sign."
        raise Refusal("conflict", "not_awaiting_approval", detail)
    if now_ms >= deadline_ms or payment.has_lapsed(now_ms):
        detail = f"The request to approve {payment.intent_id!r} has expired."
        raise Refusal("conflict", "not_awaiting_approval", detail)
    return statement_of_round(account, payment, payment.approval.number, verdict, deadline_ms)


def statement_of_round(
    account: Account, payment: Payment, round: int, verdict: Verdict, deadline_ms: int
) -> ApprovalStatement:
    terms, total = payment.terms, payment.terms.invoice_total_minor
    purchase, due_ms = terms.purchase, terms.execute_at_ms
    amount = format_amount(terms.amount_minor, terms.currency)
    return ApprovalStatement(
        ledger_id=account.ledger_id,
        account=account.id,
        expires_at=format_time(deadline_ms),
        intent_id=payment.intent_id,
        round=round,
        agent=terms.agent,
        payee=terms.payee,
        rail=payment.routed.rail,
        destination=payment.routed.destination,
        amount=amount,
        currency=terms.currency,
        verdict=verdict,
        reference=terms.reference,
        refund_of=terms.refund_of,
        reverses=terms.reverses,
        original_ref=payment.routed.original_ref,
        invoice_total=None if total is None else format_amount(total, terms.currency),
        method=purchase.method if purchase else None,
        url=purchase.url if purchase else None,
        request=purchase.request if purchase else None,
        execute_at=None if due_ms is None else format_time(due_ms),
        capture="manual" if payment.awaits_capture else None,
        covers=covered_by_hold(amount, terms.currency) if payment.awaits_capture else None,
    )


def people_approving(account: Account, payment: Payment) -> set[str]:
    """Who approved in the present round, with a key that is still enrolled."""
    number = payment.approval.number if payment.approval else None
    return {
        account.approvers[signing.signed.approver].person
        for signing in payment.signings
        if (signing.round, signing.verdict) == (number, "approve")
        and account.vouches(signing.signed)
    }


def approvals_needed(account: Account, payment: Payment) -> int:
    """A later policy can ask for more signatures than the request did, never for fewer."""
    asked = payment.approval.required if payment.approval else 1
    return max(asked, account.policy_of(payment.terms.agent).approvals_required)


def answer_approval(
    account: Account, command: commands.AnswerApproval, envelope: Envelope
) -> list[Event]:
    payment = find_payment(account, command.intent_id)
    now_ms = envelope.now_ms
    approval_statement(account, payment, "approve", now_ms)  # Refuses unless a request is open.
    statement, signature = check_signature(
        account,
        command.signed,
        ApprovalStatement,
        lambda presented: approval_statement(account, payment, presented.verdict, now_ms),
        now_ms,
    )
    signed = events.ApprovalSigned(payment.intent_id, statement.verdict, signature)
    if statement.verdict == "reject":
        refuse_until_looked_up(account, payment)
        return [signed, *cancel(payment, "rejected")]
    people, person = (
        people_approving(account, payment),
        account.approvers[signature.approver].person,
    )
    # Someone who signed before may complete the count, if the policy has since lowered it again.
    if len(people | {person}) >= approvals_needed(account, payment):
        return [signed, events.PaymentAuthorized(payment.intent_id)]
    if person in people:
        detail = f"{person!r} has approved this already. It needs the signature of someone else."
        raise Refusal("conflict", "already_approved", detail, "approver")
    return [signed]


COMMANDS: Final = (
    Command(commands.AnswerApproval, answer_approval, roles={"owner", "approver"},
            emits=(events.ApprovalSigned, events.PaymentAuthorized, events.PaymentCancelled,
                   events.CaseClosed), when_late=APPLY, is_stop=False),
)  # fmt: skip
