"""One shard of the ledger: requests and time go in, sealed entries and replies come out.

Nothing that it returns may leave the process until the entries in its outbox are committed.
"""

from typing import Final, NamedTuple

import msgspec

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.entry import FORMAT, Entry, seal
from paylatch_schemas.identifiers import account_tag, is_account_tag, tag_of_provider_key
from paylatch_schemas.settling import Job, Offer, RailProfile
from paylatch_schemas.times import format_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import Rechecks
from paylatch_streams.core.engine.callers import recognise
from paylatch_streams.core.engine.quota import Quota
from paylatch_streams.core.engine.replica import Replica, accounts_to_hold
from paylatch_streams.core.engine.replies import MOST_JOBS_IN_A_REPLY, Refused, Reply, fit_for_reply
from paylatch_streams.core.engine.router import EVENTS, decide
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.envelope import ON_PROPOSALS_LANE, Envelope, ledger_envelope
from paylatch_streams.core.mandates.runs import next_mandate_review_ms
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.core.restore.holding import refuse_to_end_unpaid
from paylatch_streams.core.settlement.dispatch import DEFAULT_CASE_AFTER_MS, Dispatcher
from paylatch_streams.core.settlement.permits import PERMIT_LIFE_MS
from paylatch_streams.core.settlement.settlers import SettlerRegistry
from paylatch_streams.core.settlement.timers import next_review_ms
from paylatch_streams.core.timer_queue import Ref, TimerQueue

# Who may make the requests that `decide` does not judge.
_ASKED_BY: Final[dict[type, tuple[str, ...]]] = {
    c.RequestWork: ("settler",),
    c.AttestJournal: ("operator", "notary"),
    c.Identify: ("token", "session"),
}

_MOST_STEPS_BEFORE_A_COMMAND: Final = 10  # A revocation must not wait for a long backlog.
_RECOVERY_CALLS: Final = ("prepare", "inquire", "fence")

# A permit's life runs from when its settler asked, so a long wait would use it up.
_MAX_WORK_WAIT_MS: Final = PERMIT_LIFE_MS // 2


class Sealed(msgspec.Struct, gc=False):
    entry: Entry
    line: bytes
    attachment: Attachment | None


class _Waiting(NamedTuple):
    request: c.Request
    offers: tuple[Offer, ...]
    deadline_ms: int


def tag_of_request(request: c.Request) -> str | None:
    """The tag of the account that a request concerns, if it concerns one."""
    if isinstance(request.command, c.ReportEvidence):
        return tag_of_provider_key(request.command.evidence.key)
    if isinstance(request.command, c.Identify):
        return request.command.tag if is_account_tag(request.command.tag) else None
    return account_tag(request.account) if request.account else None


