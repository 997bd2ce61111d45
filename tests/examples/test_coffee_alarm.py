"""The coffee alarm: once for real, and for a month on a virtual clock."""

import json
import subprocess
import sys
from datetime import timedelta

import httpx
import pytest

from examples import coffee_alarm
from paylatch_schemas import commands as c
from paylatch_schemas.documents.intent import IntentDocument
from paylatch_schemas.documents.mandate import MandateDocument
from paylatch_schemas.money import format_amount
from paylatch_schemas.settling import Answer, Evidence
from paylatch_schemas.times import to_ms
from paylatch_services.operations.payments.view import PaymentView, to_json
from paylatch_services.operations.runs import RunView
from paylatch_services.rails.replies import translate_reply
from paylatch_services.sandbox.bank import Bank
from paylatch_services.sandbox.client import SandboxClient
from paylatch_services.sandbox.faults import Arming, Fault
from paylatch_streams.core.budgets.windows import local_time
from tests.core.harness import ANNA, MINUTE, SETTLER, Ledger, bearer
from tests.core.mandates import coffee, statuses

ZONE = "Europe/Amsterdam"


def run_example(*arguments):
    command = [sys.executable, coffee_alarm.__file__, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=90, check=False)


def test_the_example_buys_one_coffee(stack, tmp_path):
    dev = {"url": stack.url, "operator_token": stack.operator_token}
    (tmp_path / "dev.json").write_text(json.dumps(dev))

    result = run_example("--data", tmp_path, "--now")

    assert result.returncode == 0, result.stdout + result.stderr
    account = result.stdout.split()[1].rstrip(":")
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        [paid] = [each for each in bank.transfers() if each.source == account]
    assert f"coffee-run-1: {format_amount(paid.amount_minor, 'EUR')} EUR, settled" in result.stdout


def test_without_a_stack_the_example_says_what_to_start(tmp_path):
    result = run_example("--data", tmp_path)

    assert result.returncode == 1 and "Is `paylatch dev --data" in result.stderr


class World:
    """The real core and the bank's model, behind the three routes that the agent uses."""

    def __init__(self):
        self.ledger = ledger = Ledger("2026-03-09T23:00:00Z")  # Clocks go forward on day 20.
        ledger.open_account(ZONE)
        ledger.save_payee("cafe")
        ledger.enrol(ANNA)
        ledger.add_agent("barista", **coffee_alarm.POLICY)
        terms = coffee_alarm.MANDATE | coffee_alarm.EVERY_DAY_AT_TEN
        document = MandateDocument(**terms, valid_until="2026-06-01T00:00:00Z")
        ledger.do(c.SetMandate("coffee", document.to_terms()))
        self.bank = Bank()
        self.loses_next_reply = False
        transport = httpx.MockTransport(self._route)
        self.agent = httpx.Client(base_url="http://127.0.0.1", transport=transport)

    def _route(self, request):
        ledger, intent_id = self.ledger, request.url.path.rpartition("/")[2]
        if request.url.path == "/v1/runs":
            runs = (RunView.of(ledger.account, run) for _, run in ledger.account.open_runs.items())
            return httpx.Response(200, json={"items": [run.model_dump() for run in runs]})
        if request.method == "POST":
            intent = IntentDocument.model_validate_json(request.content)
            ledger.do(intent.to_command("barista", ledger.now_ms), bearer("barista"))
            intent_id = intent.intent_id
            if self.loses_next_reply:
                self.loses_next_reply = False
                raise httpx.ReadTimeout("the reply was lost")
        if ledger.account.payments.get(intent_id) is None:
            return httpx.Response(404)
        view = PaymentView.of(ledger.snapshot(intent_id), None)
        return httpx.Response(200, content=to_json(view))

    def poll(self, price):
        return [payment["reason"] for payment in coffee_alarm.poll(self.agent, lambda: price)]

    def settle(self, for_ms):
        until_ms = self.ledger.now_ms + for_ms
        while jobs := self.ledger.ask_for_work(within_ms=until_ms - self.ledger.now_ms):
            for job in jobs:
                self.ledger.do(c.ReportEvidence(self._ask_bank(job)), SETTLER, account=None)

    def _ask_bank(self, job):
        key, now_ms = job.order.key, self.ledger.now_ms
        if job.action == "send":
            response = self.bank.send(job.order, job.not_after_ms, now_ms)
        else:
            ask = self.bank.inquire if job.action == "inquire" else self.bank.cancel
            response = ask(key, now_ms)
        if isinstance(response, str):
            answer = Answer("no_answer")
        else:
            answer = translate_reply(job.action, key, response.status_code, response.body)
        return Evidence(job.action, job.rail, key, answer, job.permit)

    def paid(self):
        """By the bank's record: the local date and hour of each transfer, and its amount."""
        return [
            (f"{local_time(ZONE, each.paid_at_ms):%m-%d %H}", each.amount_minor)
            for each in self.bank.books.transfers()
        ]


