"""No order of proposals, approvals, edits and window changes passes a cap.

The judge is a tally of the jobs that a settler was handed. It has its own calendar and its own
note of the caps, and reads no total of the ledger's.
"""

import random
from collections import Counter
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.money import parse_amount
from paylatch_schemas.policy import Caps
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
        self.filled = Counter()
        for agent in AGENTS:
            self.edit_policy(agent)
        self.edit_account_caps()
        weights = {
            self.propose: 10,
            self.approve: 6,
            self.edit_policy: 1.5,
            self.edit_account_caps: 1,
            self.switch: 0.7,
            self.wait: 1.5,
            self.take_work: 4,
            self.answer: 4,
            self.ledger.restart: 0.2,
        }
        steps = 400 * len(currencies)
        for step in self.chance.choices(list(weights), list(weights.values()), k=steps):
            step()

    def propose(self):
        intent_id, agent = f"p{len(self.agent_of)}", self.chance.choice(AGENTS)
        self.agent_of[intent_id] = agent
        amount, currency = map(self.chance.choice, (["20", "20", "40", "60"], self.currencies))
        self.ledger.propose(intent_id, amount, agent=agent, currency=currency)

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
            caps = {"daily": pick([80, 160, 400]), "monthly": pick([300, 600, 4000])}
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
