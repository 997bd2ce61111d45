"""Counts what is open in a shard, a little at a time, so that no payment waits for it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.state import due_ms_of_place
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.payments.waiting import Timetable


@dataclass
class Census:
    payments: Counter[Status] = field(default_factory=Counter)
    oldest_unknown_ms: int | None = None
    open_cases: int = 0
    overdue_cases: int = 0
    held_accounts: int = 0

    def take(self, replica: Replica, now_ms: int) -> Iterator[None]:
        """Yields wherever the shard may work in between. It reads nothing that has ended."""
        for account in list(replica.accounts()):
            self.held_accounts += account.setup.is_held
            for payment in account.payments.in_memory():  # A shard keeps every live one there.
                self._count_payment(account, payment, now_ms)
                yield
            for place, _ in account.open_unmatched.items():
                self._count_case(due_ms_of_place(place), now_ms)
                yield
            yield

    def _count_payment(self, account: Account, payment: Payment, now_ms: int) -> None:
        timetable = Timetable.of(account, payment.terms.agent)
        if timetable.waits_for(payment, now_ms) is None:  # A wait is no backlog.
            self.payments[payment.status] += 1
        if payment.case is not None:
            self._count_case(payment.case.due_at_ms, now_ms)
        if payment.status is Status.UNKNOWN:
            since_ms = _unknown_since_ms(payment, timetable)
            self.oldest_unknown_ms = min(since_ms, self.oldest_unknown_ms or since_ms)

    def _count_case(self, due_at_ms: int, now_ms: int) -> None:
        self.open_cases += 1
        self.overdue_cases += due_at_ms <= now_ms


def _unknown_since_ms(payment: Payment, timetable: Timetable) -> int:
    """From the first send, or each resend would make it look new."""
    if not payment.attempts:  # A restore lost them. None came before it was free to go.
        free_ms = max(payment.created_at_ms, payment.authorized_at_ms)
        return timetable.ready_ms(payment, free_ms) or free_ms
    if timetable.hours is None:
        return payment.attempts[0].at_ms
    # After a send that is proved not to have run, it may have waited for the next window.
    in_doubt = KeyHistory(payment).may_have_run
    sends = [each for each in payment.attempts if each.permit in in_doubt] or payment.attempts
    return sends[0].at_ms
