"""What an authorized payment waits for before it may be sent, and until when."""

from typing import Final, Literal

import msgspec

from paylatch_schemas.policy import Hours
from paylatch_streams.core.account import Account
from paylatch_streams.core.budgets.hours import is_open_at, next_open_ms
from paylatch_streams.core.payments.state import Payment, Status

Wait = Literal["due_date", "capture", "hours"]

HOLD_LIFE_MS: Final = 7 * 86_400_000  # Unless the intent has `expires_at`.


class Timetable(msgspec.Struct, frozen=True, gc=False):
    """When an agent's payments may be sent, under its present policy."""

    hours: Hours | None
    timezone: str

    @classmethod
    def of(cls, account: Account, agent: str) -> "Timetable":
        return cls(account.policy_of(agent).hours, account.setup.timezone)

    def next_open_ms(self, at_ms: int) -> int:
        return next_open_ms(self.hours, self.timezone, at_ms) if self.hours else at_ms

    def waits_for(self, payment: Payment, now_ms: int) -> Wait | None:
        if payment.status is not Status.AUTHORIZED:
            return None
        if payment.awaits_capture:
            return "capture"
        if now_ms < (payment.terms.execute_at_ms or 0):
            return "due_date"
        return None if is_open_at(self.hours, self.timezone, now_ms) else "hours"

    def ready_ms(self, payment: Payment, at_ms: int) -> int | None:
        """The first time from then on at which it waits for nothing. None until its capture."""
        if payment.awaits_capture:
            return None
        return self.next_open_ms(max(at_ms, payment.terms.execute_at_ms or 0))


def late_ms(account: Account, payment: Payment, span_ms: int, now_ms: int) -> int | None:
    """When it has been free to go for this long. Neither a pause nor a wait counts."""
    agent = account.agents[payment.terms.agent]
    if agent.is_frozen:
        return None
    timetable = Timetable.of(account, agent.id)
    since_ms = agent.when_clock_reads(payment.authorized_clock_ms, now_ms)
    since_ms = max(since_ms, agent.hours_changed_at_ms)
    has_had_hours = timetable.hours or agent.hours_changed_at_ms >= payment.authorized_at_ms
    if has_had_hours or payment.terms.execute_at_ms:  # A pause may have outlasted its wait.
        since_ms = max(since_ms, agent.resumed_at_ms)
    if (ready_ms := timetable.ready_ms(payment, since_ms)) is None:
        return None
    # If the hours close first, it gets the next window too, and no third.
    opening_ms = timetable.next_open_ms(ends_ms := ready_ms + span_ms)
    return ends_ms if opening_ms == ends_ms else opening_ms + span_ms


def hold_ends_ms(payment: Payment) -> int | None:
    """When a hold that is never captured expires."""
    if not payment.awaits_capture or payment.status is not Status.AUTHORIZED:
        return None
    since_ms = max(payment.authorized_at_ms, payment.terms.execute_at_ms or 0)
    return payment.claims.expires_at_ms or since_ms + HOLD_LIFE_MS


def delegation_ends_ms(account: Account, payment: Payment) -> int | None:
    name = payment.terms.delegation
    return account.delegations[name].terms.expires_at_ms if name else None
