"""Opens an approval round, and keeps what voided the one before it."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.evolve import change_of
from paylatch_streams.core.payments.state import ApprovalRound, Payment, VoidedRound

# Beside these, the cause is the name of a rule.
DESTINATION_CHANGED: Final = "destination_changed"
FUNDING_CHANGED: Final = "funding_changed"
MORE_APPROVALS: Final = "more_approvals_required"
APPROVER_REVOKED: Final = "approver_revoked"


def open_round(account: Account, payment: Payment, event: e.ApprovalRequested, at_ms: int) -> None:
    before = payment.approval
    voided = VoidedRound(_causes(before, payment, event), payment.routed) if before else None
    payment.route = event.route
    payment.checkout = None  # Its gateway does not wait for a person, so it would carry nothing.
    deadline_clock_ms = account.agents[payment.terms.agent].clock_ms(at_ms) + event.ttl_ms
    payment.approval = ApprovalRound(
        event.round,
        event.escalations,
        event.required,
        deadline_clock_ms,
        change_of(account, payment),
        voided,
    )


def _causes(before: ApprovalRound, payment: Payment, event: e.ApprovalRequested) -> tuple[str, ...]:
    was, now = payment.routed, event.route
    causes = []
    if (was.destination, was.original_ref) != (now.destination, now.original_ref):
        causes.append(DESTINATION_CHANGED)
    if (was.funding, was.source) != (now.funding, now.source):
        causes.append(FUNDING_CHANGED)
    causes += (check.rule for check in event.escalations if not before.covers(check))
    if event.required > before.required:
        causes.append(MORE_APPROVALS)
    return tuple(dict.fromkeys(causes)) or (APPROVER_REVOKED,)
