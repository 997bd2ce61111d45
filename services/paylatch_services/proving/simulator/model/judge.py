"""Takes in everything that becomes visible outside the ledger, at the moment that it does."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Terms
from paylatch_schemas.purchases import Checkout
from paylatch_schemas.settling import Job, Order
from paylatch_services.proving.simulator.model import closing, figures, steps, waits
from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.intent import Intent, Violation
from paylatch_services.proving.simulator.model.purchases import Purchases, Signature
from paylatch_services.sandbox.books import Payment

_PERMIT_LIFE_MS: Final = 5000
_NO_HEAD: Final = (0, "0" * 64)
_CHANGES_OF_AUTHORITY: Final = (
    e.PolicySet,
    e.PolicyPayeeSet,
    e.PayeeRetired,
    e.AgentResumed,
    e.AgentRetired,
    e.AccountResumed,
    e.AccountUnsuspended,
    e.AccountClosed,
    e.DelegationRevoked,
    e.TokenRotated,
    e.CredentialRevoked,
)


class Model:
    """A funding source must be named after its account: that is how a bank's record finds it."""

    def __init__(self, tally: Counter[str]) -> None:
        self.boxes: dict[str, Box] = {}
        self._tally = tally
        self._heads: dict[str, tuple[int, str]] = {}
        self._looks_due: list[tuple[int, str, str]] = []
        self._next_looks_ms: dict[Intent, int] = {}
        self._changed: dict[Intent, None] = {}  # A set, in an order that a seed repeats.

    def intents(self) -> Iterator[Intent]:
        for box in self.boxes.values():
            yield from box.intents.values()

    def see_entry(self, entry: Entry, line: bytes, now_ms: int) -> None:
        self._check_link(entry, line)
        if entry.account in self.boxes:
            self.boxes[entry.account].standing.check_actor(entry)
            self.boxes[entry.account].payee_requests.see(entry, now_ms)
        before = self.boxes.get(entry.account)
        was_closed = before is not None and before.standing.state == "closed"
        for event in entry.events:
            if isinstance(event, e.AccountOpened):
                self.boxes[entry.account] = Box(entry.account, event.timezone)
            box = self.boxes[entry.account]
            if isinstance(event, e.PaymentProposed):
                if event.intent_id in box.intents:
                    raise Violation("never twice", f"{box.intents[event.intent_id]} is new again")
                facts = (event.terms, event.claims, event.route, event.received_at_ms)
                origin = (entry.seq, event.credential, event.terms)
                box.add(
                    Intent(entry.account, event.intent_id, *facts, *origin), entry.actor, now_ms
                )
            elif isinstance(event, e.PaymentFact):
                steps.follow(box, box.intents[event.intent_id], event, entry.actor, now_ms)
            else:
                box.see(event, entry.seq, entry.actor, now_ms)
            figures.count(self._tally, box, event, now_ms)
            self._plan_looks(box, event)
        if not was_closed and any(isinstance(event, e.AccountClosed) for event in entry.events):
            closing.check_nothing_may_move(box)
        if any(isinstance(event, e.AccountClosed | e.AgentRetired) for event in entry.events):
            closing.check_mandates_have_ended(box)

    def see_reply(
        self,
        request: c.Request,
        seq: int,
        appended: bool,
        refusal: str | None,
        jobs: Iterable[Job],
        now_ms: int,
    ) -> None:
        for job in jobs:
            intent = self._find(job.account, job.order.intent_id)
            journaled = job.action != "send" or job.permit in intent.unused_permits
            intent.require(journaled, "always provable", "has a permit that is not in the journal")
        account, command = request.account, request.command
        if refusal is not None:
            self._tally[f"refused.{refusal}"] += 1
        if account is None:
            return
        if account not in self._heads or seq > self._heads[account][0]:
            raise Violation("always provable", f"{account} is told of entry {seq}, not committed")
        self._check_standing(account, request, seq, appended, refusal)
        token = request.caller.token_digest
        if refusal == "invalid_token":
            if not self.boxes[account].delegations.is_dead(token, now_ms):
                raise Violation("never stuck in silence", f"{account} refuses a good token")
        elif isinstance(command, c.ProposePayment):
            self._check_proposal(account, command, refusal, token)
        elif isinstance(command, c.CapturePayment) and refusal != "not_found":
            intent, price_minor = self._find(account, command.intent_id), command.amount_minor
            if refusal not in ("daily_limit", "monthly_limit"):
                _check_capture(intent, price_minor, refusal)
            elif seq == self._heads[account][0]:  # A later entry may have made room.
                is_full = refusal in self.boxes[account].caps_against(intent, price_minor, now_ms)
                intent.require(is_full, "never stuck in silence", f"is not captured: {refusal}")
        elif isinstance(command, c.RevokeDelegation) and refusal is None:
            if self.boxes[account].delegations.by_id[command.delegation].stop is None:
                raise Violation("never stale", f"{command.delegation} outlives its revocation")
        elif isinstance(command, c.PauseAgent) and refusal is None:
            if seq not in self.boxes[account].pause_seqs[command.agent]:
                raise Violation("never stale", f"{account} is told of a pause that is not written")
        elif isinstance(command, c.ResumeAgent) and appended:
            self._check_resume(account, command.agent, request.seen_seq or 0, seq)
        elif isinstance(command, c.RevokeMandate) and refusal is None:
            mandate = self.boxes[account].triggers.mandates[command.mandate]
            mandate.require(mandate.status == "revoked", "never stale", "outlives its revocation")

    def see_restart(self, now_ms: int) -> None:
        for box in self.boxes.values():
            box.triggers.restarted_at_ms = now_ms
            figures.count_waits_through(self._tally, box, "crash", now_ms)

    def see_send(self, job: Job, now_ms: int) -> None:
        intent = self._find(job.account, job.order.intent_id)
        permit = intent.unused_permits.pop(job.permit, None)
        if permit is None or permit[1] != job.order:
            raise Violation("never twice", f"{intent} is sent without an unused permit")
        is_fresh = now_ms <= permit[0] + _PERMIT_LIFE_MS
        intent.require(is_fresh, "never stale", "is sent on a permit that has lapsed")

    def see_bank_record(self, run: Payment) -> None:
        account = run.order.source
        steps.judge_run(self.boxes[account], self._find(account, run.order.intent_id), run)

    def see_key_hidden(self, job: Job) -> None:
        """The bank will say nothing about this key until it has forgotten it."""
        self._find(job.account, job.order.intent_id).hidden_by_bank = True

    def see_offer(self, account: str, intent_id: str, checkout: Checkout, terms: Terms) -> None:
        """What a seller asked of the gateway that made this checkout."""
        self.boxes[account].purchases.see_offer(intent_id, checkout, terms)

    def see_empty_wallet(self, order: Order, now_ms: int) -> None:
        self.see_bank_record(Payment("declined", order, "failed", now_ms))

    def see_signature(self, signature: Signature) -> None:
        purchases, intent = self._purchase_of(signature)
        purchases.see_signature(intent)
        self._tally["chain.signatures"] += 1

    def see_transfer(self, signature: Signature) -> None:
        """It is in a block, which may yet be reorganized away."""
        purchases, intent = self._purchase_of(signature)
        purchases.see_transfer(intent, signature)

    def see_transfer_undone(self, signature: Signature) -> None:
        purchases, intent = self._purchase_of(signature)
        purchases.see_transfer_undone(intent)
        self._tally["chain.transfers_undone"] += 1

    def see_final_transfer(self, signature: Signature, reference: str, now_ms: int) -> None:
        self.see_bank_record(Payment(reference, signature.order, "succeeded", now_ms))
        self._tally["chain.final_transfers"] += 1

    def see_final_cancellation(self, signature: Signature) -> None:
        purchases, intent = self._purchase_of(signature)
        purchases.see_final_cancellation(intent)

    def check_nothing_is_stuck(self, now_ms: int) -> None:
        """Called whenever the ledger has caught up."""
        for box in self.boxes.values():
            box.triggers.check_nothing_is_owed(now_ms)
        while self._looks_due and self._looks_due[0][0] < now_ms:
            due_ms, account, intent_id = heapq.heappop(self._looks_due)
            if self._next_looks_ms[intent := self._find(account, intent_id)] == due_ms:
                self._changed[intent] = None
        for intent in self._changed:
            self._look_at(intent, now_ms)
        self._changed.clear()

    def _look_at(self, intent: Intent, now_ms: int) -> None:
        box = self.boxes[intent.account]
        if intent.state == "ready" and (wait := box.waits_for(intent, now_ms)):
            intent.waited_for.add(wait)
        if deadline := waits.next_deadline(box, intent):
            due_ms, overdue = deadline
            intent.require(due_ms >= now_ms, "never stuck in silence", overdue)
            self._next_looks_ms[intent] = due_ms
            heapq.heappush(self._looks_due, (due_ms, intent.account, intent.id))

    def _plan_looks(self, box: Box, event: e.Event) -> None:
        """Any change of authority can bring the deadline of an unsent payment forward."""
        if isinstance(event, e.PaymentFact):
            self._changed[box.intents[event.intent_id]] = None
        elif isinstance(event, _CHANGES_OF_AUTHORITY):
            self._changed |= dict.fromkeys(box.unsent.values())

    def _check_link(self, entry: Entry, line: bytes) -> None:
        seq, previous = self._heads.get(entry.account, _NO_HEAD)
        hashed = line.replace(b'"hash":"%s",' % entry.hash.encode(), b"")
        expected = (seq + 1, previous, hashlib.sha256(hashed).hexdigest())
        if (entry.seq, entry.prev, entry.hash) != expected:
            raise Violation("always provable", f"{entry.account} breaks its chain at {entry.seq}")
        self._heads[entry.account] = (entry.seq, entry.hash)

    def _check_proposal(
        self, account: str, command: c.ProposePayment, refusal: str | None, token: str | None
    ) -> None:
        box = self.boxes[account]
        if refusal == "forbidden" and box.delegations.holder_of(token) != command.terms.delegation:
            return
        intent = box.intents.get(command.intent_id)
        is_taken = box.purchases.is_nonce_anothers(command.intent_id, command.checkout)
        if refusal == "nonce_taken" and is_taken:
            return
        if intent is None or (intent.proposed == command.terms and refusal is not None):
            detail = f"{account}/{command.intent_id} gets no decision: {refusal}"
            raise Violation("never stuck in silence", detail)
        # Another offer for a purchase is no mistake of its agent's. Its permit is judged instead.
        if intent.proposed != command.terms and intent.terms.purchase is None:
            intent.require(refusal, "never twice", "is accepted with other terms")

    def _check_standing(
        self, account: str, request: c.Request, seq: int, appended: bool, refusal: str | None
    ) -> None:
        box = self.boxes[account]
        is_latest = seq == self._heads[account][0]  # A later entry may have ended the doubt.
        if refusal is None:
            box.standing.check_answer(request, seq, appended)
        elif refusal == "money_in_doubt" and is_latest and not any(closing.doubts(box)):
            raise Violation("never stuck in silence", f"{account} cannot close, with no doubt")

    def _check_resume(self, account: str, agent: str, seen_seq: int, seq: int) -> None:
        if any(seen_seq < paused < seq for paused in self.boxes[account].pause_seqs[agent]):
            raise Violation("never stale", f"a late resume undid a pause of {account}/{agent}")

    def _purchase_of(self, signature: Signature) -> tuple[Purchases, Intent]:
        order = signature.order
        return self.boxes[order.source].purchases, self._find(order.source, order.intent_id)

    def _find(self, account: str, intent_id: str) -> Intent:
        intent = self.boxes[account].intents.get(intent_id)
        if intent is None:
            raise Violation("always provable", f"{account}/{intent_id} is not in the journal")
        return intent


def _check_capture(intent: Intent, amount_minor: int, refusal: str | None) -> None:
    is_so = intent.is_captured and intent.terms.amount_minor == amount_minor
    if refusal is None:
        intent.require(is_so, "never twice", f"is said to be captured at {amount_minor}")
        return
    grounds = {
        "invalid_input": amount_minor > intent.proposed.amount_minor,
        "already_captured": intent.is_captured and not is_so,
        "awaiting_approval": intent.approval_ends_ms is not None,
        "too_late": intent.state == "stopped" and not intent.is_captured,
    }
    intent.require(grounds.get(refusal), "never stuck in silence", f"is not captured: {refusal}")
