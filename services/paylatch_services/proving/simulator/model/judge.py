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
from paylatch_services.proving.simulator.model import steps
from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.excuses import why_a_person_is_needed
from paylatch_services.proving.simulator.model.intent import Intent, Violation
from paylatch_services.proving.simulator.model.purchases import Purchases, Signature, patience_ms
from paylatch_services.sandbox.books import Payment

CASE_AFTER_MS: Final = 900_000

_PERMIT_LIFE_MS: Final = 5000
_NO_HEAD: Final = (0, "0" * 64)


class Model:
    """A funding source must be named after its account: that is how a bank's record finds it."""

    def __init__(self, tally: Counter[str]) -> None:
        self.boxes: dict[str, Box] = {}
        self._tally = tally
        self._heads: dict[str, tuple[int, str]] = {}
        self._looks_due: list[tuple[int, str, str]] = []

    def intents(self) -> Iterator[Intent]:
        for box in self.boxes.values():
            yield from box.intents.values()

    def see_entry(self, entry: Entry, line: bytes, now_ms: int) -> None:
        self._check_link(entry, line)
        for event in entry.events:
            if isinstance(event, e.AccountOpened):
                self.boxes[entry.account] = Box(entry.account, event.timezone)
            box = self.boxes[entry.account]
            if isinstance(event, e.PaymentProposed):
                if event.intent_id in box.intents:
                    raise Violation("never twice", f"{box.intents[event.intent_id]} is new again")
                facts = (event.terms, event.claims, event.route, event.received_at_ms)
                box.add(Intent(entry.account, event.intent_id, *facts, entry.seq))
            elif isinstance(event, e.PaymentFact):
                steps.follow(box, box.intents[event.intent_id], event, entry.actor, now_ms)
            else:
                box.see(event, entry.seq, now_ms)
            self._note(entry.account, event, now_ms)
            if isinstance(event, e.PaymentFact) and box.intents[event.intent_id].terms.purchase:
                self._note_purchase(event)

    def see_reply(
        self, request: c.Request, seq: int, appended: bool, refusal: str | None, jobs: Iterable[Job]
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
        if seq > self._heads.get(account, _NO_HEAD)[0]:
            raise Violation("always provable", f"{account} is told of entry {seq}, not committed")
        if isinstance(command, c.ProposePayment):
            self._check_proposal(account, command, refusal)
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
            _, account, intent_id = heapq.heappop(self._looks_due)
            box = self.boxes[account]
            intent = box.intents[intent_id]
            if intent.state not in ("ready", "sent") or intent.case is not None:
                continue
            since_ms, agent = intent.active_since_ms, intent.terms.agent
            if intent.state == "ready":  # A pause stops the clock of what has not been sent.
                resumed_ms = now_ms if agent in box.paused else box.resumed_at_ms.get(agent, 0)
                since_ms = max(since_ms, resumed_ms)
            due_ms, overdue = since_ms + CASE_AFTER_MS, "is late and has no case"
            if intent.state == "ready" and intent.terms.purchase is not None:
                due_ms = since_ms + patience_ms(intent, box.policies[agent])
                overdue = "is abandoned and has not expired"
            intent.require(due_ms >= now_ms, "never stuck in silence", overdue)
            heapq.heappush(self._looks_due, (due_ms, account, intent_id))

    def _note(self, account: str, event: e.Event, now_ms: int) -> None:
        match event:
            case e.PaymentAuthorized() | e.CaseClosed():
                heapq.heappush(self._looks_due, (now_ms, account, event.intent_id))
            case e.SendPermitted():
                self._tally[f"send.{event.basis}"] += 1
            case e.ApprovalRequested():
                self._tally.update(f"asked.{check.rule}" for check in event.escalations)
            case e.CaseOpened():
                self._tally[f"case.{event.cause}"] += 1
            case e.FindingSigned():
                box = self.boxes[account]
                why = why_a_person_is_needed(box, box.intents[event.intent_id], now_ms)
                self._tally[f"person_needed.{why or 'no_longer'}"] += 1
                self._tally[f"finding.{event.finding}"] += 1
            case e.PaymentDenied() | e.PaymentCancelled():
                self._tally[f"stopped.{event.reason}"] += 1
                if event.reason == "mandate":
                    box = self.boxes[account]
                    obstacle = box.mandate_obstacle(box.intents[event.intent_id], now_ms)
                    self._tally[f"barred_by_mandate.{obstacle}".replace(" ", "_")] += 1
            case e.MandateSet():
                self._tally["mandate.amended" if event.version > 1 else "mandate.registered"] += 1
            case (
                e.MandateSuspended() | e.MandateResumed() | e.MandateRevoked() | e.MandateExpired()
            ):
                self._tally[f"mandate.{type(event).__name__.removeprefix('Mandate').lower()}"] += 1
            case e.RunOpened():
                trigger = self.boxes[account].triggers.mandates[event.mandate].terms.trigger
                self._tally[f"opened_by.{type(trigger).__name__.lower()}"] += 1
            case e.PaymentFailed():
                self._tally["stopped.failed"] += 1

    def _note_purchase(self, event: e.Event) -> None:
        match event:
            case e.PaymentDenied() | e.PaymentCancelled() | e.PaymentFailed():
                self._tally[f"purchase_ended.{event.reason}"] += 1
            case e.PaymentSettled():
                self._tally["purchase_ended.settled"] += 1
            case e.ApprovalRequested():
                self._tally.update(f"purchase_asked.{check.rule}" for check in event.escalations)
            case e.SendPermitted():
                self._tally[f"purchase_permit.{event.basis}"] += 1

    def _check_link(self, entry: Entry, line: bytes) -> None:
        seq, previous = self._heads.get(entry.account, _NO_HEAD)
        hashed = line.replace(b'"hash":"%s",' % entry.hash.encode(), b"")
        expected = (seq + 1, previous, hashlib.sha256(hashed).hexdigest())
        if (entry.seq, entry.prev, entry.hash) != expected:
            raise Violation("always provable", f"{entry.account} breaks its chain at {entry.seq}")
        self._heads[entry.account] = (entry.seq, entry.hash)

    def _check_proposal(self, account: str, command: c.ProposePayment, refusal: str | None) -> None:
        box = self.boxes[account]
        intent = box.intents.get(command.intent_id)
        is_taken = box.purchases.is_nonce_anothers(command.intent_id, command.checkout)
        if refusal == "nonce_taken" and is_taken:
            return
        if intent is None or (intent.terms == command.terms and refusal is not None):
            detail = f"{account}/{command.intent_id} gets no decision: {refusal}"
            raise Violation("never stuck in silence", detail)
        # Another offer for a purchase is no mistake of its agent's. Its permit is judged instead.
        if intent.terms != command.terms and intent.terms.purchase is None:
            intent.require(refusal, "never twice", "is accepted with other terms")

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
