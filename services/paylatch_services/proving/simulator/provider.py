"""The real test bank, reached over the simulated network through the real reply translation."""

from collections.abc import Callable
from typing import Final

import msgspec

from paylatch_schemas.commands import Caller, ReportEvidence, Request
from paylatch_schemas.entry import Entry
from paylatch_schemas.events import AccountClosed
from paylatch_schemas.settling import Action, Answer, Evidence, Job, RailProfile
from paylatch_services.proving.simulator.ledger import CONTROLS, Ledger
from paylatch_services.proving.simulator.model import CASE_AFTER_MS, Model
from paylatch_services.proving.simulator.stage import MINUTE, SECOND, Stage
from paylatch_services.rails.replies import read_result, translate_reply, translate_unreachable
from paylatch_services.sandbox.bank import Bank
from paylatch_services.sandbox.books import BankRules, Payment
from paylatch_services.sandbox.faults import Arming, Fault
from paylatch_services.sandbox.responses import Response, Silence, result_of

_TIMEOUT_MS: Final = 10 * SECOND
_LONGEST_HOLD_MS: Final = 5 * MINUTE
_PROBE_KEY: Final = "A" * 32
# Together, on one key, these would hold a request for longer than a rail's stated limit.
_ONLY_ON_A_NEW_KEY: Final = (Fault.COMMIT_AFTER_CHECK, Fault.KEY_EXPIRED)


def faults_within(rules: BankRules) -> list[Fault]:
    """Every fault that leaves the bank's declared guarantees whole."""
    excluded = {Fault.FORGET_KEY}
    if not rules.key_retention_ms:
        excluded |= {Fault.DUPLICATE_DELIVERY, Fault.KEY_EXPIRED}
    return [fault for fault in Fault if fault not in excluded]


