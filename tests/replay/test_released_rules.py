"""Journals that each version of the rules wrote. Never regenerate a fixture."""

import json
from pathlib import Path

import pytest

from paylatch_schemas.times import parse_time
from tests.core.harness import DAY, Ledger
from tests.replay.journals import replayed

FIXTURES = Path(__file__).parents[1] / "fixtures"


def opened(version):
    ledger = Ledger()
    ledger.lines = (FIXTURES / f"journal-rules-{version}.jsonl").read_bytes().splitlines()
    ledger.now_ms = parse_time(json.loads(ledger.lines[-1])["at"])
    ledger.rebuild()
    return ledger


@pytest.mark.parametrize(
    ("version", "now_otherwise"),
    [
        (1, {"respelt", "other-amount", "lowered", "own-refund", "followed", "unsent-copy"}),
        (2, set()),
    ],
)
def test_it_replays_without_a_finding(version, now_otherwise):
    answer = replayed("--file", FIXTURES / f"journal-rules-{version}.jsonl", "--redecide")

    assert (answer["intact"], answer["findings"]) == (True, [])
    assert {each["intent_id"] for each in answer["redecided"]["other_rules"]} == now_otherwise


def test_what_version_1_decided_stands_and_claims_no_later_check():
    ledger = opened(1)

    assert {ledger.status(each) for each in ("respelt", "lowered", "followed")} == {"settled"}
    assert ledger.status("other-amount") == "denied: duplicate_reference"
    assert "previously_rejected" not in {c.rule for c in ledger.snapshot("lowered").checks()}


def test_what_version_1_left_open_meets_todays_gate_and_is_asked_about():
    ledger = opened(1)
    ledger.advance(DAY)

    calls = {job.order.intent_id: job.action for job in ledger.ask_for_work()}

    assert calls == {"unsent": "send", "pending": "inquire"}
    assert ledger.status("unsent-copy") == "cancelled: duplicate_reference"


@pytest.mark.parametrize(
    ("intent", "status"),
    [
        (
            {"amount": "880", "reference": "inv-0088", "payee": "twin"},
            "denied: duplicate_reference",
        ),
        ({"amount": "880", "reference": "88"}, "awaiting_approval: possible_duplicate"),
        ({"amount": "100", "reference": "P-5"}, "awaiting_approval: possible_duplicate"),
        ({"reference": "7", "payee": "sud"}, "awaiting_approval: previously_rejected"),
        ({"payee": "west"}, "awaiting_approval: destination_changed"),
        ({"refund_of": "own"}, "denied: refund"),
        ({"payee": "sud"}, "authorized"),
    ],
)
def test_a_new_intent_is_held_against_what_happened_under_version_1(intent, status):
    ledger = opened(1)
    ledger.advance(2 * DAY)

    assert ledger.decide(**intent) == status


def test_what_version_2_wrote_keeps_its_meaning():
    ledger = opened(2)

    assert ledger.status("again") == "awaiting_approval: previously_rejected"
    assert ledger.payment("unsigned-change").approval.change.old == "west-iban"
    assert ledger.payment("part-2").terms.invoice_total_minor == 2500_00
    assert (ledger.account.setup.shared_rails, ledger.status("refund")) == (("bank",), "settled")
    assert ledger.account.reconciled_days["main"] == [("2026-03-01", "2026-03-09")]
