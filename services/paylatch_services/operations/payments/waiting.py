"""What a payment waits for before it is sent, or will wait for once it is approved."""

from typing import NamedTuple, Self

from msgspec.structs import replace

from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import Status
from paylatch_streams.core.payments.waiting import Wait


class Waiting(NamedTuple):
    cause: Wait
    until_ms: int  # When it is sent, or its hold expires.
    is_outside_hours: bool  # They are closed now or, if it is due later, then.
    expires_first_ms: int | None  # If it is cancelled before the wait is over.

    @classmethod
    def of(cls, snapshot: Snapshot, now_ms: int) -> Self | None:
        payment = snapshot.payment
        if payment.status is Status.AWAITING_APPROVAL:
            approved = replace(payment, status=Status.AUTHORIZED, authorized_at_ms=now_ms)
            snapshot = replace(snapshot, payment=approved)
        cause, until_ms = snapshot.waits_for(now_ms), snapshot.waits_until_ms(now_ms)
        if cause is None or until_ms is None:
            return None
        if cause == "capture":
            return cls(cause, until_ms, is_outside_hours=False, expires_first_ms=None)
        ready_ms = snapshot.timetable.ready_ms(payment, now_ms) or until_ms
        first_ms = until_ms if snapshot.expires_first(now_ms) else None
        return cls(cause, ready_ms, ready_ms != payment.terms.execute_at_ms, first_ms)
