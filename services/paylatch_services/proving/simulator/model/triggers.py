"""Works out which runs an account's mandates are owed, and holds the journal to exactly those."""

from fractions import Fraction

from paylatch_schemas import events as e
from paylatch_schemas.mandates import Condition, Once
from paylatch_services.proving.simulator.model.intent import Violation
from paylatch_services.proving.simulator.model.mandate import Mandate, Run


class Triggers:
    def __init__(self, account: str) -> None:
        self.mandates: dict[str, Mandate] = {}
        self.runs: dict[str, Run] = {}
        self.restarted_at_ms = 0
        self._account = account
        self._signal_ids: set[str] = set()
        self._signals: dict[str, str] = {}
        self._quiet_until_ms: float = 0

    def see(self, event: e.SignalReported | e.MandateFact, now_ms: int) -> None:
        self._quiet_until_ms = 0
        if isinstance(event, e.SignalReported):
            self._see_signal(event, now_ms)
            return
        if isinstance(event, e.MandateSet) and event.mandate not in self.mandates:
            self.mandates[event.mandate] = Mandate(self._account, event.mandate, event.terms)
        mandate = self.mandates[event.mandate]
        mandate.require(mandate.status != "revoked", "never stale", "changes after its revocation")
        match event:
            case e.MandateSet():
                self._amend(mandate, event, now_ms)
            case e.MandateSuspended():
                _halt(mandate, "suspended")
            case e.MandateRevoked():
                _halt(mandate, "revoked")
            case e.MandateExpired():
                is_over = now_ms >= mandate.terms.valid_until_ms and mandate.due_ms is None
                mandate.require(is_over, "never stuck in silence", "expires with work to do")
                _halt(mandate, "expired")
            case e.MandateResumed():
                mandate.status, mandate.due_ms = "active", mandate.due_after(now_ms)
            case e.SkipPlanned():
                mandate.skips_ms.add(event.due_at_ms)
            case e.SkipUndone():
                mandate.require(event.due_at_ms > now_ms, "never stale", "revives a past run")
                mandate.skips_ms.remove(event.due_at_ms)
            case e.RunOpened() | e.RunMissed() | e.RunSkipped():
                self._add_run(mandate, event, now_ms)
            case e.RunConfirmed():
                run = self.runs[event.run]
                waits = run.status == "unconfirmed" and now_ms < run.expires_at_ms
                mandate.require(waits, "never stale", f"reopens {run.id}")
                run.status = "open"
            case e.RunClosed():
                _close(self.runs[event.run], event.outcome, now_ms)

    def check_nothing_is_owed(self, now_ms: int) -> None:
        if now_ms < self._quiet_until_ms:
            return
        self._quiet_until_ms = float("inf")
        for mandate in self.mandates.values():
            owed = {f"the end of {run.id}": run.ends_ms for run in mandate.open_runs()}
            if mandate.due_ms is not None:
                owed["a run"] = mandate.due_ms
            for what, at_ms in owed.items():
                mandate.require(at_ms > now_ms, "never stuck in silence", f"is owed {what}")
                self._quiet_until_ms = min(self._quiet_until_ms, at_ms)

    def _see_signal(self, signal: e.SignalReported, now_ms: int) -> None:
        if signal.id in self._signal_ids:
            raise Violation("never twice", f"signal {self._account}/{signal.id} counts again")
        self._signal_ids.add(signal.id)
        self._signals[signal.name] = signal.value
        for mandate in self.mandates.values():
            when = mandate.terms.trigger
            listens = mandate.is_live and now_ms >= mandate.terms.valid_from_ms
            if not (listens and isinstance(when, Condition) and when.signal == signal.name):
                continue
            if (holds := _holds(when, signal.value)) is None:
                continue
            if holds and not mandate.holds:
                mandate.require(mandate.due_ms is None, "never stuck in silence", "is owed a run")
                mandate.due_ms = now_ms
            mandate.holds = holds

    def _amend(self, mandate: Mandate, event: e.MandateSet, now_ms: int) -> None:
        before, trigger = mandate.terms.trigger, event.terms.trigger
        mandate.terms, mandate.set_at_ms = event.terms, now_ms
        mandate.holds = (
            mandate.holds
            and isinstance(before, Condition)
            and isinstance(trigger, Condition)
            and before.signal == trigger.signal
            and _holds(trigger, self._signals[trigger.signal]) is not False
        )
        if mandate.status == "suspended":
            return
        after_ms = now_ms
        if isinstance(trigger, Once) and (trigger != before or event.version == 1):
            after_ms = mandate.last_due_ms
        elif trigger == before and mandate.due_ms is not None:
            after_ms = min(now_ms, mandate.due_ms - 1)
        mandate.status, mandate.due_ms = "active", mandate.due_after(after_ms)

    def _add_run(
        self, mandate: Mandate, event: e.RunOpened | e.RunMissed | e.RunSkipped, now_ms: int
    ) -> None:
        due_ms, terms = event.due_at_ms, mandate.terms
        is_owed = due_ms == mandate.due_ms and due_ms <= now_ms and event.run not in self.runs
        unowed = f"gets a run for {due_ms}, when the next is due at {mandate.due_ms}"
        mandate.require(is_owed, "never twice", unowed)
        is_prompt = now_ms in (due_ms, self.restarted_at_ms, mandate.set_at_ms)
        mandate.require(is_prompt, "never stuck in silence", "fires late, with the ledger up")
        mandate.last_due_ms, mandate.due_ms = due_ms, mandate.due_after(due_ms)

        run = Run(event.run, mandate, "missed", due_ms + terms.run_ttl_s * 1000)
        run.expires_at_ms = run.ends_ms
        is_latest = mandate.due_ms is None or mandate.due_ms > now_ms
        may_open = is_latest and now_ms < run.ends_ms and mandate.status == "active"
        if due_ms in mandate.skips_ms:
            mandate.require(isinstance(event, e.RunSkipped), "never stale", "forgets a skip")
            mandate.skips_ms.remove(due_ms)
            run.status = "skipped"
        elif isinstance(event, e.RunOpened):
            mandate.require(is_latest, "never twice", "opens runs in a burst")
            mandate.require(may_open, "never stale", f"opens {run.id} out of its time")
            run.status = "unconfirmed" if terms.confirm else "open"
        else:
            is_missed = isinstance(event, e.RunMissed) and not may_open
            mandate.require(is_missed, "never stuck in silence", f"misses {run.id} needlessly")
        self.runs[run.id] = run
        mandate.runs.append(run)


def _halt(mandate: Mandate, status: str) -> None:
    mandate.status, mandate.due_ms = status, None
    for run in mandate.open_runs():
        run.status = "cancelled"


def _close(run: Run, outcome: str, now_ms: int) -> None:
    if outcome == "expired":
        run.mandate.require(now_ms >= run.ends_ms, "never stuck in silence", f"ends {run.id} early")
    else:
        unsent = all(intent.state not in ("sent", "settled") for intent in run.intents)
        run.mandate.require(unsent, "never guess", f"skips {run.id}, which may be paid")
    run.status = outcome


def _holds(condition: Condition, value: str) -> bool | None:
    if condition.op == "eq":
        return value == condition.value
    try:
        excess = Fraction(value) - Fraction(condition.value)
    except ValueError:
        return None
    return excess <= 0 if condition.op == "lte" else excess >= 0
