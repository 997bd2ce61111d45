"""A person's "no" is remembered."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.policy import Refunds
from tests.core.harness import DAY, HOUR, Ledger
from tests.core.mandates import with_first_run

ASKED = "awaiting_approval: previously_rejected"
TERMS = {"payees": ["nord", "twin", "sud"], "per_payment": "5000", "approval_above": "2000"}


@pytest.fixture
def ledger():
    ledger = Ledger.ready(**TERMS)
    ledger.save_payee("twin", "nord-iban")
    ledger.save_payee("sud")
    ledger.add_agent("other", **TERMS)
    return ledger


def reject(ledger, amount="2500", reference="INV-7", **fields):
    ledger.propose("no", amount, reference=reference, **fields)
    assert ledger.sign("no", "reject").refused is None


def test_a_rejected_invoice_waits_at_a_lower_amount_and_says_why(ledger):
    reject(ledger)

    [check] = ledger.propose("b", "1999", reference="INV-7").decision.objections

    assert (ledger.status("b"), check.duplicate_of, ledger.sent()) == (ASKED, "no", [])
    assert "a person rejected it" in check.detail


def test_a_rejected_amount_waits_in_halves():
    ledger = Ledger.ready(approval_above="100")
    reject(ledger, "140")

    assert [ledger.decide("70", reference=each) for each in ("A-1", "B-2")] == [ASKED, ASKED]


@pytest.mark.parametrize(
    ("again", "status"),
    [
        ({"reference": "invoice 007"}, ASKED),
        ({"reference": "7", "agent": "other", "payee": "twin"}, ASKED),
        ({"reference": "INV-7", "payee": "sud"}, "authorized"),
        ({"reference": "INV-8"}, "authorized"),
    ],
)
def test_its_numbers_are_remembered_for_ever(ledger, again, status):
    reject(ledger)
    ledger.advance(800 * DAY)
    ledger.rebuild()

    assert ledger.decide("12", **again) == status


@pytest.mark.parametrize(
    ("after_ms", "again", "status"),
    [
        (DAY - 1, {}, ASKED),
        (DAY - 1, {"payee": "twin", "reference": None}, ASKED),
        (DAY, {}, "authorized"),
        (0, {"agent": "other"}, "authorized"),
        (0, {"payee": "sud"}, "authorized"),
    ],
)
def test_for_a_day_the_agent_pays_that_counterparty_nothing_unasked(
    ledger, after_ms, again, status
):
    ledger.propose("no", "2500", reference="INV-7")
    ledger.advance(HOUR)
    ledger.sign("no", "reject")
    ledger.advance(after_ms)

    assert ledger.decide("12", **{"reference": "other"} | again) == status


def test_a_person_can_change_their_mind(ledger):
    reject(ledger)
    ledger.propose("b", "2500", reference="INV-7")

    ledger.sign("b")

    assert ledger.sent() == ["b"]


def test_a_rejection_reaches_what_was_authorized_just_before_it(ledger):
    ledger.propose("small", "1999", reference="other")

    reject(ledger)

    assert (ledger.status("small"), ledger.sent()) == (ASKED, [])


def test_a_rejection_voids_an_approval_of_the_same_numbers_and_of_no_others(ledger):
    for intent_id, reference in (("same", "7"), ("unrelated", "8")):
        ledger.propose(intent_id, "2400", reference=reference)
        ledger.sign(intent_id)

    reject(ledger)

    assert (ledger.status("same"), ledger.sent()) == (ASKED, ["unrelated"])
    assert ledger.payment("same").approval.voided.causes == ("previously_rejected",)


def test_rejecting_a_copy_does_not_hold_up_the_original(ledger):
    ledger.propose("original", "880", reference="INV-0088")

    reject(ledger, "880", "88")

    assert ledger.sent() == ["original"]


def test_a_later_rejection_elsewhere_does_not_hide_one_at_this_destination(ledger):
    reject(ledger)
    ledger.save_payee("nord", "new-iban")
    ledger.propose("later", reference="INV-8")
    ledger.sign("later", "reject")

    assert ledger.decide(payee="twin", reference="INV-9") == ASKED


@pytest.mark.parametrize("ending", ["withdrawn", "expired"])
def test_a_request_that_nobody_answered_is_no_rejection(ledger, ending):
    ledger.propose("a", "2500", reference="INV-7")
    ledger.do(c.CancelPayment("a")) if ending == "withdrawn" else ledger.advance(DAY)
    assert ledger.status("a") == f"cancelled: {ending}"

    assert ledger.decide("1999", reference="INV-7") == "authorized"


def test_a_rejected_refund_is_remembered_against_its_charge():
    ledger = Ledger.ready(refunds=Refunds(50_00))
    ledger.do(c.RegisterCharge("order", "bank", "ch_1", 100_00, "EUR"))
    reject(ledger, "90", refund_of="order")

    assert ledger.decide("45", refund_of="order") == ASKED


def test_a_rejected_run_binds_later_ones_until_a_person_lets_one_pay():
    ledger = with_first_run(Ledger.ready(approval_above="5"))
    reject(ledger, "6", "Customer 4711", run="run-1")
    assert ledger.decide("5", reference="Customer 4711", run="run-1") == ASKED

    ledger.advance(2 * DAY)

    ledger.propose("next", "5", reference="Customer 4711", run="run-3")
    assert ledger.status("next") == ASKED
    ledger.sign("next")
    ledger.work("send", "succeeded")
    ledger.advance(DAY)

    assert ledger.decide("5", reference="Customer 4711", run="run-4") == "authorized"
