"""An account's authority and budgets, worked out afresh from the promises and not from the core."""

from collections import Counter, defaultdict
from datetime import datetime
from math import inf
from typing import Final
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_schemas.policy import Policy
from paylatch_services.proving.simulator.model.debts import Debts
from paylatch_services.proving.simulator.model.delegations import Delegations
from paylatch_services.proving.simulator.model.hours import OpeningHours
from paylatch_services.proving.simulator.model.intent import Intent, State
from paylatch_services.proving.simulator.model.limits import allows_seller, limits_in
from paylatch_services.proving.simulator.model.mandate import Run
from paylatch_services.proving.simulator.model.payee_requests import PayeeRequests
from paylatch_services.proving.simulator.model.purchases import Purchases
from paylatch_services.proving.simulator.model.standing import Standing
from paylatch_services.proving.simulator.model.triggers import Triggers

_UNDECIDED_LIFE_MS: Final = 300_000

_Purse = tuple[str, str]  # An agent and a currency.


class Box:
    def __init__(self, account: str, timezone: str) -> None:
        self.triggers = Triggers(account)
        self.debts = Debts()
        self.purchases = Purchases()
        self.intents: dict[str, Intent] = {}
        self.unsent: dict[str, Intent] = {}
        self.policies: dict[str, Policy] = {}
        self.hours: dict[str, OpeningHours] = {}
        self.delegations = Delegations(account)
        self.standing = Standing(account)
        self.payee_requests = PayeeRequests(self.policies, self.standing)
        self.is_paused_as_a_whole = False
        self.paused: set[str] = set()
        self.frozen: set[str] = set()  # By any pause or by a suspension.
        self.pause_seqs: defaultdict[str, list[int]] = defaultdict(list)
        self.paused_at_ms: dict[str, int] = {}
        self.resumed_at_ms: dict[str, int] = {}
        self._zone = ZoneInfo(timezone)
        self._rotated_seq: dict[str, int] = {}
        self._charges: dict[str, e.ChargeRegistered] = {}
        self._booked: Counter[tuple[_Purse, str]] = Counter()

    def see(self, event: e.Event, seq: int, actor: str, now_ms: int) -> None:
        self.delegations.see(event, actor, now_ms)
        self.standing.see(event, seq, actor, now_ms)
        match event:
            case e.PayeeSaved() | e.PayeeChangeSigned() | e.PayeeRequestGranted():
                self.debts.see(event)
            case e.PolicySet():
                self.policies[event.agent] = event.policy
                before = self.hours.get(event.agent)
                if before is None or before.hours != event.policy.hours:
                    self.hours[event.agent] = OpeningHours(event.policy.hours, self._zone, now_ms)
            case e.PolicyPayeeSet():
                self._set_payee(event)
            case e.AccountPaused() | e.AccountResumed():
                self.is_paused_as_a_whole = isinstance(event, e.AccountPaused)
            case e.AgentPaused():
                self.paused.add(event.agent)
                self.pause_seqs[event.agent].append(seq)
            case e.AgentResumed():
                self.paused.discard(event.agent)
            case e.TokenRotated():
                self._rotated_seq[event.credential] = seq
            case e.ChargeRegistered():
                self._charges[event.charge] = event
            case e.SignalReported() | e.MandateFact():
                self.triggers.see(event, now_ms)
        self._freeze_and_thaw(now_ms)

    def _set_payee(self, event: e.PolicyPayeeSet) -> None:
        policy = self.policies[event.agent]
        payees = tuple(each for each in policy.payees if each != event.payee or event.allowed)
        if event.allowed and event.payee not in payees:
            payees += (event.payee,)
        self.policies[event.agent] = replace(policy, payees=payees)

    def _freeze_and_thaw(self, now_ms: int) -> None:
        """What has ended is not frozen, since nobody could ever resume it."""
        is_all = self.is_paused_as_a_whole or self.standing.state == "suspended"
        stopped = self.policies if is_all else self.paused
        frozen = {agent for agent in stopped if not self.standing.has_ended(agent)}
        self.paused_at_ms |= dict.fromkeys(frozen - self.frozen, now_ms)
        self.resumed_at_ms |= dict.fromkeys(self.frozen - frozen, now_ms)
        self.frozen = frozen

    def add(self, intent: Intent, actor: str, now_ms: int) -> None:
        self.intents[intent.id], intent.proposed_at_ms = intent, now_ms
        self.delegations.add(intent, actor)
        if intent.due_ms > now_ms:
            intent.due_day = self.day_of(self.hours[intent.terms.agent].next_open_ms(intent.due_ms))
        (self.purchases if intent.terms.purchase else self.debts).add(intent)
        if run := self.run_of(intent):
            intent.mandate = run.mandate.id
            run.intents.append(intent)

    def move(self, intent: Intent, state: State, now_ms: int) -> None:
        intent.state, intent.moved_at_ms = state, now_ms
        if intent.is_unsent:
            self.unsent[intent.id] = intent
        else:
            self.unsent.pop(intent.id, None)
        if intent.is_unsent or state == "stopped":
            for window in intent.windows:
                self._booked[_purse(intent), window] -= _cost(intent)
            intent.windows.clear()
        intent.is_unknown &= state == "sent"
        if state == "settled" and (run := self.run_of(intent)):
            run.status = "paid"

    def book(self, intent: Intent, now_ms: int) -> None:
        for window in (day := self.day_of(now_ms), day[:7]):
            if window not in intent.windows:
                intent.windows.add(window)
                self._booked[_purse(intent), window] += _cost(intent)

    def waits_for(self, intent: Intent, now_ms: int) -> str | None:
        if intent.awaits_capture:
            return "capture"
        if now_ms < intent.due_ms:
            return "due_date"
        return None if self.hours[intent.terms.agent].are_open(now_ms) else "hours"

    def objections(self, intent: Intent, now_ms: int) -> list[str]:
        """Every reason to deny or cancel this intent at this moment. A wait is none."""
        terms, policy = intent.terms, self.policies[intent.terms.agent]
        is_new, lapses_ms = intent.state == "proposed", intent.claims.expires_at_ms
        if lapses_ms is None and is_new:
            lapses_ms = intent.received_at_ms + _UNDECIDED_LIFE_MS
        # Once it is promised, the owner has until the policy's end to extend it.
        needed_at_ms = max(now_ms, intent.due_ms) if is_new else now_ms
        limits, purchase = limits_in(policy, terms.currency), terms.purchase
        stops = self.standing.stops(intent)
        found = stops | {
            "agent_paused": terms.agent in self.frozen,
            "key_revoked": intent.credential in self.delegations.keys_revoked_at_ms,
            "expired": now_ms >= (lapses_ms or inf)
            or needed_at_ms >= (policy.valid_until_ms or inf),
            "delegation": self.delegation_obstacle(intent, now_ms) is not None,
            "hours": is_new and not self.hours[terms.agent].are_open(now_ms),
            "payee_not_allowed": stops["payee's retirement"]
            or (not purchase and terms.payee not in (None, *policy.payees)),
            "origin_not_allowed": purchase is not None and not allows_seller(policy, purchase),
            "currency": limits is None,
            "duplicate_reference": self.debts.is_certain_duplicate(intent),
            "mandate": self.mandate_obstacle(intent, now_ms) is not None,
            "refund": terms.payee is None and not self._may_undo(intent, policy),
        }
        if limits is not None:
            found["per_payment_limit"] = _cost(intent) > limits.per_payment_minor
        # Today's totals say nothing about a payment that goes later.
        if limits is not None and (is_new or not self.waits_for(intent, now_ms)):
            today = self.day_of(now_ms)
            day = max(today, intent.due_day) if is_new else today
            found["daily_limit"] = self._passes_cap(intent, day, today, limits.daily_minor)
            found["monthly_limit"] = self._passes_cap(intent, day[:7], today, limits.monthly_minor)
        return [reason for reason, applies in found.items() if applies]

    def caps_against(self, hold: Intent, price_minor: int, now_ms: int) -> set[str]:
        """Those that this price would pass today, beside what has gone and what is due."""
        limits = limits_in(self.policies[hold.terms.agent], hold.terms.currency)
        if limits is None:
            return set()
        today, purse = self.day_of(now_ms), _purse(hold)
        due = [it for it in self.unsent.values() if it.due_ms and it is not hold]

        def total(window: str) -> int:
            counted = (it for it in due if max(today, it.due_day).startswith(window))
            return self._booked[purse, window] + sum(
                _cost(it) for it in counted if _purse(it) == purse
            )

        caps = {
            "daily_limit": (today, limits.daily_minor),
            "monthly_limit": (today[:7], limits.monthly_minor),
        }
        return {name for name, (at, cap) in caps.items() if total(at) + price_minor > (cap or inf)}

    def delegation_obstacle(self, intent: Intent, now_ms: int) -> str | None:
        delegation = self.delegations.of(intent)
        return delegation.obstacle(intent, now_ms) if delegation else None

    def run_of(self, intent: Intent) -> Run | None:
        return self.triggers.runs.get(intent.terms.run or "")

    def mandate_obstacle(self, intent: Intent, now_ms: int) -> str | None:
        if run := self.run_of(intent):
            return run.obstacle(intent, now_ms)
        needs_run = intent.terms.run is not None or self.policies[intent.terms.agent].require_run
        return "no run" if needs_run else None

    def warnings(self, intent: Intent, now_ms: int) -> set[str]:
        found = (self.purchases if intent.terms.purchase else self.debts).warnings(intent, now_ms)
        is_unseen = intent.due_ms and intent.approval_ends_ms is None
        is_old_tokens = self._rotated_seq.get(intent.credential, 0) > intent.seq
        return found | {"key_revoked"} if is_unseen and is_old_tokens else found

    def needs_signature(self, intent: Intent, now_ms: int) -> bool:
        terms, policy = intent.terms, self.policies[intent.terms.agent]
        limits = limits_in(policy, terms.currency)
        thresholds = [limits.approval_above_minor] if limits else []
        for_refunds = policy.refunds.approval_above_minor if policy.refunds else None
        if terms.refund_of is not None and for_refunds is not None:
            thresholds.append(for_refunds if limits is policy else 0)  # Nothing is converted.
        total_minor = self.debts.sum_of_parts(intent)
        return (
            terms.reverses is not None
            or any(limit is not None and total_minor > limit for limit in thresholds)
            or bool(self.warnings(intent, now_ms))
            or ((run := self.run_of(intent)) is not None and run.needs_signature(intent))
        )

    def has_moved(self, intent: Intent) -> bool:
        route = intent.route
        return route is not None and route.destination != self.debts.address_of(intent)

    def bars_resend(self, intent: Intent, now_ms: int) -> bool:
        # A signature covers only what was put to the signer, so a new threshold may call for more.
        is_held_back = self.waits_for(intent, now_ms) or self.objections(intent, now_ms)
        return self.has_moved(intent) or self.needs_signature(intent, now_ms) or bool(is_held_back)

    def original_of(self, intent: Intent) -> tuple[str, int] | None:
        """The provider's reference and the amount of what a refund or a reversal undoes."""
        if charge := self._charges.get(intent.terms.refund_of or ""):
            return charge.provider_ref, charge.amount_minor
        original = self.intents.get(intent.terms.reverses or "")
        if original is None or original.terms.agent != intent.terms.agent:
            return None
        paid = original.at_bank("succeeded", "returned")
        return (paid[0].provider_ref, paid[0].order.amount_minor) if paid else None

    def _may_undo(self, intent: Intent, policy: Policy) -> bool:
        if (original := self.original_of(intent)) is None:
            return False
        if intent.terms.reverses is not None:
            undone_intent = self.intents[intent.terms.reverses]
            allowed = undone_intent.state == "settled" and undone_intent.terms.purchase is None
        else:
            allowed = policy.refunds is not None
        undone = sum(other.terms.amount_minor for other in self.debts.peers(intent) if other.stands)
        return allowed and undone + intent.terms.amount_minor <= original[1]

    def _passes_cap(self, intent: Intent, window: str, today: str, cap: int | None) -> bool:
        if cap is None or not _cost(intent):
            return False
        purse = _purse(intent)
        total = self._booked[purse, window] + (0 if window in intent.windows else _cost(intent))
        # A new intent leaves room for every reservation. At the recheck, each takes its turn.
        if intent.state == "proposed":
            total += sum(
                _cost(other)
                for other in self.unsent.values()
                if _purse(other) == purse and max(today, other.due_day).startswith(window)
            )
        return total > cap

    def day_of(self, at_ms: int) -> str:
        return datetime.fromtimestamp(at_ms // 1000, self._zone).date().isoformat()


def _purse(intent: Intent) -> _Purse:
    return intent.terms.agent, intent.terms.currency


def _cost(intent: Intent) -> int:
    return 0 if intent.terms.reverses is not None else intent.terms.amount_minor