# What happens, the cafe's price, what the bank must pay that day, and how the run ends.
USUAL = ("nothing", "4.20", 420, "paid")
UNUSUAL = {
    3: ("a small rise", "4.60", 460, "paid"),
    5: ("a rise that the owner approves", "5.00", 500, "paid"),
    6: ("a rise that nobody answers", "5.00", None, "expired"),
    7: ("a rise past the cap", "6.50", None, "expired"),
    9: ("a sell-out", None, None, "expired"),
    12: ("Paylatch is down", "4.20", None, "missed"),
    13: ("Paylatch is down", "4.20", None, "missed"),
    15: ("the bank is down", "4.20", 420, "paid"),
    17: ("the bank's reply is lost", "4.20", 420, "paid"),
    22: ("Paylatch's reply is lost", "4.20", 420, "paid"),
    27: ("approved, then revoked", "5.00", None, "cancelled"),
    **dict.fromkeys((28, 29, 30), ("no mandate", "4.20", None, None)),
}


@pytest.mark.slow
def test_thirty_days_of_coffee():
    world = World()
    ledger, bank = world.ledger, world.bank
    first_ten = local_time(ZONE, ledger.now_ms).replace(hour=10)
    transfers, endings = [], []

    for day in range(1, 31):
        event, price, amount, ending = UNUSUAL.get(day, USUAL)
        ten = first_ten + timedelta(days=day - 1)
        transfers += [(f"{ten:%m-%d} 10", amount)] if amount else []
        endings += [ending] if ending else []
        if event == "Paylatch is down":
            continue
        # The ledger is new every morning, and so must find out what it missed.
        ledger.outage(to_ms(ten) - MINUTE - ledger.now_ms)
        assert world.poll(price) == [], f"day {day}: a run before ten"
        ledger.advance(MINUTE)

        if event == "the bank is down":
            bank.start_outage(ledger.now_ms + 10 * MINUTE)
        elif event == "the bank's reply is lost":
            bank.arm(Arming(Fault.DROP_ANSWER))
        elif event == "Paylatch's reply is lost":
            world.loses_next_reply = True
            assert world.poll(price) == []
            price = "4.30"  # The agent must not take a new quote for a new order.
        elif event in ("a rise that the owner approves", "approved, then revoked"):
            assert world.poll(price) == ["price_changed"]
            ledger.sign(f"coffee-run-{day}")
            assert ledger.status(f"coffee-run-{day}") == "authorized"
            if event == "approved, then revoked":
                ledger.do(c.RevokeMandate("coffee"))
        for _ in range(13):
            world.poll(price)
            world.settle(for_ms=5 * MINUTE)

        assert (world.paid(), statuses(ledger)) == (transfers, endings), f"day {day}: {event}"

    assert bank.faults_applied == [("coffee-run-17", Fault.DROP_ANSWER)]
    assert ledger.payment("coffee-run-15").was_unknown
    assert ledger.status("coffee-run-27") == "cancelled: mandate"
    assert bank.sends_seen("coffee-run-27") == 0
    assert coffee(ledger).spent_minor == sum(amount for _, amount in world.paid())