class Shard:
    def __init__(self, replica: Replica, most_open: int = 0, quota: Quota | None = None) -> None:
        self.replica = replica
        self._quota = quota or Quota()
        # While lost entries may have paid a payment, no timer or command may end it unpaid.
        self.may_have_lost_tail = False
        self._most_open = most_open
        self.latest_ms = max((account.head.at_ms for account in replica.accounts()), default=0)
        self._outbox: list[Sealed] = []
        self._reviews = TimerQueue()
        self._dispatcher = Dispatcher(self._find, self._permit)
        self._waiting: dict[str, _Waiting] = {}
        self.settlers = SettlerRegistry()
        self._case_after_ms: dict[str, int] = {}
        self._to_review = {account.id for account in replica.accounts()}
        self._runs_and_tasks_to_review: set[str] = set()
        self._mandates = TimerQueue()
        for account in replica.accounts():
            for mandate_id, _ in account.live_mandates.items():
                self._schedule_mandate(account, mandate_id)
            for intent_id, _ in account.watched.items():
                self._dispatcher.plan(account, account.payments[intent_id], changed=False)

    def take_entries(self) -> list[Sealed]:
        entries, self._outbox = self._outbox, []
        return entries

    def handle(self, request: c.Request, now_ms: int, *, is_proposal: bool = False) -> Reply | None:
        """The answer, unless it has to wait. Encode it at once: it shares state that changes."""
        now_ms = self._advance(now_ms)
        command = request.command
        if isinstance(command, c.Ping):
            return Reply(request.id, rail_statuses=self.settlers.rail_statuses(now_ms))
        reply, kind = Reply(request.id), request.caller.kind
        try:
            if kind not in _ASKED_BY.get(type(command), (kind,)):
                raise Refusal("forbidden", "forbidden", f"The {kind} role may not do this.")
            if isinstance(command, c.RequestWork):
                self._queue_settler(request, command, now_ms)
                return None
            if isinstance(command, c.AttestJournal):
                reply.appended = self.hold_if_lost(command.mark, now_ms)
                return reply
            account = self._account_for(request)
            reply.account, reply.seq = account.id, account.head.seq
            if isinstance(command, c.Identify):
                reply.role = recognise(account, request, now_ms, 0)[0].authority
                return reply
            reply.appended = self._apply(account, request, command, now_ms, is_proposal)
        except Refusal as refusal:
            reply.refused = Refused(refusal.kind, refusal.code, refusal.detail, refusal.field)
            return reply
        reply.seq = account.head.seq
        if isinstance(command, c.AboutPayment):
            reply.snapshot = fit_for_reply(
                Snapshot.of(account, account.payments[command.intent_id])
            )
        elif isinstance(command, c.SuspendMandate):
            mandate = account.mandates[command.mandate]
            reply.mandate = msgspec.structs.replace(mandate, open_runs={}, unknown_intents=())
        elif isinstance(command, (c.AllowPayee, c.DisallowPayee)):
            reply.policy_version = account.agents[command.agent].policy_version
        return reply

    def hold_if_lost(self, mark: c.JournalMark | None, now_ms: int) -> bool:
        """Holds the accounts if the journal lacks an entry that somebody remembers."""
        if mark is None:
            return False
        envelope, before = ledger_envelope(self._advance(now_ms)), len(self._outbox)
        for account in accounts_to_hold(self.replica, mark):
            if events := decide(account, c.MarkRestored(f"lost-{mark.hash[:32]}"), envelope):
                self._append(account, envelope, events)
        return len(self._outbox) > before

    def fire_timers(self, now_ms: int, limit: int = 1000) -> None:
        if self.may_have_lost_tail:
            return
        now_ms = self._advance(now_ms)
        envelope = ledger_envelope(now_ms)
        self._review_mandates(envelope, limit)
        for account_id in sorted(self._to_review | self._runs_and_tasks_to_review):
            account = self.replica.account(account_id)
            affected = account.live if account_id in self._to_review else account.in_run_or_task
            for intent_id, _ in affected.items():
                self._reviews.bring_forward((account_id, intent_id), now_ms)
        self._to_review.clear()
        self._runs_and_tasks_to_review.clear()
        for _ in range(limit):
            if (ref := self._reviews.pop_due(now_ms)) is None:
                return
            account, payment = self._find(ref)
            review = c.ReviewPayment(payment.intent_id, self._case_after(payment))
            if events := decide(account, review, envelope):
                self._append(account, envelope, events)
            else:
                self._schedule(account, payment, now_ms, changed=False)

    def hand_out_work(self, now_ms: int, *, may_send: bool = True) -> list[tuple[c.Request, Reply]]:
        """Answers each waiting settler for which there is work, or whose deadline has passed."""
        now_ms = self._advance(now_ms)
        answered = []
        for settler, (request, offers, deadline_ms) in list(self._waiting.items()):
            if not may_send or self.may_have_lost_tail:
                # While the tail is in doubt, inquiries wait too: one would delay a due resend.
                withheld = {"sends": 0, "room": 0} if self.may_have_lost_tail else {"sends": 0}
                offers = tuple(msgspec.structs.replace(offer, **withheld) for offer in offers)
                self._waiting[settler] = _Waiting(request, offers, deadline_ms)
            is_late = now_ms >= deadline_ms
            jobs: tuple[Job, ...] = ()
            for offer in () if is_late else offers:
                room = min(offer.room, MOST_JOBS_IN_A_REPLY - len(jobs))
                fitting = msgspec.structs.replace(offer, room=room)
                jobs += tuple(self._dispatcher.take_jobs(fitting, now_ms))
            if jobs or is_late:
                del self._waiting[settler]
                answered.append((request, Reply(request.id, jobs=jobs)))
        return answered

    def next_wake_ms(self) -> int | None:
        """When there is next something to do without a new request."""
        times: list[int | None] = []
        if not self.may_have_lost_tail:
            if self._to_review or self._runs_and_tasks_to_review:
                return self.latest_ms
            times += [self._reviews.next_due_ms(), self._mandates.next_due_ms()]
        for waiting in self._waiting.values():
            times += [waiting.deadline_ms, *map(self._dispatcher.next_due_ms, waiting.offers)]
        return min((time for time in times if time is not None), default=None)

    def next_call_ms(self) -> int | None:
        """When to call the settlers, which ask for nothing while they are asleep."""
        work_ms = None if self.may_have_lost_tail else self._dispatcher.first_due_ms()
        return self.settlers.next_call_ms(work_ms)

    def _advance(self, now_ms: int) -> int:
        self.latest_ms = max(self.latest_ms, now_ms)
        return self.latest_ms

    def _account_for(self, request: c.Request) -> Account:
        holder = self.replica.with_tag(tag_of_request(request) or "")
        if isinstance(request.command, c.ReportEvidence) or request.account is None:
            if holder is None:
                raise not_found("account for request", request.id)
            return holder
        if holder is not None and holder.id != request.account:
            detail = "This ID would share its tag with another account. Choose another."
            raise Refusal("conflict", "already_exists", detail, "id")
        return holder or self.replica.account(request.account)

    def _apply(
        self,
        account: Account,
        request: c.Request,
        command: c.AccountCommand,
        now_ms: int,
        is_proposal: bool,
    ) -> bool:
        envelope, first_use = recognise(account, request, now_ms, self._most_open)
        if is_proposal and envelope.authority not in ON_PROPOSALS_LANE:
            raise Refusal("forbidden", "forbidden", "This lane is only for agents and reporters.")
        if isinstance(command, (c.SetMandate, c.SuspendMandate, c.RevokeMandate)):
            self._record_overdue_runs(account, command.mandate, now_ms)
        events = decide(account, command, envelope)
        if events:
            if self.may_have_lost_tail:
                refuse_to_end_unpaid(events)
            if envelope.agent is not None:
                self._quota.charge(
                    (account.id, envelope.agent), command, request.attachment, now_ms
                )
            if isinstance(command, c.IssueReceipt) and first_use:  # A receipt stands alone.
                self._append(account, envelope, first_use)
                first_use = []
            self._append(account, envelope, first_use + events, request.attachment)
            return True
        if first_use:
            self._append(account, envelope, first_use)
        # Only an answer to our own question spaces out the next one.
        if isinstance(command, c.ReportEvidence) and command.evidence.source in _RECOVERY_CALLS:
            payment = account.payments[account.intent_of_key[command.evidence.key]]
            self._dispatcher.heard_nothing_new(account, payment, now_ms)
        return False

    def _append(
        self,
        account: Account,
        envelope: Envelope,
        events: list[e.Event],
        attachment: Attachment | None = None,
    ) -> None:
        head = account.head
        entry, line = seal(
            Entry(
                format=FORMAT,
                ledger_id=account.ledger_id,
                account=account.id,
                seq=head.seq + 1,
                at=format_time(envelope.now_ms),
                actor=envelope.actor,
                prev=head.hash,
                events=tuple(events),
                attachment=attachment.digest if attachment else None,
            )
        )
        self.replica.apply(entry)
        self._outbox.append(Sealed(entry, line, attachment))
        if (intent_id := entry.intent_id) is not None:
            payment = account.payments[intent_id]
            self._schedule(account, payment, envelope.now_ms, changed=True)
            # A rejection, or a late payment, also concerns the payments that look like it.
            if payment.news_seq == entry.seq != payment.seq:
                self._to_review.add(account.id)
            return
        for event in events:
            rechecks = EVENTS[type(event)].rechecks
            if rechecks is Rechecks.EVERY_PAYMENT:
                self._to_review.add(account.id)
            elif rechecks is Rechecks.RUNS_AND_TASKS:
                self._runs_and_tasks_to_review.add(account.id)
            if isinstance(event, e.MandateFact):
                self._schedule_mandate(account, event.mandate)

    def _review_mandates(self, envelope: Envelope, limit: int) -> None:
        """Counts events, not entries, so that a backlog of missed runs cannot hold up a pause."""
        while limit > 0 and (ref := self._mandates.pop_due(envelope.now_ms)) is not None:
            account = self.replica.account(ref[0])
            if events := decide(account, c.ReviewMandate(ref[1]), envelope):
                self._append(account, envelope, events)
            else:
                self._schedule_mandate(account, ref[1])
            limit -= max(len(events), 1)

    def _record_overdue_runs(self, account: Account, mandate_id: str, now_ms: int) -> None:
        """After an outage, commands run before timers, and must not drop runs that fell due."""
        envelope, review = ledger_envelope(now_ms), c.ReviewMandate(mandate_id)
        for _ in range(_MOST_STEPS_BEFORE_A_COMMAND if account.mandates.get(mandate_id) else 0):
            if not (events := decide(account, review, envelope)):
                return
            self._append(account, envelope, events)

    def _schedule_mandate(self, account: Account, mandate_id: str) -> None:
        due_ms = next_mandate_review_ms(account.mandates[mandate_id])
        self._mandates.set((account.id, mandate_id), due_ms)

    def _schedule(self, account: Account, payment: Payment, now_ms: int, *, changed: bool) -> None:
        due_ms = next_review_ms(account, payment, self._case_after(payment), now_ms)
        self._reviews.set((account.id, payment.intent_id), due_ms)
        self._dispatcher.plan(account, payment, changed=changed)

    def _case_after(self, payment: Payment) -> int:
        """The rail's present setting, as settlers report it; failing that, its last known one."""
        known_ms = payment.rail.case_after_ms if payment.rail else DEFAULT_CASE_AFTER_MS
        return self._case_after_ms.get(payment.route.rail, known_ms) if payment.route else known_ms

    def _queue_settler(self, request: c.Request, command: c.RequestWork, now_ms: int) -> None:
        self.settlers.hear(request.caller.name, command, now_ms)
        for offer in command.offers:
            if self._case_after_ms.get(offer.rail.name) != offer.rail.case_after_ms:
                self._case_after_ms[offer.rail.name] = offer.rail.case_after_ms
                self._to_review.update(account.id for account in self.replica.accounts())
        deadline_ms = min(command.deadline_ms, now_ms + _MAX_WORK_WAIT_MS)
        self._waiting[request.caller.name] = _Waiting(request, command.offers, deadline_ms)

    def _find(self, ref: Ref) -> tuple[Account, Payment]:
        account = self.replica.account(ref[0])
        return account, account.payments[ref[1]]

    def _permit(self, account: Account, payment: Payment, rail: RailProfile, now_ms: int) -> bool:
        envelope = ledger_envelope(now_ms)
        events = decide(account, c.PermitSend(payment.intent_id, rail), envelope)
        if events:
            self._append(account, envelope, events)
        return any(isinstance(event, e.SendPermitted) for event in events)
