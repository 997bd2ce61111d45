"""Both kinds of receipt, of holds, due dates, delegates and payees that an agent asked for."""

import json
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from paylatch_common.receipts.proof import BadReceipt, verify
from paylatch_common.receipts.story import outcome_of, payees_granted, tell
from paylatch_schemas import commands as c
from paylatch_schemas.money import format_money
from paylatch_schemas.policy import Hours
from paylatch_services.operations.audit import brief_receipt, full_receipt
from tests.audit.journals import find, forged
from tests.audit.purchasing import (
    busy_weeks,
    ride,
    with_a_lost_capture,
)
from tests.core.harness import ACCOUNT, DAY, HOUR, Ledger
from tests.receipts.archived import archive_of, notarise
from tests.receipts.test_brief import restated
from tests.receipts.test_receipts import checked, receipt_from, without  # noqa: F401
from tests.replay.journals import permit, planted

# ruff: noqa: F811


@pytest.fixture
def brief_from(tmp_path_factory):
    def make(lines, intent_id):
        with closing(archive_of(tmp_path_factory.mktemp("archive"), lines)) as archive:
            made = brief_receipt(archive, ACCOUNT, intent_id, len(lines), notarise(lines))
        return json.loads(msgspec.json.encode(made))

    return make


@pytest.fixture(params=["brief", "full"])
def story_of(request, brief_from, receipt_from):
    def told(ledger, intent_id):
        ledger.do(c.IssueReceipt(intent_id))
        make = brief_from if request.param == "brief" else receipt_from
        story = tell(checked(make(ledger.lines, intent_id)))
        return story | {"What happened": " ".join(story["What happened"].values())}

    return told


def test_it_tells_what_was_held_signed_and_captured(story_of):
    story = story_of(ride(), "ride")

    assert story["Request"]["Amount"] == "Held up to 25.00 EUR, captured 18.40 EUR"
    assert story["Outcome"]["Settled amount"] == "18.40 EUR"
    assert "approved it, for any final price up to 25.00 EUR." in story["What happened"]


def test_it_tells_the_delegation_the_due_date_and_each_wait(story_of):
    ledger = Ledger.ready()
    ledger.delegate("trip", "60")
    ledger.propose("ride", "25", hold=True, execute_at=ledger.now_ms + HOUR, delegation="trip")
    held = story_of(ledger, "ride")
    ledger.capture("ride", "18.40")
    captured = story_of(ledger, "ride")
    ledger.advance(HOUR)
    ledger.work("send", "succeeded")
    paid = story_of(ledger, "ride")

    assert held["Request"]["Amount"] == "Held up to 25.00 EUR, with no capture recorded"
    waits = [each["Outcome"].get("Waits for") for each in (held, captured, paid)]
    assert waits == ["Its capture", "Its due date", None]
    assert (paid["Request"]["Delegation"], paid["Request"]["Due"]) == (
        "trip",
        "2026-03-10T10:00:00Z",
    )
    assert paid["What happened"].startswith("Delegate trip of ops proposed it as a hold, to be")


@pytest.fixture
def asked_again():
    ledger = Ledger.ready(approval_above="20")
    ledger.pay("earlier", "18.40", reference=None)
    ledger.propose("ride", "25", hold=True, reference=None)
    ledger.sign("ride")
    ledger.capture("ride", "18.40")
    assert ledger.sign("ride").appended
    ledger.work("send", "succeeded")
    return ledger


def test_a_round_after_the_capture_signs_the_final_price(asked_again, story_of):
    story = story_of(asked_again, "ride")

    assert 'on "phone") approved it. ' in story["What happened"]
    assert story["Outcome"]["Settled amount"] == "18.40 EUR"


@pytest.mark.parametrize("minor", [18_39, 25_00, None])
def test_a_signature_on_the_final_price_covers_no_other(asked_again, brief_from, minor):
    asked_again.do(c.IssueReceipt("ride"))

    with pytest.raises(BadReceipt, match="signed for something else"):
        checked(brief_from(restated(asked_again, captured_minor=minor), "ride"))