class Provider:
    def __init__(
        self, name: str, rules: BankRules, stage: Stage, ledger: Ledger, model: Model
    ) -> None:
        self.profile = RailProfile(
            name, rules.key_retention_ms, rules.can_cancel, _TIMEOUT_MS, 2 * SECOND, CASE_AFTER_MS
        )
        self._bank = Bank(rules)
        self._stage = stage
        self._ledger = ledger
        self._model = model
        self._faults = faults_within(rules)
        self._callback_odds = stage.random.choice((0.0, 0.2, 0.9))
        self._keys_seen: set[str] = set()
        self._unreachable_until_ms = self._outage_ends_ms = 0
        ledger.on_entry.append(self._follow)

    def call(self, job: Job, then: Callable[[Answer], None]) -> None:
        """Answers exactly once, in time. A request that timed out may still arrive."""
        stage = self._stage
        if job.action == "send":
            self._model.see_send(job, stage.now_ms)
        if stage.now_ms < self._unreachable_until_ms:
            stage.after(stage.between(1, 40), then, translate_unreachable(job.action))
        elif stage.strikes("network.dropped", 0.01):
            stage.after(_TIMEOUT_MS, then, Answer("no_answer", reason="timeout"))
        elif (latency_ms := stage.latency_ms()) >= _TIMEOUT_MS:
            stage.after(_TIMEOUT_MS, then, Answer("no_answer", reason="timeout"))
            stage.after(latency_ms, self._serve, job, None, 0)
        else:
            stage.after(latency_ms, self._serve, job, then, _TIMEOUT_MS - latency_ms)

    def probe(self) -> Answer:
        if self._stage.now_ms < self._unreachable_until_ms:
            return translate_unreachable("inquire")
        response = self._bank.inquire(_PROBE_KEY, self._stage.now_ms)
        self._publish_changes()
        return _translate("inquire", _PROBE_KEY, response)

    def _serve(self, job: Job, then: Callable[[Answer], None] | None, timeout_ms: int) -> None:
        stage, key = self._stage, job.order.key
        self._break_down_now_and_then()
        response: Response | Silence
        if job.action == "send":
            response = self._send(job)
        elif job.action == "inquire":
            response = self._bank.inquire(key, stage.now_ms)
        else:
            response = self._bank.cancel(key, stage.now_ms)
        self._publish_changes()
        if then is None:
            return
        latency_ms = stage.latency_ms()
        if response == "silent" or latency_ms >= timeout_ms:
            stage.after(timeout_ms, then, Answer("no_answer", reason="timeout"))
        else:
            stage.after(latency_ms, then, _translate(job.action, key, response))

    def _send(self, job: Job) -> Response | Silence:
        stage, key = self._stage, job.order.key
        fault = stage.random.choice(self._faults)
        fits = key not in self._keys_seen or fault not in _ONLY_ON_A_NEW_KEY
        self._keys_seen.add(key)
        if fits and stage.strikes(f"bank.{fault}", 0.3):
            delay_ms = stage.between(1, stage.random.choice((20 * SECOND, _LONGEST_HOLD_MS)))
            self._bank.arm(Arming(fault, intent_id=job.order.intent_id, delay_ms=delay_ms))
            stage.after(delay_ms, self._do_what_is_due)
            if fault is Fault.KEY_EXPIRED:
                self._model.see_key_hidden(job)
            # A bank that is down takes no fault, and must not keep it for a later send.
            response = self._bank.send(job.order, job.not_after_ms, stage.now_ms)
            self._bank.clear_faults()
            self._bank.start_outage(self._outage_ends_ms)
            return response
        return self._bank.send(job.order, job.not_after_ms, stage.now_ms)

    def _break_down_now_and_then(self) -> None:
        stage = self._stage
        if stage.strikes("bank.outage", 0.002):
            self._outage_ends_ms = stage.now_ms + stage.between(SECOND, MINUTE)
            self._bank.start_outage(self._outage_ends_ms)
        if stage.strikes("bank.unreachable", 0.002):
            self._unreachable_until_ms = stage.now_ms + stage.between(SECOND, MINUTE)

    def _follow(self, entry: Entry) -> None:
        stage = self._stage
        if isinstance(entry.events[0], AccountClosed) and stage.strikes("bank.late_return", 0.2):
            stage.after(stage.between(0, 10 * MINUTE), self._return_a_payment, entry.account)

    def _return_a_payment(self, account: str) -> None:
        books, now_ms = self._bank.books, self._stage.now_ms
        if paid := [it for it in books.transfers() if it.source == account and not it.returned]:
            books.return_payment(paid[-1].key, now_ms)
            self._publish_changes(surely=True)

    def _do_what_is_due(self) -> None:
        self._bank.advance(self._stage.now_ms)
        self._publish_changes()

    def _publish_changes(self, *, surely: bool = False) -> None:
        for row in self._bank.books.changes:
            if isinstance(row, Payment):
                self._model.see_bank_record(row)
                if surely or self._stage.chance(self._callback_odds):
                    self._call_back(row)
        self._bank.books.changes.clear()

    def _call_back(self, payment: Payment) -> None:
        """Often ahead of the reply; sometimes again, long after newer news."""
        stage, rail = self._stage, self.profile.name
        key, answer = read_result(msgspec.json.encode(result_of(payment)))
        report = ReportEvidence(Evidence("callback", rail, key, answer))
        request = Request("callback", Caller("rail", rail), report)
        stage.tally["work.callbacks"] += 1
        if stage.chance(0.8):
            self._ledger.ask(CONTROLS, request)
        if stage.strikes("bank.late_callback", 0.2):
            stage.after(stage.between(SECOND, 10 * MINUTE), self._ledger.ask, CONTROLS, request)


def _translate(action: Action, key: str, response: Response | Silence) -> Answer:
    if isinstance(response, Response):
        return translate_reply(action, key, response.status_code, response.body)
    return Answer("no_answer", reason="connection lost")
