"""What a payment takes of a budget in each status. Every change of status passes through here."""

from msgspec.structs import replace

from paylatch_schemas.entry import BrokenJournal
from paylatch_streams.core.account import EVERY_AGENT, Account, spend_key
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.budgets.windows import month_of
from paylatch_streams.core.mandates.evolve import count_in_run
from paylatch_streams.core.payments.duplicates.index import index_final_price, index_payment
from paylatch_streams.core.payments.purchases import count_for_seller
from paylatch_streams.core.payments.state import (
    COUNTED,
    NOTHING_MOVED,
    OPEN,
    SPENT,
    TRANSITIONS,
    UNSENT,
    Payment,
    Status,
)
from paylatch_streams.core.payments.trail import extend_trail


def move(account: Account, payment: Payment, status: Status, reason: str | None = None) -> None:
    before = payment.status
    if status not in TRANSITIONS[before]:
        raise BrokenJournal(
            f"payment {payment.intent_id} of account {account.id} cannot go from {before} "
            f"to {status}"
        )
    payment.status, payment.reason = status, reason

    if reserving := (status in UNSENT) - (before in UNSENT):
        for spend in _budgets(account, payment):
            spend.reserve(payment.due_day, reserving * payment.terms.amount_minor)
    if opening := (status in OPEN) - (before in OPEN):
        key = spend_key(payment.terms.agent, payment.terms.currency)
        account.spend.edit(key, Spend.nothing).open_count += opening
    if account.decides:
        index_payment(account, payment, before)
    extend_trail(account, payment, before)
    if payment.terms.purchase is not None:
        count_for_seller(account, payment, before)
    if payment.terms.run is not None and status is not Status.DENIED:
        count_in_run(account, payment, payment.terms.run, before)
    if payment.terms.delegation is not None:
        spending = (status in SPENT) - (before in SPENT)
        _count_in_delegations(account, payment, spending * payment.terms.amount_minor)
    if payment.terms.payee is None and (undoing := (status in COUNTED) - (before in COUNTED)):
        original = payment.terms.counterparty
        undone_minor = account.undone_minor.get(original) or 0
        account.undone_minor.put(original, undone_minor + undoing * payment.terms.amount_minor)
    # A return is absent here: money that comes back does not refill a cap.
    if payment.booked_days and (status in UNSENT or status in NOTHING_MOVED):
        _release(account, payment)


def reduce_to(account: Account, payment: Payment, amount_minor: int) -> None:
    """A hold becomes a payment of its final price, and every budget gets the rest back."""
    freed_minor = payment.terms.amount_minor - amount_minor
    if not payment.awaits_capture or freed_minor < 0:
        raise BrokenJournal(
            f"payment {payment.intent_id} of account {account.id} has no such hold to capture"
        )
    for spend in _budgets(account, payment):
        spend.reserve(payment.due_day, -freed_minor * (payment.status in UNSENT))
        if day := max(payment.booked_days, default=None):  # Only after a restore.
            spend.day.release(day, freed_minor)
            spend.month.release(month_of(day), freed_minor)
    if payment.status in SPENT:
        _count_in_delegations(account, payment, -freed_minor)
        if payment.terms.run is not None:
            mandate = account.mandates.edit(account.runs[payment.terms.run].mandate)
            mandate.spent_minor -= freed_minor
    payment.hold_minor = payment.terms.amount_minor
    payment.terms = replace(payment.terms, amount_minor=amount_minor)
    if account.decides and freed_minor:
        index_final_price(account, payment)


def _count_in_delegations(account: Account, payment: Payment, amount_minor: int) -> None:
    for name in payment.lineage if amount_minor else ():
        account.delegations.edit(name).spent_minor += amount_minor


def book(account: Account, payment: Payment, day: str | None) -> None:
    """A resend on a later day is booked there too, since either request may be the one to pay."""
    if day is None or day in payment.booked_days:
        return
    is_new_month = month_of(day) not in map(month_of, payment.booked_days)
    for spend in _budgets(account, payment):
        spend.day.book(day, payment.terms.amount_minor)
        if is_new_month:
            spend.month.book(month_of(day), payment.terms.amount_minor)
    payment.booked_days += (day,)


def _release(account: Account, payment: Payment) -> None:
    # Only the latest window is counted at all, so only the latest booking can be credited.
    day = max(payment.booked_days)
    for spend in _budgets(account, payment):
        spend.day.release(day, payment.terms.amount_minor)
        spend.month.release(month_of(day), payment.terms.amount_minor)
    payment.booked_days = ()


def _budgets(account: Account, payment: Payment) -> list[Spend]:
    terms = payment.terms
    if terms.reverses is not None:  # Its money comes in.
        return []
    return [
        account.spend.edit(spend_key(terms.agent, terms.currency), Spend.nothing),
        account.spend.edit(spend_key(EVERY_AGENT, terms.currency), Spend.nothing),
    ]
