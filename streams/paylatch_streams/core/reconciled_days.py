"""The days that bank statements have covered, which can show that a payment was never made."""

from datetime import date, timedelta

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import Account
from paylatch_streams.core.context import Context
from paylatch_streams.core.payment import Payment
from paylatch_streams.core.validation import invalid

Span = tuple[str, str]  # A first and a last day.


def note_statement(
    account: Account, command: commands.NoteStatement, context: Context
) -> list[Event]:
    funding, first_day = command.funding, command.first_day
    # A statement of a day that has not ended may lack what is yet to be booked on it.
    last_day = min(command.last_day, _shift(account.today(context.now_ms), -1))
    if first_day > last_day:
        return []
    next_day = _shift(last_day, 1)
    noted: list[Event] = []
    if not _is_covered(account, funding, first_day, last_day):
        noted.append(events.DaysReconciled(funding, first_day, last_day))
    restore = account.setup.restore
    wanted_from = restore.uncovered_from.get(funding) if restore else None
    if restore is not None and wanted_from is not None and first_day <= wanted_from <= last_day:
        is_done = last_day >= restore.last_day
        noted.append(events.StatementCovered(funding, None if is_done else next_day))
    return noted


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
    return not payment.booked_lines and _is_covered(account, payment.routed.funding, *days)


def _is_covered(account: Account, funding: str, first_day: str, last_day: str) -> bool:
    spans = account.reconciled_days.get(funding) or ()
    return any(first <= first_day and last_day <= last for first, last in spans)


def _shift(day: str, days: int) -> str:
    try:
        return (date.fromisoformat(day) + timedelta(days)).isoformat()
    except ValueError:
        raise invalid("last_day", f"{day} is not a date") from None
