"""The days that bank statements have covered, and those that the owner has locked.

Covered days can show that a payment was never made.
"""

from datetime import date, timedelta
from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.core.tables import Stamp

Span = tuple[str, str]  # A first and a last day.

EVERY_CURRENCY: Final = ""
_LONG_WEEKEND_DAYS: Final = 5


def note_statement(
    account: Account, command: commands.NoteStatement, envelope: Envelope
) -> list[Event]:
    funding, first_day = command.funding, command.first_day
    # A statement of a day that has not ended may lack what is yet to be booked on it.
    last_day = min(command.last_day, _shift(account.today(envelope.now_ms), -1))
    if first_day > last_day:
        return []
    next_day = _shift(last_day, 1)
    noted: list[Event] = []
    if not _is_within(account.reconciled_days.get(funding) or [], first_day, last_day):
        noted.append(events.DaysReconciled(funding, first_day, last_day))
    restore = account.setup.restore
    wanted_from = restore.uncovered_from.get(funding) if restore else None
    if restore is not None and wanted_from is not None and first_day <= wanted_from <= last_day:
        is_done = last_day >= restore.last_day
        noted.append(events.StatementCovered(funding, None if is_done else next_day))
    return noted


def note_period(account: Account, command: commands.NotePeriod, envelope: Envelope) -> list[Event]:
    funding, first_day = check_funding(account, command.funding), _shift(command.first_day, 0)
    latest = _shift(account.today(envelope.now_ms), 0 if command.is_final else -1)
    last_day = min(_shift(command.last_day, 0), latest)
    spans = (account.imported_days.get(funding) or {}).get(command.currency or EVERY_CURRENCY, [])
    if first_day > last_day or with_days(spans, first_day, last_day) == spans:
        return []
    return [events.PeriodImported(funding, first_day, last_day, command.currency)]


def imported_days(account: Account, funding: str) -> dict[str, list[Span]]:
    """By currency. Where no period was noted, the days that were reconciled stand in."""
    noted = account.imported_days.get(funding)
    return noted or {EVERY_CURRENCY: account.reconciled_days.get(funding) or []}


def lock_period(account: Account, command: commands.LockPeriod, envelope: Envelope) -> list[Event]:
    check_lockable(account, last_day := _shift(command.last_day, 0), envelope.now_ms)
    return [] if last_day == account.setup.locked_through else [events.PeriodLocked(last_day)]


def check_lockable(account: Account, last_day: str, now_ms: int) -> None:
    locked = account.setup.locked_through
    if last_day >= account.today(now_ms):
        raise invalid("last_day", "only a day that has ended can be locked")
    if locked is not None and last_day < locked:
        detail = f"The books are locked through {locked}, and a lock is never taken back."
        raise Refusal("conflict", "period_locked", detail, "last_day")


def _days_reconciled(account: Account, event: events.DaysReconciled, _: Stamp) -> None:
    spans = account.reconciled_days.get(event.funding) or []
    account.reconciled_days.put(event.funding, with_days(spans, event.first_day, event.last_day))


def _period_imported(account: Account, event: events.PeriodImported, _: Stamp) -> None:
    noted, currency = imported_days(account, event.funding), event.currency or EVERY_CURRENCY
    spans = with_days(noted.get(currency, []), event.first_day, event.last_day)
    account.imported_days.put(event.funding, {**noted, currency: spans})


def _period_locked(account: Account, event: events.PeriodLocked, _: Stamp) -> None:
    account.setups.edit(ONLY).locked_through = event.last_day


def with_days(spans: list[Span], first_day: str, last_day: str) -> list[Span]:
    """In order, and joined wherever they touch."""
    joined: list[Span] = []
    for first, last in sorted([*spans, (first_day, last_day)]):
        if joined and first <= _shift(joined[-1][1], 1):
            joined[-1] = (joined[-1][0], max(joined[-1][1], last))
        else:
            joined.append((first, last))
    return joined


