"""What time, or a change of authority, does to a payment. Timers are derived, never stored."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.settling import Answer, Evidence
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.own_case import cancel, open_case
from paylatch_streams.core.payments.state import SENT, UNSENT, Payment, Status
from paylatch_streams.core.payments.waiting import delegation_ends_ms, hold_ends_ms, late_ms
from paylatch_streams.core.policy.approvals import approval_deadline_ms
from paylatch_streams.core.policy.checkout import abandoned_ms
from paylatch_streams.core.policy.recheck import recheck, recheck_frozen
from paylatch_streams.core.restore.lookups import (
    awaits_lookup,
    needs_lookup,
    request_lookup,
    unmatched_case_of,
)
from paylatch_streams.core.settlement.evidence import back_to_recheck, weigh

REPORT_GRACE_MS: Final = 1_000

_UNDER_WAY: Final = SENT | {Status.AUTHORIZED}


def next_review_ms(
    account: Account, payment: Payment, case_after_ms: int, now_ms: int
) -> int | None:
    """The earliest time at which `review_payment` has something to do."""
    if not payment.is_live():
        return None
    if needs_lookup(account, payment) and not awaits_lookup(account, payment):
        return now_ms
    return _earliest(
        _expiry_ms(account, payment, now_ms),
        _report_due_ms(payment),
        _case_due_ms(account, payment, case_after_ms, now_ms),
        _overdue_ms(payment),
        payment.response_due_ms,
    )


def _earliest(*times_ms: int | None) -> int | None:
    earliest_ms = None
    for time_ms in times_ms:
        if time_ms is not None and (earliest_ms is None or time_ms < earliest_ms):
            earliest_ms = time_ms
    return earliest_ms


def review_payment(
    account: Account, command: commands.ReviewPayment, envelope: Envelope
) -> list[Event]:
    """Takes the one step that is due, if any. The shard asks again after each."""
    payment = account.payments[command.intent_id]
    now_ms = envelope.now_ms

    def due(time_ms: int | None) -> bool:
        return time_ms is not None and now_ms >= time_ms

    if needs_lookup(account, payment) and not awaits_lookup(account, payment):
        return request_lookup(account, payment)
    if due(_expiry_ms(account, payment, now_ms)):
        return cancel(payment, "expired")
    if due(_report_due_ms(payment)):
        attempt = payment.attempts[-1]
        silence = Answer("no_answer", reason="the settler did not report in time")
        evidence = Evidence("timer", payment.routed.rail, attempt.key, silence, attempt.permit)
        return weigh(account, payment, evidence, now_ms)
    if step := _under_present_authority(account, payment, now_ms):
        return step
    if due(_case_due_ms(account, payment, command.case_after_ms, now_ms)):
        return open_case(account, payment, "unresolved", now_ms)
    if payment.case is not None and due(_overdue_ms(payment)):
        return [events.CaseOverdue(payment.intent_id, payment.case.id)]
    if due(payment.response_due_ms):
        return [events.ResponseReported(payment.intent_id, None)]
    return []


def _is_shown_paid(account: Account, payment: Payment) -> bool:
    """Whether a bank statement lists a send that a restore lost. Only a person can end it then."""
    is_waiting = payment.status in UNSENT and payment.lookup is None
    return is_waiting and unmatched_case_of(account, payment.intent_id) is not None


def _under_present_authority(account: Account, payment: Payment, now_ms: int) -> list[Event] | None:
    if _is_shown_paid(account, payment):
        return open_case(account, payment, "conflicting_evidence", now_ms)
    if payment.status in UNSENT and not payment.lookup:
        if account.is_frozen(payment):
            return recheck_frozen(account, payment, now_ms)
        return recheck(account, payment, now_ms, sending=False)
    if payment.status is Status.UNKNOWN:  # The policy may since have allowed recovery.
        return back_to_recheck(account, payment, KeyHistory(payment), now_ms)
    return None


def _expiry_ms(account: Account, payment: Payment, now_ms: int) -> int | None:
    if payment.status not in UNSENT or payment.lookup or _is_shown_paid(account, payment):
        return None
    agent = account.agents[payment.terms.agent]
    times = [
        payment.claims.expires_at_ms,
        hold_ends_ms(payment),
        delegation_ends_ms(account, payment),
    ]
    if not agent.is_frozen:  # While it is, the owner may yet extend the policy.
        times.append(approval_deadline_ms(agent, payment, now_ms))
        times.append(account.policy_of(agent.id).valid_until_ms)
        times.append(abandoned_ms(account, payment, now_ms))
    return _earliest(*times)


def _report_due_ms(payment: Payment) -> int | None:
    if payment.status in SENT and KeyHistory(payment).awaits_report:
        return payment.attempts[-1].not_after_ms + REPORT_GRACE_MS
    return None


def _case_due_ms(account: Account, payment: Payment, case_after_ms: int, now_ms: int) -> int | None:
    if payment.case is None and payment.lookup is not None:
        return payment.updated_at_ms + case_after_ms
    if payment.case is not None or payment.status not in _UNDER_WAY:
        return None
    if payment.terms.purchase is not None:  # Until it is sent, it waits for its agent.
        return payment.attempts[-1].at_ms + case_after_ms if payment.status in SENT else None
    due_ms = late_ms(account, payment, case_after_ms, now_ms)
    if payment.status in SENT:  # A pause cannot freeze what has left.
        return _earliest(due_ms, payment.attempts[-1].at_ms + case_after_ms)
    return due_ms


def _overdue_ms(payment: Payment) -> int | None:
    return payment.case.due_at_ms if payment.case and not payment.case.overdue else None


COMMANDS: Final = (
    Command(commands.ReviewPayment, review_payment, roles={"ledger"},
            emits=(events.LookupRequested, events.ApprovalRequested, events.PaymentCancelled,
                   events.EvidenceRecorded, events.OutcomeUnknown, events.SendsRuledOut,
                   events.KeyFenced, events.CaseOpened, events.CaseOverdue, events.CaseClosed,
                   events.ResponseReported), when_late=APPLY, is_stop=False),
)  # fmt: skip
