"""No order of proposals, approvals, captures, edits and window changes passes a cap.

The judge is a tally of the jobs that a settler was handed. It has its own calendar and its own
note of the caps, and reads no total of the ledger's.
"""

import random
from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.money import parse_amount
from paylatch_schemas.policy import Caps, Hours
from paylatch_streams.core.refusals import Refusal
from tests.core.harness import ANNA, DAY, HOUR, MINUTE, SECOND, Device, Ledger
from tests.core.purchases import budget

pytestmark = pytest.mark.slow

ZONES = ("UTC", "Europe/Amsterdam", "Asia/Shanghai", "America/Santiago")
AGENTS = ("ops", "travel")
WHOLE = "the account"
BEN = Device("ben")
UNITS = {"EUR": 100, "USDC": 1_000_000, "JPY": 1}
WINDOWS = {"daily": "%Y-%m-%d", "monthly": "%Y-%m"}


class Delegated(NamedTuple):
    agent: str
    currency: str
    total: int
    ends_ms: int
    parent: str | None


class Spending:
    """Random steps by everyone. Each send is held against the caps of its moment, in units."""

    def __init__(self, seed, currencies):
        self.currencies = currencies
        self.chance = random.Random(seed)
        self.zone = ZoneInfo(ZONES[seed % len(ZONES)])
        self.ledger = Ledger.ready("2026-10-24T12:00:00Z", timezone=self.zone.key)
        self.ledger.add_agent("travel")
        self.ledger.enrol(BEN, ANNA)
        self.caps, self.agent_of, self.calls = {}, {}, []
        self.may_have_paid = {}  # For each intent: its agent, currency, amount and time of sending.
        self.filled, self.seen = Counter(), Counter()
        self.due_ms, self.held, self.captured, self.hours = {}, {}, {}, {}
        self.delegations, self.delegation_of, self.revoked = {}, {}, set()
        for agent in AGENTS:
            self.edit_policy(agent)
        self.edit_account_caps()
        weights = {
            self.propose: 10,
            self.propose_for_later: 4,
            self.propose_as_delegate: 4,
            self.capture: 4,
            self.hand_down: 1.2,
            self.revoke: 0.2,
            self.approve: 6,
            self.edit_policy: 1.5,
            self.edit_account_caps: 1,
            self.switch: 0.7,
            self.wait: 1.5,
            self.take_work: 4,
            self.answer: 4,
            self.ledger.restart: 0.2,
        }
        steps = 600 + 400 * len(currencies)
        for step in self.chance.choices(list(weights), list(weights.values()), k=steps):
            step()

    def propose(self, agent=None, currency=None, **terms):
        intent_id, pick = f"p{len(self.agent_of)}", self.chance.choice
        self.agent_of[intent_id] = agent = agent or pick(AGENTS)
        amount, currency = pick(["20", "20", "40", "60"]), currency or pick(self.currencies)
        self.ledger.propose(intent_id, amount, agent=agent, currency=currency, **terms)
        self.due_ms[intent_id] = terms.get("execute_at")
        self.delegation_of[intent_id] = terms.get("delegation")
        if terms.get("hold"):
            self.held[intent_id] = (int(amount), currency)

    def propose_for_later(self, **terms):
        due_ms = self.ledger.now_ms + self.chance.choice([-HOUR, MINUTE, 9 * HOUR, DAY, 8 * DAY])
        later = self.chance.choice([{}, {"execute_at": due_ms}, {"execute_at": due_ms}])
        self.propose(hold=not later or self.chance.random() < 0.2, **later, **terms)

    def capture(self):
        """It may ask for too much, and asks again for what it has captured."""
        for intent_id in self.chance.sample(list(self.held)[-6:], min(2, len(self.held))):
            held, currency = self.held[intent_id]
            amount = self.chance.choice([held, held // 2, held // 2, held + 1])
            reply = self.ledger.send(c.CapturePayment(intent_id, amount * UNITS[currency]))
            if reply.refused is None:
                assert amount <= held
                assert self.captured.setdefault(intent_id, amount) == amount

    def lineage(self, name):
        return [name, *self.lineage(self.delegations[name].parent)] if name else []

    def is_in_force(self, name):
        return all(
            each not in self.revoked and self.ledger.now_ms < self.delegations[each].ends_ms
            for each in self.lineage(name)
        )

    def some_delegation(self):
        return self.chance.choice([*filter(self.is_in_force, self.delegations)] or [None])

    def hand_down(self):
        pick, name = self.chance.choice, f"d{len(self.delegations)}"
        ends_ms = self.ledger.now_ms + pick([DAY, 5 * DAY, 20 * DAY])
        made = Delegated(pick(AGENTS), pick(self.currencies), pick([40, 60, 120]), ends_ms, None)
        if parent := pick([None, self.some_delegation()]):
            above = self.delegations[parent]
            made = above._replace(total=min(made.total, above.total), parent=parent)
        terms = {"currency": made.currency, "expires_at_ms": made.ends_ms}
        reply = self.ledger.delegate(name, str(made.total), by=parent or made.agent, **terms)
        if reply.refused is None:
            self.delegations[name] = made

    def revoke(self):
        if name := self.some_delegation():
            self.ledger.do(c.RevokeDelegation(name))
            self.revoked.add(name)

    def propose_as_delegate(self):
        if name := self.some_delegation():
            propose = self.chance.choice([self.propose, self.propose, self.propose_for_later])
            agent, currency, *_ = self.delegations[name]
            propose(agent=agent, currency=currency, delegation=name)

    def approve(self):
        waiting = [i for i in self.agent_of if self.ledger.payment(i).status == "awaiting_approval"]
        if waiting:
            with suppress(Refusal):
                self.ledger.sign(
                    self.chance.choice(waiting), device=self.chance.choice([ANNA, BEN])
                )

    def edit_policy(self, agent=None):
        pick = self.chance.choice
        agent = agent or pick(AGENTS)
        # Any of the currencies may become the policy's own.
        own, *others = (
            self.new_limits(agent, currency)
            for currency in self.chance.sample(self.currencies, len(self.currencies))
        )
        budgets = tuple(budget(**limits) for limits in others)
        self.hours[agent] = span = pick([None, None, None, (6, 22)])
        own["hours"] = span and Hours(60 * span[0], 60 * span[1])
        self.ledger.set_policy(
            agent, approvals_required=pick([1, 2]), other_currencies=budgets, **own
        )

    def new_limits(self, agent, currency):
        pick = self.chance.choice
        caps = {"per_payment": pick([40, 60]), "daily": pick([60, 100, 200])}
        self.caps[agent, currency] = caps = caps | {"monthly": pick([200, 400, 2000])}
        limits = {name: str(cap) for name, cap in caps.items()}
        return limits | {"currency": currency, "approval_above": pick(["0", "30", "60"])}

    def edit_account_caps(self):
        pick = self.chance.choice
        stored = []
        for currency in self.currencies:
            caps = {"daily": pick([80, 160, 400]), "monthly": pick([200, 300, 600, 4000])}
            self.caps[WHOLE, currency] = caps
            stored.append(Caps(currency, *(parse_amount(str(n), currency) for n in caps.values())))
        self.ledger.do(c.SetAccountCaps(tuple(stored)))

    def switch(self):
        """Edits and approvals that are made during a pause meet the gate all at once."""
        self.ledger.do(c.PauseAccount())
        for _ in range(4):
            self.chance.choice(
                [self.approve, self.edit_policy, self.edit_account_caps, self.wait]
            )()
        self.ledger.do(c.ResumeAccount())

    def wait(self):
        self.ledger.advance(self.chance.choice([SECOND, MINUTE, 7 * HOUR, 13 * HOUR, 4 * DAY]))

    def take_work(self):
        for job in self.ledger.ask_for_work(room=self.chance.randint(1, 4)):
            if job.action == "send":
                self.calls.append(job)
                order = job.order
                amount = order.amount_minor / UNITS[order.currency]
                self.tally(order.intent_id, amount, order.currency)

    def answer(self):
        if self.calls:
            job = self.calls.pop(self.chance.randrange(len(self.calls)))
            result = self.chance.choice(["succeeded"] * 4 + ["failed", "not_run", "no_answer"])
            self.ledger.report(job, result)
            if result in ("failed", "not_run"):
                del self.may_have_paid[job.order.intent_id]

    def tally(self, intent_id, amount, currency):
        agent, now = (
            self.agent_of[intent_id],
            datetime.fromtimestamp(self.ledger.now_ms / 1000, self.zone),
        )
        assert intent_id not in self.may_have_paid
        assert amount <= self.caps[agent, currency]["per_payment"]
        self.may_have_paid[intent_id] = (agent, currency, amount, now)
        self.check_its_waits(intent_id, amount, now)
        self.check_its_delegations(intent_id)
        for holder in (agent, WHOLE):
            for window, form in WINDOWS.items():
                total = sum(
                    paid
                    for payer, paid_in, paid, at in self.may_have_paid.values()
                    if holder in (payer, WHOLE)
                    and paid_in == currency
                    and at.strftime(form) == now.strftime(form)
                )
                cap = self.caps[holder, currency][window]
                assert total <= cap, (intent_id, holder, window)
                self.filled[holder == WHOLE, window] += total == cap

    def check_its_waits(self, intent_id, amount, now):
        opens, closes = self.hours[self.agent_of[intent_id]] or (0, 24)
        assert opens <= now.hour < closes
        assert self.ledger.now_ms >= (self.due_ms[intent_id] or 0)
        self.seen["sent when due"] += self.due_ms[intent_id] is not None
        if intent_id in self.held:
            assert amount == self.captured[intent_id]
            self.seen["captured below its hold"] += amount < self.held[intent_id][0]

    def check_its_delegations(self, intent_id):
        own = self.delegation_of[intent_id]
        assert self.is_in_force(own)
        for name in self.lineage(own):
            total = sum(
                paid
                for other, (_, _, paid, _) in self.may_have_paid.items()
                if name in self.lineage(self.delegation_of[other])
            )
            assert total <= self.delegations[name].total, (intent_id, name)
            self.seen["a delegation used up"] += total == self.delegations[name].total
            self.seen["spent from two levels"] += name != own


@pytest.mark.parametrize(
    ("first_seed", "currencies"),
    [(0, ["EUR"]), (8, ["EUR"]), (16, ["EUR"]), (24, ["EUR", "USDC"]), (32, list(UNITS))],
)
def test_no_order_of_proposals_approvals_edits_and_window_changes_passes_a_cap(
    first_seed, currencies
):
    histories = [Spending(seed, currencies) for seed in range(first_seed, first_seed + 8)]

    filled = sum((history.filled for history in histories), Counter())
    assert len(filled) == 4, "a kind of cap was never reached, so too little happened to tell"
    assert len(sum((history.seen for history in histories), Counter())) == 4