def days_to_rule_out(account: Account, payment: Payment, now_ms: int) -> Span:
    """From its first send to yesterday, and at least to the day after the latest news of it."""
    first_ms = payment.attempts[0].at_ms if payment.attempts else payment.created_at_ms
    pending = (seen for seen in payment.observations if seen.evidence.answer.result == "pending")
    times_ms = [each.at_ms for each in payment.attempts] + [seen.at_ms for seen in pending]
    last_day = account.today(max(times_ms, default=first_ms))
    if account.setup.restore is not None:  # Lost entries may have sent it until the restore.
        last_day = max(last_day, account.setup.restore.last_day)
    return account.today(first_ms), max(_shift(last_day, 1), _shift(account.today(now_ms), -1))


def statements_rule_out(account: Account, payment: Payment, now_ms: int) -> bool:
    days = days_to_rule_out(account, payment, now_ms)
    is_reconciled = _is_within(account.reconciled_days.get(payment.routed.funding) or [], *days)
    return not payment.booked_lines and is_reconciled and _is_imported(account, payment, days)


def due_on(account: Account, payment: Payment) -> str:
    """The day from which the bank is expected to book its settlement, or its return.

    A slow rail's payment is due only once the rail says so. If a restore lost the send, the
    rail's news is all there is to go by.
    """
    result = "returned" if payment.status is Status.RETURNED else "succeeded"
    sends = [each.at_ms for each in payment.attempts if each.key == payment.paid_key]
    news = [seen for seen in payment.observations if seen.evidence.key == payment.paid_key]
    told = [seen.at_ms for seen in news if seen.evidence.answer.result == result]
    was_slow = result == "returned" or any(s.evidence.answer.result == "pending" for s in news)
    known = [*sends, *told[:1]] if was_slow or not sends else sends
    known = known or [seen.at_ms for seen in news[:1]]
    return account.today(max(known, default=payment.updated_at_ms))


def days_to_find(account: Account, payment: Payment) -> Span:
    """The booking days on which a statement would list what the rail reported."""
    first_ms = payment.attempts[0].at_ms if payment.attempts else payment.created_at_ms
    return account.today(first_ms), _shift(due_on(account, payment), _LONG_WEEKEND_DAYS)


def statements_lack(account: Account, payment: Payment) -> bool:
    is_missing = payment.found_missing and payment.awaits_line
    return is_missing and _is_imported(account, payment, days_to_find(account, payment))


def _is_imported(account: Account, payment: Payment, days: Span) -> bool:
    noted = imported_days(account, payment.routed.funding)
    spans = noted.get(EVERY_CURRENCY, [])
    for span in noted.get(payment.terms.currency, []):
        spans = with_days(spans, *span)
    return _is_within(spans, *days)


def _is_within(spans: list[Span], first_day: str, last_day: str) -> bool:
    return any(first <= first_day and last_day <= last for first, last in spans)


def _shift(day: str, days: int) -> str:
    try:
        return (date.fromisoformat(day) + timedelta(days)).isoformat()
    except (ValueError, OverflowError):
        raise invalid("last_day", f"{day} is not a date") from None


COMMANDS: Final = (
    Command(commands.NoteStatement, note_statement, roles={"owner"},
            emits=(events.DaysReconciled, events.StatementCovered), when_late=APPLY, is_stop=False),
    Command(commands.NotePeriod, note_period, roles={"owner"},
            emits=(events.PeriodImported,), when_late=APPLY, is_stop=False),
    Command(commands.LockPeriod, lock_period, roles={"owner"},
            emits=(events.PeriodLocked,), when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.DaysReconciled, _days_reconciled, rechecks=Rechecks.NOTHING),
    OnEvent(events.PeriodImported, _period_imported, rechecks=Rechecks.NOTHING),
    OnEvent(events.PeriodLocked, _period_locked, rechecks=Rechecks.NOTHING),
)
