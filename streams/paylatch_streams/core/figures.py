"""How much of a budget a decision, or the gate, must count as used."""

from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.payments import Figures
from paylatch_streams.core.account import Account
from paylatch_streams.core.budget import Spend, month_of
from paylatch_streams.core.payment import Payment


def used(spend: Spend, day: str, payment: Payment | None = None) -> tuple[int, int]:
    """The day's and the month's totals, beside the payment in question.

    A new intent must leave room for every reservation. At the gate only bookings count: each
    reservation meets the gate in its turn, so under a lowered cap the earliest still go through.
    """
    month = month_of(day)
    daily, monthly = spend.day.booked_in(day), spend.month.booked_in(month)
    if payment is None:
        daily += spend.reserved_minor
        monthly += spend.reserved_minor
    else:
        if day in payment.booked_days:
            daily -= payment.terms.amount_minor
        if month in map(month_of, payment.booked_days):
            monthly -= payment.terms.amount_minor
    return min(daily, MAX_MINOR), min(monthly, MAX_MINOR)


def figures_for(
    account: Account, agent: str, now_ms: int, payment: Payment | None = None
) -> Figures:
    day = account.today(now_ms)
    spend = account.spend_of(agent, account.policy_of(agent).currency)
    return Figures(day, *used(spend, day, payment))
