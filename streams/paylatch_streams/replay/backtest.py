"""What a draft policy would have decided, given what an agent really proposed.

The journal is replayed into a shadow account, in which each of the agent's intents is decided
again. A changed decision changes the budgets and rates that the later ones meet.
"""

import heapq
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Final, NamedTuple

from paylatch_schemas import events as e
from paylatch_schemas.commands import ProposePayment
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Check, Terms
from paylatch_schemas.policy import Policy
from paylatch_schemas.times import parse_time
from paylatch_streams.core.account import ONLY, Account, Head
from paylatch_streams.core.accounts.state import policy_key
from paylatch_streams.core.engine.router import decide, evolve
from paylatch_streams.core.envelope import Authority, Envelope
from paylatch_streams.core.payments.state import Status
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.tables import Change, MemoryRows, Stamp

# After a restore the ledger refuses to deny, which would hide what a draft does.
_OF_A_RESTORE: Final = (e.JournalRestored, e.SendsReleased, e.StatementCovered)
_COMPACT_EVERY: Final = 1000


class Outcome(NamedTuple):
    status: Status
    reason: str | None


class Redecision(NamedTuple):
    intent_id: str
    at_ms: int
    terms: Terms
    policy_version: int
    was: Outcome
    would_be: Outcome
    objections: tuple[Check, ...]  # The draft's.


def backtest(
    entries: Iterable[Entry], agent: str, draft: Policy, since_ms: int = 0
) -> Iterator[Redecision]:
    """Each of the agent's decisions from `since_ms` on. Earlier ones stand, and use up budget."""
    shadow = None
    for entry in entries:
        shadow = shadow or _Shadow(entry, agent, draft, since_ms)
        if (redecision := shadow.apply(entry)) is not None:
            yield redecision


def _outcome(event: e.Event) -> Outcome:
    match event:
        case e.PaymentDenied():
            return Outcome(Status.DENIED, event.reason)
        case e.ApprovalRequested():
            return Outcome(Status.AWAITING_APPROVAL, event.escalations[0].rule)
        case _:
            return Outcome(Status.AUTHORIZED, None)


class _Shadow:
    def __init__(self, first: Entry, agent: str, draft: Policy, since_ms: int) -> None:
        self._rows = MemoryRows()
        self._account = Account(first.ledger_id, first.account, self._rows)
        self._agent = agent
        self._draft = draft
        self._since_ms = since_ms
        self._diverged: set[str] = set()  # Payments whose real later events no longer apply.
        self._assumed_due: list[tuple[int, str]] = []  # A heap of those that will be paid later.

    def apply(self, entry: Entry) -> Redecision | None:
        stamp = Stamp(entry.seq, parse_time(entry.at), entry.actor)
        self._pay_what_is_due(stamp)
        redecision = None
        for index, event in enumerate(entry.events):
            if isinstance(event, e.PaymentProposed) and self._is_tested(event, stamp):
                redecision = self._decide_again(event, _outcome(entry.events[index + 1]), stamp)
                break
            if self._still_happens(event):
                evolve(self._account, event, stamp)
        self._account.heads.put(ONLY, Head(entry.seq, entry.hash, stamp.at_ms))
        if entry.seq % _COMPACT_EVERY == 0:
            changes: list[Change] = []
            self._account.take_changes(changes)
            self._rows.save(changes)
        return redecision

    def _still_happens(self, event: e.Event) -> bool:
        if not (isinstance(event, e.PaymentFact) and event.intent_id in self._diverged):
            return not isinstance(event, _OF_A_RESTORE)
        # A hold's final price does not depend on who let it through.
        is_denied = self._account.payments[event.intent_id].status is Status.DENIED
        return isinstance(event, e.PaymentCaptured) and not is_denied

    def _pay_what_is_due(self, stamp: Stamp) -> None:
        while self._assumed_due and self._assumed_due[0][0] <= stamp.at_ms:
            due_ms, intent_id = heapq.heappop(self._assumed_due)
            evolve(self._account, self._settled(intent_id, due_ms), stamp)

    def _settled(self, intent_id: str, at_ms: int) -> e.Event:
        return e.PaymentSettled(intent_id, "", "", (), self._account.today(at_ms))

    def _is_tested(self, proposed: e.PaymentProposed, stamp: Stamp) -> bool:
        return proposed.terms.agent == self._agent and stamp.at_ms >= self._since_ms

    def _decide_again(self, real: e.PaymentProposed, was: Outcome, stamp: Stamp) -> Redecision:
        account, intent_id, version = self._account, real.intent_id, real.decision.policy_version
        account.policies.put(policy_key(self._agent, version), self._draft)
        command = ProposePayment(intent_id, real.terms, real.received_at_ms, real.claims)
        key, delegation = real.credential, real.terms.delegation
        role: Authority = "delegate" if delegation else "agent"
        envelope = Envelope(stamp.at_ms, role, "backtest", key, self._agent, delegation=delegation)
        decided = decide(account, command, envelope)
        would_be = _outcome(decided[-1])
        for event in (*decided, *self._assumed(real, was.status, would_be.status, stamp)):
            evolve(account, event, stamp)
        objections = account.payments[intent_id].decision.objections
        return Redecision(intent_id, stamp.at_ms, real.terms, version, was, would_be, objections)

    def _assumed(
        self, real: e.PaymentProposed, was: Status, now: Status, stamp: Stamp
    ) -> list[e.Event]:
        """Where history cannot say what would have followed, assumes the most is spent."""
        intent_id = real.intent_id
        if was is now:
            return []
        if (was, now) == (Status.AUTHORIZED, Status.AWAITING_APPROVAL):
            return [e.PaymentAuthorized(intent_id)]
        self._diverged.add(intent_id)
        if now is Status.DENIED:
            return []
        if (due_ms := real.terms.execute_at_ms or 0) > stamp.at_ms:
            # Until then it is a reservation, which counts against the day when it is due.
            sent_ms = Timetable.of(self._account, self._agent).next_open_ms(due_ms)
            heapq.heappush(self._assumed_due, (sent_ms, intent_id))
            return []
        settled = self._settled(intent_id, stamp.at_ms)
        if real.terms.purchase is None:
            return [settled]
        # A loss that never happened must not count against the seller.
        return [e.ResponseReported(intent_id, HTTPStatus.OK), settled]
