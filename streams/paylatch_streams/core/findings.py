"""What a person does with a case: takes it on, and closes it with a signed finding."""

from paylatch_schemas import commands, events
from paylatch_schemas.books import StatementLine
from paylatch_schemas.events import Event
from paylatch_schemas.money import format_amount
from paylatch_schemas.payments import Terms
from paylatch_schemas.statements import Finding, FindingStatement
from paylatch_schemas.times import format_time
from paylatch_streams.core import outcomes
from paylatch_streams.core.account import Account, Stray
from paylatch_streams.core.approvers import STATEMENT_LIFE_MS, check_signature
from paylatch_streams.core.context import Context, Refusal, not_found
from paylatch_streams.core.key_history import CLAIMS_PAYMENT, KeyHistory, is_pending
from paylatch_streams.core.orders import key_of
from paylatch_streams.core.payment import SENT, UNSENT, Case, Payment, Status
from paylatch_streams.core.reconciled_days import days_to_rule_out, statements_rule_out
from paylatch_streams.core.validation import invalid


def find_case(account: Account, case_id: str) -> tuple[Payment | Stray, Case]:
    """An open case, and the payment or the statement's line that it is about."""
    if (stray := account.strays.get(case_id)) is not None:
        if stray.closed:
            raise Refusal("conflict", "case_closed", f"Case {case_id!r} is closed.")
        return stray, stray.case
    intent_id = account.intent_of_case.get(case_id)
    if intent_id is None:
        raise not_found("case", case_id)
    payment = account.payments[intent_id]
    if payment.case is None or payment.case.id != case_id:
        detail = f"Case {case_id!r} is closed. Its payment, {intent_id!r}, is {payment.status}."
        raise Refusal("conflict", "case_closed", detail)
    return payment, payment.case


def assign_case(account: Account, command: commands.AssignCase, context: Context) -> list[Event]:
    about, case = find_case(account, command.case)
    due_at_ms = case.due_at_ms if command.due_at_ms is None else command.due_at_ms
    same = (case.owner, case.due_at_ms) == (command.owner, due_at_ms)
    if not context.should_write(f"Case {case.id!r}", case.changed_seq, already_so=same):
        return []
    if isinstance(about, Stray):
        return [events.StrayCaseAssigned(case.id, command.owner, due_at_ms)]
    return [events.CaseAssigned(about.intent_id, case.id, command.owner, due_at_ms)]


def finding_statement(
    account: Account, case_id: str, finding: Finding, provider_ref: str | None, now_ms: int
) -> FindingStatement:
    """Refuses a finding that cannot be accepted, so that nobody signs in vain."""
    about, _ = find_case(account, case_id)
    if finding == "not_paid":
        if provider_ref is not None:
            raise invalid("provider_ref", "belongs only to the finding `paid`")
    elif not provider_ref or len(provider_ref) > 256 or not provider_ref.isprintable():
        raise invalid("provider_ref", "give the provider's reference of the payment")

    money: StatementLine | Terms
    if isinstance(about, Stray):  # It has no intent, so its key stands for one.
        subject, sends, money = about.line.key or "", 0, about.line
    else:
        subject, sends, money = about.intent_id, len(about.attempts), about.terms
        if finding == "paid":
            _check_paid(about)
        else:
            _check_not_paid(account, about, now_ms)
    return FindingStatement(
        ledger_id=account.ledger_id,
        account=account.id,
        expires_at=format_time(now_ms + STATEMENT_LIFE_MS),
        case=case_id,
        intent_id=subject,
        sends=sends,
        amount=format_amount(money.amount_minor, money.currency),
        currency=money.currency,
        finding=finding,
        provider_ref=provider_ref,
    )


def close_case(account: Account, command: commands.CloseCase, context: Context) -> list[Event]:
    payment, case = find_case(account, command.case)
    now_ms = context.now_ms
    statement, signature = check_signature(
        account,
        command.signed,
        FindingStatement,
        lambda theirs: finding_statement(
            account, case.id, theirs.finding, theirs.provider_ref, now_ms
        ),
        now_ms,
    )
    if isinstance(payment, Stray):
        return [events.StrayCaseClosed(case.id, signature)]
    return [
        events.FindingSigned(
            payment.intent_id, case.id, statement.finding, signature, statement.provider_ref
        ),
        *_ending(account, payment, statement.provider_ref, now_ms),
        events.CaseClosed(payment.intent_id, case.id),
    ]


def may_pay_until_ms(payment: Payment) -> int:
    deadline_ms = max((attempt.not_after_ms for attempt in payment.attempts), default=0)
    return deadline_ms + (payment.rail.lingers_ms if payment.rail else 0)


def _contradiction(detail: str) -> Refusal:
    return Refusal("conflict", "contradicts_evidence", detail, "finding")


def _check_paid(payment: Payment) -> None:
    was_looked_up = payment.lookup or payment.cleared or payment.paid_key
    # A prepared order can be paid at the provider without any send of ours.
    may_have_left = payment.attempts or was_looked_up or KeyHistory(payment).claimed_paid
    if not may_have_left or payment.status is Status.RETURNED:
        what = "was returned" if may_have_left else "was never sent"
        raise _contradiction(f"Payment {payment.intent_id!r} {what}, so it cannot be found paid.")


def _check_not_paid(account: Account, payment: Payment, now_ms: int) -> None:
    if payment.status is Status.SETTLED:
        raise _contradiction("The payment is proved paid. Only the provider's return undoes that.")
    if payment.booked_lines and payment.status is not Status.RETURNED:
        raise _contradiction(
            "The bank's statement shows that money moved under this payment's key."
        )
    if is_pending(payment) and not statements_rule_out(account, payment, now_ms):
        first_day, last_day = days_to_rule_out(account, payment, now_ms)
        raise Refusal(
            "conflict",
            "still_pending",
            "The rail says that this payment is pending, so it may yet be paid. Have the provider "
            f"cancel it, or reconcile a statement that covers {first_day} to {last_day}.",
            "finding",
        )
    if payment.status not in SENT:
        return
    history = KeyHistory(payment)
    deadline_ms = may_pay_until_ms(payment)
    if now_ms < deadline_ms and not (history.fenced or history.none_ran):
        detail = f"A request may still pay until {format_time(deadline_ms)}. Look again after that."
        raise Refusal("conflict", "too_early", detail, "finding")


def _latest_key(account: Account, payment: Payment) -> str:
    was_sent = payment.attempts and payment.lookup is None
    return payment.attempts[-1].key if was_sent else key_of(account, payment)


def _ending(
    account: Account, payment: Payment, provider_ref: str | None, now_ms: int
) -> list[Event]:
    if provider_ref is not None:
        if payment.status is Status.SETTLED:
            return []
        claims = (seen.evidence for seen in payment.observations)
        claimed = (claim.key for claim in claims if claim.answer.result in CLAIMS_PAYMENT)
        key = next(claimed, None) or _latest_key(account, payment)
        return [outcomes.settled(account, payment, key, provider_ref, now_ms)]
    if payment.status in SENT:
        return [events.PaymentFailed(payment.intent_id, "found_not_paid")]
    if payment.status in UNSENT:
        return [events.PaymentCancelled(payment.intent_id, "withdrawn")]
    return []