def test_a_signature_on_a_hold_covers_any_lower_capture_and_no_higher_one(brief_from):
    ledger = ride()
    ledger.do(c.IssueReceipt("ride"))
    held = ledger.payment("ride").proposed_terms

    def stating(**changes):
        return checked(brief_from(restated(ledger, **changes), "ride"))

    assert outcome_of(stating(captured_minor=25_00)).amount == "25.00 EUR"
    with pytest.raises(BadReceipt, match="a capture that no hold covers"):
        stating(captured_minor=25_01)
    for terms in ({"amount_minor": 30_00}, {"execute_at_ms": 1}, {"payee": "sud"}):
        with pytest.raises(BadReceipt, match="signed for something else"):
            stating(terms=replace(held, **terms))


def test_a_brief_one_shows_no_metadata_and_nothing_of_the_delegation_but_its_id(brief_from):
    ledger = Ledger.ready(hours=Hours(487, 1213))
    ledger.delegate("orchestrator", "777.77")
    ledger.delegate("trip", "666.66", by="orchestrator")
    ledger.propose("ride", "25", delegation="trip", metadata=(("project", "takeover"),))
    ledger.do(c.IssueReceipt("ride"))

    [line] = (each["line"] for each in brief_from(ledger.lines, "ride")["entries"])

    events = json.dumps(json.loads(line)["events"])
    assert '"delegation": "trip"' in events
    for secret in ("orchestrator", "77777", "66666", "project", "takeover", "minute"):
        assert secret not in events


def test_a_full_one_tells_the_metadata_the_hours_and_the_capture(receipt_from):
    story = tell(checked(receipt_from(ride(hours=Hours(8 * 60, 20 * 60)).lines, "ride")))

    assert story["Metadata"] == {'"cost_centre"': '"travel"'}
    assert story["Checks"]["Hours"] == "08:00 to 20:00 in the account's time zone"
    assert "Captured at 18.40 EUR." in story["What happened"].values()


def test_a_full_one_cannot_leave_out_the_capture(receipt_from):
    def drop_the_capture(entries):
        entry, captured = find(entries, type="payment_captured")
        entry["events"].remove(captured)

    whole = receipt_from(ride().lines, "ride")

    with pytest.raises(BadReceipt, match="a send that no entry captured"):
        checked(without(whole, "payment_captured"))
    with pytest.raises(BadReceipt, match="settles another amount"):
        checked(receipt_from(forged(with_a_lost_capture().lines, drop_the_capture), "ride"))


def test_a_full_one_fails_if_a_send_broke_the_terms(receipt_from):
    def send_the_hold(entries):
        find(entries, type="send_permitted")[1]["order"]["amount_minor"] = 25_00

    with pytest.raises(BadReceipt, match="sends another amount"):
        checked(receipt_from(forged(ride().lines, send_the_hold), "ride"))

    ledger = Ledger.ready()
    ledger.propose("rent", execute_at=ledger.now_ms + DAY)
    with pytest.raises(BadReceipt, match="before the due date"):
        checked(receipt_from(planted(ledger, permit(ledger, "rent")), "rent"))


def test_a_capture_that_a_restore_lost_is_told(story_of):
    assert story_of(with_a_lost_capture(), "ride")["Outcome"]["Settled amount"] == "18.40 EUR"


def test_a_full_one_verifies_under_a_policy_that_a_request_widened(receipt_from):
    ledger = Ledger.ready(may_request_payees=True)
    ledger.request_payee("sud")
    ledger.sign_request("sud")
    ledger.pay("a")

    proved = checked(receipt_from(ledger.lines, "a"))

    assert (outcome_of(proved).status, payees_granted(proved)) == ("settled", ["sud"])


def test_both_receipts_of_every_payment_of_busy_weeks_verify_and_agree(tmp_path):
    ledger, intents = busy_weeks(7)
    seq_of = {}
    for intent_id in intents:
        ledger.do(c.IssueReceipt(intent_id))
        seq_of[intent_id] = ledger.seq
    notarised = notarise(ledger.lines)

    with closing(archive_of(tmp_path, ledger.lines)) as archive:
        for intent_id, seq in seq_of.items():
            brief, full = (
                tell(verify(msgspec.json.encode(made)))
                for made in (
                    brief_receipt(archive, ACCOUNT, intent_id, seq, notarised),
                    full_receipt(archive, ACCOUNT, intent_id, notarised),
                )
            )
            assert brief["Request"]["Amount"] == full["Request"]["Amount"]
            if (payment := ledger.payment(intent_id)).status == "settled":
                assert brief["Outcome"] == full["Outcome"]
                paid = format_money(payment.terms.amount_minor, "EUR")
                assert brief["Outcome"]["Settled amount"] == paid
