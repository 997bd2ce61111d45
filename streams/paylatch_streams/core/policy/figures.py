"""What a decision, or the recheck, must count: the budgets used and the signs of risk."""

from msgspec.structs import replace

from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.payments import Figures, Terms
from paylatch_streams.core.account import EVERY_AGENT, Account
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.budgets.windows import month_of
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.policy.risk import risk_signals


def used(spend: Spend, day: str, today: str, payment: Payment | None = None) -> tuple[int, int]:
    """The totals of today or a later day, and of its month, beside the payment in question.

    A new intent must leave room for every reservation. At the recheck only bookings count: each
    reservation is rechecked in its turn, so under a lowered cap the earliest still go through.
    """
    month = month_of(day)
    daily, monthly = spend.day.booked_in(day), spend.month.booked_in(month)
    if spend.lost_by_day:
        daily += sum(minor for on, minor in spend.lost_by_day.items() if on >= day)
        monthly += sum(minor for on, minor in spend.lost_by_day.items() if month_of(on) >= month)
    if payment is None:
        daily += spend.reserved_in(day, today)
        monthly += spend.reserved_in(month, today)
    elif payment.booked_days:
        if day in payment.booked_days:
            daily -= payment.terms.amount_minor
        if month in map(month_of, payment.booked_days):
            monthly -= payment.terms.amount_minor
    return min(daily, MAX_MINOR), min(monthly, MAX_MINOR)


def figures_at_capture(account: Account, payment: Payment, now_ms: int) -> Figures:
    """Beside what has been sent, it must leave room for the others that are due."""
    terms = payment.terms
    figures = figures_for(account, terms, now_ms, payment)
    today = figures.day

    def due(agent: str, window: str) -> int:
        spend = account.spend_of(agent, terms.currency)
        is_own = payment.due_day is not None and max(payment.due_day, today).startswith(window)
        return spend.reserved_in(window, today) - spend.reserved_minor - is_own * terms.amount_minor

    month = month_of(today)
    return replace(
        figures,
        daily_used_minor=figures.daily_used_minor + due(terms.agent, today),
        monthly_used_minor=figures.monthly_used_minor + due(terms.agent, month),
        account_daily_used_minor=figures.account_daily_used_minor + due(EVERY_AGENT, today),
        account_monthly_used_minor=figures.account_monthly_used_minor + due(EVERY_AGENT, month),
    )


def figures_for(
    account: Account, terms: Terms, now_ms: int, payment: Payment | None = None
) -> Figures:
    day = today = account.today(now_ms)
    policy = account.policy_for(terms)
    if (due_ms := terms.execute_at_ms) is not None and due_ms > now_ms:
        day = account.today(Timetable.of(account, terms.agent).next_open_ms(due_ms))
    own, shared = used(account.spend_of(terms.agent, policy.currency), day, today, payment), (0, 0)
    if caps := account.setup.caps_in(policy.currency):
        shared = used(account.spend_of(EVERY_AGENT, policy.currency), day, today, payment)
    return Figures(day, *own, caps, *shared, risk_signals(account, policy, terms, now_ms, payment))
