"""When a person's finding is refused, because evidence rules it out or it comes too early."""

from paylatch_schemas.times import format_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.reconciled_days import (
    days_to_find,
    days_to_rule_out,
    statements_lack,
    statements_rule_out,
)
from paylatch_streams.core.cases.short_returns import found_return, short_return
from paylatch_streams.core.payments.key_history import (
    CLAIMS_PAYMENT,
    KeyHistory,
    is_pending,
    proving_ref,
)
from paylatch_streams.core.payments.provider_keys import intent_named_by
from paylatch_streams.core.payments.state import SENT, Payment, Status
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.wallets.watches import chain_lacks


def may_pay_until_ms(payment: Payment) -> int:
    deadline_ms = max((attempt.not_after_ms for attempt in payment.attempts), default=0)
    return deadline_ms + (payment.rail.lingers_ms if payment.rail else 0)


def check_paid(account: Account, payment: Payment, provider_ref: str) -> None:
    was_looked_up = payment.lookup or payment.cleared or payment.paid_key
    # A prepared order can be paid at the provider without any send of ours.
    may_have_left = payment.attempts or was_looked_up or KeyHistory(payment).claimed_paid
    is_return_in_doubt = found_return(payment) or statements_lack(account, payment)
    if not may_have_left or (payment.status is Status.RETURNED and not is_return_in_doubt):
        what = "was returned" if may_have_left else "was never sent"
        raise _contradiction(f"Payment {payment.intent_id!r} {what}, so it cannot be found paid.")
    other = intent_named_by(account, payment.routed.rail, provider_ref)
    if other not in (None, payment.intent_id) and provider_ref != payment.provider_ref:
        detail = f"That is the reference of payment {other!r}. Give this payment's own."
        raise Refusal("conflict", "reference_taken", detail, "provider_ref")


def check_not_paid(account: Account, payment: Payment, now_ms: int) -> None:
    if payment.status is Status.SETTLED and _is_reversed(account, payment):
        raise _contradiction("A reversal of this payment is under way, or has settled.")
    if payment.status is Status.RETURNED or short_return(payment) is not None:
        return
    if payment.booked_lines:
        raise _contradiction(
            "The bank's statement shows that money moved under this payment's key."
        )
    _check_no_line_in_doubt(account, payment)
    if payment.status is Status.SETTLED and _is_proved_paid(payment):
        if statements_lack(account, payment) or chain_lacks(account, payment):
            return
        first_day, last_day = days_to_find(account, payment)
        raise _contradiction(
            "The payment is proved paid. Only a return undoes that, or whole statements that "
            f"cover {first_day} to {last_day} without a gap, and lack it."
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
    if payment.status not in SENT and payment.status is not Status.SETTLED:
        return
    history = KeyHistory(payment)
    deadline_ms = may_pay_until_ms(payment)
    if now_ms < deadline_ms and not (history.fenced or history.none_ran):
        detail = f"A request may still pay until {format_time(deadline_ms)}. Look again after that."
        raise Refusal("conflict", "too_early", detail, "finding")


def _contradiction(detail: str) -> Refusal:
    return Refusal("conflict", "contradicts_evidence", detail, "finding")


def _is_reversed(account: Account, payment: Payment) -> bool:
    return bool(account.undone_minor.get(f"intent:{payment.intent_id}"))


def _is_proved_paid(payment: Payment) -> bool:
    answers = (seen.evidence.answer for seen in payment.observations)
    return any(a.result in CLAIMS_PAYMENT and proving_ref(a, payment.terms) for a in answers)


def _check_no_line_in_doubt(account: Account, payment: Payment) -> None:
    for attempt in payment.attempts if account.setup.has_unmatched_lines else ():
        case = account.case_of_unmatched_key.get(attempt.key)
        if case is not None and not account.unmatched_lines[case].closed:
            detail = f"A statement's line may be this payment. Close {case} first."
            raise Refusal("conflict", "line_in_doubt", detail, "finding")
