"""What waits for a signature, as the lists show it."""

from typing import NamedTuple, Self

from paylatch_streams.archive.database import Archive
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import unsigned_changes
from paylatch_streams.core.accounts.payees.requests import (
    approvals_needed_for,
    people_approving_request,
)
from paylatch_streams.core.accounts.payees.state import Payee, PayeeRequest
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.policy.approvals import (
    approval_deadline_ms,
    approvals_needed,
    people_approving,
)
from paylatch_streams.ledger.clock import wall_ms


class Tally(NamedTuple):
    people: set[str]  # Whose approvals count.
    needed: int


class PaymentRow(NamedTuple):
    payment: Payment
    names: dict[str, str]  # Its payee's, by ID, if that is saved.
    is_frozen: bool
    tally: Tally | None  # This and the next are None unless it awaits approval.
    deadline_ms: int | None

    @classmethod
    def of(cls, account: Account, intent_id: str) -> Self:
        payment, tally = account.payments[intent_id], None
        if payment.status is Status.AWAITING_APPROVAL:
            tally = Tally(people_approving(account, payment), approvals_needed(account, payment))
        deadline_ms = approval_deadline_ms(account.agents[payment.terms.agent], payment, wall_ms())
        names = payee_names(account, payment)
        return cls(payment, names, account.is_frozen(payment), tally, deadline_ms)


class RequestRow(NamedTuple):
    request: PayeeRequest
    tally: Tally

    @classmethod
    def of(cls, account: Account, request: PayeeRequest) -> Self:
        people = people_approving_request(account, request)
        return cls(request, Tally(people, approvals_needed_for(account, request)))


def payee_names(account: Account, payment: Payment) -> dict[str, str]:
    """A seller is no payee, even if one is saved under its host."""
    payee = None if payment.terms.purchase else account.payees.get(payment.terms.payee or "")
    return {payee.id: payee.name} if payee else {}


def waiting_payments(
    archive: Archive, account: Account, before_seq: int | None, limit: int
) -> list[PaymentRow]:
    """Newest first."""
    found = archive.payments(account.id, PaymentFilter(Status.AWAITING_APPROVAL), before_seq, limit)
    return [PaymentRow.of(account, intent_id) for intent_id in found]


def changed_payees(archive: Archive, account: Account) -> list[Payee]:
    payees = (account.payees[id] for id in archive.payee_index.with_changes(account.id))
    return [payee for payee in payees if unsigned_changes(account, payee)]
