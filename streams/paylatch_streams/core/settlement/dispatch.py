"""Which call to a rail each payment needs next, and when.

Only sends are journaled before they are made. The other calls can safely be retried, so
their leases live here and are simply lost in a restart.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Final, NamedTuple

import msgspec

from paylatch_schemas.settling import NO_PERMIT, Action, Job, Offer, RailProfile
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.state import SENT, Payment, Status
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.restore.lookups import needs_lookup
from paylatch_streams.core.restore.lost_signatures import order_to_ask_about
from paylatch_streams.core.settlement.permits import PERMIT_LIFE_MS, permit_life_ms
from paylatch_streams.core.settlement.watching import WATCH_MS, watch_gap_ms
from paylatch_streams.core.timer_queue import FairTimerQueue, Ref

DEFAULT_CASE_AFTER_MS: Final = 900_000
_FIRST_BACKOFF_MS: Final = 500
_MAX_BACKOFF_MS: Final = 60_000
_FAST_RETRIES: Final = 30
_MAX_INQUIRY_GAP_MS: Final = 300_000
_MAX_STOPPED_AT_ONCE: Final = 500


class _Lease(NamedTuple):
    until_ms: int
    action: Action


def _backoff_ms(payment: Payment) -> int:
    if payment.terms.purchase is not None:
        return 0  # Each send needs a new checkout, so its agent sets the pace.
    sends = len(payment.attempts)
    if sends > _FAST_RETRIES:  # So that a payment's attempts last through an outage of 40 hours.
        return (sends - _FAST_RETRIES) * _MAX_BACKOFF_MS
    return min(_MAX_BACKOFF_MS, _FIRST_BACKOFF_MS << min(sends - 1, 16)) if sends else 0


def _inquiry_gap_ms(payment: Payment, rail: RailProfile, at_ms: int) -> int:
    """The gap grows with the time since the send."""
    silence_ms = at_ms - payment.attempts[-1].at_ms
    return max(rail.inquire_after_ms, min(silence_ms // 4, _MAX_INQUIRY_GAP_MS))


class Dispatcher:
    def __init__(
        self,
        find: Callable[[Ref], tuple[Account, Payment]],
        permit: Callable[[Account, Payment, RailProfile, int], bool],
    ) -> None:
        """`permit` runs the recheck, journals the result and says whether a send may go out."""
        self._find = find
        self._permit = permit
        self._sends: defaultdict[str, FairTimerQueue] = defaultdict(FairTimerQueue)
        self._recoveries: defaultdict[str, FairTimerQueue] = defaultdict(FairTimerQueue)
        self._leases: dict[Ref, _Lease] = {}

    def plan(self, account: Account, payment: Payment, *, changed: bool) -> None:
        if payment.route is None:
            return
        ref = (account.id, payment.intent_id)
        if changed:
            self._leases.pop(ref, None)
        ready = payment.status is Status.AUTHORIZED and not (
            account.setup.is_held or needs_lookup(account, payment) or account.is_frozen(payment)
        )
        send_ms = payment.updated_at_ms + _backoff_ms(payment) if ready else None
        if ready and payment.preparing_key is not None and ref in self._leases:
            send_ms = self._leases[ref].until_ms
        self._plan_send(account, payment, send_ms)
        self._recoveries[payment.route.rail].set(ref, self._recovery_ms(ref, payment))

    def _plan_send(self, account: Account, payment: Payment, at_ms: int | None) -> None:
        if at_ms is not None:
            at_ms = Timetable.of(account, payment.terms.agent).ready_ms(payment, at_ms)
        self._sends[payment.routed.rail].set((account.id, payment.intent_id), at_ms)

    def heard_nothing_new(self, account: Account, payment: Payment, now_ms: int) -> None:
        ref = (account.id, payment.intent_id)
        if (lease := self._leases.get(ref)) is None:
            return
        if payment.watch is not None:
            gap_ms = watch_gap_ms(payment, now_ms)
        elif payment.status not in SENT or payment.rail is None:
            gap_ms = min(_MAX_BACKOFF_MS, max(_FIRST_BACKOFF_MS, now_ms - payment.updated_at_ms))
        else:
            gap_ms = _inquiry_gap_ms(payment, payment.rail, now_ms)
        self._leases[ref] = _Lease(now_ms + gap_ms, lease.action)
        self.plan(account, payment, changed=False)

    def next_due_ms(self, offer: Offer) -> int | None:
        queues = [self._recoveries[offer.rail.name]] if offer.room else []
        if offer.room and offer.sends:
            queues.append(self._sends[offer.rail.name])
        return min((due for q in queues if (due := q.next_due_ms()) is not None), default=None)

    def first_due_ms(self) -> int | None:
        """When any rail next needs a call."""
        queues = (*self._sends.values(), *self._recoveries.values())
        return min((due for q in queues if (due := q.next_due_ms()) is not None), default=None)

    def take_jobs(self, offer: Offer, now_ms: int) -> list[Job]:
        """Recovery goes first, but leaves half of the room to sends that are waiting."""
        jobs: list[Job] = []
        sends = self._sends[offer.rail.name]
        sends_left = min(offer.sends, offer.room)
        next_send_ms = sends.next_due_ms()
        sends_wait = next_send_ms is not None and next_send_ms <= now_ms
        recovery_room = offer.room - (min(sends_left, offer.room // 2) if sends_wait else 0)

        while len(jobs) < recovery_room and (
            ref := self._recoveries[offer.rail.name].pop_due(now_ms)
        ):
            jobs.append(self._recover(ref, offer.rail, now_ms, may_send=sends_left > 0))
            sends_left -= jobs[-1].action == "send"

        stopped = 0
        while sends_left and len(jobs) < offer.room and stopped < _MAX_STOPPED_AT_ONCE:
            if (ref := sends.pop_due(now_ms)) is None:
                break
            account, payment = self._find(ref)
            if job := self._start(account, payment, _profile(offer.rail, payment), now_ms):
                jobs.append(job)
                sends_left -= 1
            else:
                stopped += 1
        return jobs

    def _start(
        self, account: Account, payment: Payment, rail: RailProfile, now_ms: int
    ) -> Job | None:
        if Timetable.of(account, payment.terms.agent).waits_for(payment, now_ms):
            self._plan_send(account, payment, now_ms)  # The hours closed while it was queued.
            return None
        if self._permit(account, payment, rail, now_ms):
            return _job("send", account, payment)
        may_go_on = payment.status is Status.AUTHORIZED and not account.is_frozen(payment)
        if may_go_on and payment.preparing_key is not None:
            return self._lease("prepare", account, payment, rail, now_ms)
        return None

    def _lease(
        self, action: Action, account: Account, payment: Payment, rail: RailProfile, now_ms: int
    ) -> Job:
        until_ms = now_ms + PERMIT_LIFE_MS + rail.timeout_ms
        self._leases[account.id, payment.intent_id] = _Lease(until_ms, action)
        self.plan(account, payment, changed=False)
        return _job(action, account, payment)

    def _recovery_ms(self, ref: Ref, payment: Payment) -> int | None:
        if payment.lookup is not None:
            return self._leases[ref].until_ms if ref in self._leases else payment.updated_at_ms
        if payment.watch is not None:
            due_ms = payment.updated_at_ms + watch_gap_ms(payment, payment.updated_at_ms)
            due_ms = self._leases[ref].until_ms if ref in self._leases else due_ms
            return due_ms if due_ms < payment.watched_from_ms + WATCH_MS else None
        if payment.status not in SENT or payment.rail is None:
            return None
        if payment.order is None or payment.order.key != payment.attempts[-1].key:
            return None  # The doubt is about a fenced key, and has a case. This order is unsent.
        history = KeyHistory(payment)
        if history.awaits_report:
            return None
        if lease := self._leases.get(ref):
            return lease.until_ms
        if history.not_found:
            return payment.updated_at_ms + (0 if payment.rail.can_fence else _backoff_ms(payment))
        return payment.updated_at_ms + _inquiry_gap_ms(payment, payment.rail, payment.updated_at_ms)

    def _recover(self, ref: Ref, rail: RailProfile, now_ms: int, *, may_send: bool) -> Job:
        account, payment = self._find(ref)
        rail = _profile(rail, payment)
        if payment.lookup or payment.watch:
            return self._lease("inquire", account, payment, rail, now_ms)
        if may_send and self._permit(account, payment, rail, now_ms):
            return _job("send", account, payment)
        history = KeyHistory(payment)
        # A fence that got no answer is followed by a lookup, in case only fencing is broken.
        just_fenced = ref in self._leases and self._leases[ref].action == "fence"
        fence = rail.can_fence and history.may_have_been_fenced and history.not_found
        action: Action = "fence" if fence and not just_fenced else "inquire"
        return self._lease(action, account, payment, rail, now_ms)


def _profile(rail: RailProfile, payment: Payment) -> RailProfile:
    return msgspec.structs.replace(
        rail.for_order(is_refund=payment.terms.payee is None), refunds=None
    )


def _job(action: Action, account: Account, payment: Payment) -> Job:
    last_sent = payment.attempts[-1].key if payment.attempts else None
    unsent = payment.watch if payment.watch and payment.watch.key != last_sent else None
    if order := payment.lookup or unsent:
        return Job(action, payment.routed.rail, account.id, NO_PERMIT, order, 0, PERMIT_LIFE_MS)
    if payment.order is None:
        raise LookupError(f"payment {payment.intent_id} has never been permitted")
    if action == "prepare":
        return Job(
            action, payment.routed.rail, account.id, NO_PERMIT, payment.order, 0, PERMIT_LIFE_MS
        )
    attempt = payment.attempts[-1]
    life_ms = permit_life_ms(payment) if action == "send" else PERMIT_LIFE_MS
    rail = payment.routed.rail
    order = order_to_ask_about(account, payment, payment.order)
    return Job(action, rail, account.id, attempt.permit, order, attempt.not_after_ms, life_ms)
