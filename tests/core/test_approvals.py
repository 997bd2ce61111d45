"""A signature approves one payment, as it stands, once and in time."""

import json

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.signed_statements import is_signed_by
from tests.core.harness import ANNA, HOUR, MINUTE, Device, Ledger, refusal

WAITING = "awaiting_approval: approval_threshold"

TAMPERINGS = {
    "ledger_id": "other",
    "account": "other",
    "intent_id": "other",
    "round": 2,
    "agent": "travel",
    "payee": "sud",
    "rail": "card",
    "destination": "other-iban",
    "amount": "12.00",
    "currency": "USD",
    "reference": None,
    "refund_of": "order-7",
    "reverses": "earlier",
    "original_ref": "ch_1",
    "invoice_total": "500.00",
    "method": "POST",
    "url": "https://api.example.com/other",
    "request": "0" * 64,
    "execute_at": "2026-03-13T09:00:00.000Z",
    "capture": "manual",
    "covers": "any final price up to 120.00 EUR",
    "expires_at": "2036-03-10T09:00:00Z",
}


@pytest.fixture
def ledger():
    ledger = Ledger.ready(approval_above="100", approval_ttl_s=3600)
    ledger.propose("a", "120", reference="088")
    return ledger


def answer(ledger, signed, intent_id="a"):
    return refusal(ledger.send(c.AnswerApproval(intent_id, signed)))


def test_nothing_is_sent_until_a_person_signs(ledger):
    assert ledger.ask_for_work(within_ms=MINUTE) == []

    ledger.sign("a")
    ledger.work("send", "succeeded")

    assert ledger.status("a") == "settled"


def test_the_journal_proves_who_signed_what_on_which_device(ledger):
    text = ledger.statement("a").text
    ledger.sign("a")

    signed = json.loads(ledger.lines[-1])["events"][0]["signed"]
    assert (signed["approver"], signed["device"], signed["statement"]) == ("anna", "phone", text)
    assert is_signed_by(signed["public_key"], text, signed["signature"])


@pytest.mark.parametrize("field", TAMPERINGS)
def test_a_signature_over_other_terms_is_refused(ledger, field):
    other = replace(ledger.statement("a"), **{field: TAMPERINGS[field]})

    assert answer(ledger, ANNA.sign(other.text)) == "wrong_statement"
    assert ledger.status("a") == WAITING


@pytest.mark.parametrize("field", [*TAMPERINGS, "verdict"])
def test_a_signature_cannot_be_moved_to_another_statement(ledger, field):
    ours = ledger.statement("a")
    other = replace(ours, **{field: TAMPERINGS.get(field, "reject")})

    assert answer(ledger, replace(ANNA.sign(other.text), statement=ours.text)) == "bad_signature"


def test_every_field_of_the_statement_is_tampered_with_above(ledger):
    assert set(ledger.statement("a").__struct_fields__) == {*TAMPERINGS, "verdict"}


def test_only_the_enrolled_key_counts(ledger):
    assert refusal(ledger.sign("a", device=Device("anna", seed="other"))) == "bad_signature"
    assert refusal(ledger.sign("a", device=Device("stranger"))) == "unknown_approver"


def test_an_unreadable_statement_or_signature_is_refused(ledger):
    statement = ledger.statement("a")
    endorsement = ledger.enrolment(Device("ben"), ANNA).endorsement.statement
    undated = replace(statement, expires_at="soon").text

    for text in ("", "é", "[" * 8000, statement.text + "\n", undated, endorsement):
        assert answer(ledger, ANNA.sign(text)) == "wrong_statement"
    for signature in ("", "é", "AAAA"):
        assert answer(ledger, c.Signed("anna", statement.text, signature)) == "bad_signature"


def test_a_signature_works_once(ledger):
    for twin in ("b", "twin"):  # Only without a reference can two differ in nothing but their ID.
        ledger.propose(twin, "120", reference=None)
    signed = ANNA.sign(ledger.statement("b").text)

    assert answer(ledger, signed, "b") is None
    assert answer(ledger, signed, "b") == "not_awaiting_approval"
    assert answer(ledger, signed, "twin") == "wrong_statement"
    assert len(ledger.ask_for_work()) == 1


def test_a_rejection_is_final_and_frees_the_budget(ledger):
    approval = ANNA.sign(ledger.statement("a").text)

    ledger.sign("a", "reject")

    assert answer(ledger, approval) == "not_awaiting_approval"
    assert (ledger.status("a"), ledger.used()) == ("cancelled: rejected", ("0.00", "0.00"))


def test_an_unanswered_request_expires_also_after_a_restart(ledger):
    ledger.advance(HOUR - 1)
    ledger.restart()
    assert ledger.status("a") == WAITING

    ledger.advance(1)

    assert (ledger.status("a"), ledger.used()) == ("cancelled: expired", ("0.00", "0.00"))


def test_a_signature_that_overtakes_the_expiry_timer_is_refused(ledger):
    signed = ANNA.sign(ledger.statement("a").text)
    ledger.now_ms += HOUR

    assert answer(ledger, signed) == "not_awaiting_approval"


def test_a_statement_expires_even_if_a_pause_kept_the_request_open(ledger):
    signed = ANNA.sign(ledger.statement("a").text)
    ledger.pause()
    ledger.advance(HOUR)

    assert answer(ledger, signed) == "statement_expired"
    assert refusal(ledger.sign("a")) is None


def test_a_statement_from_a_gateway_whose_clock_runs_ahead_is_accepted(ledger):
    ledger.pause()
    ledger.now_ms += MINUTE
    signed = ANNA.sign(ledger.statement("a").text)
    ledger.now_ms -= MINUTE

    assert answer(ledger, signed) is None


def test_a_new_destination_needs_a_new_signature(ledger):
    signed = ANNA.sign(ledger.statement("a").text)
    answer(ledger, signed)

    ledger.save_payee("nord", "new-iban")

    assert ledger.status("a") == "awaiting_approval: destination_changed"
    assert ledger.ask_for_work() == []
    assert answer(ledger, signed) == "wrong_statement"
    ledger.sign("a")
    assert ledger.next_job().order.destination == "new-iban"


def test_revoking_an_approver_takes_back_what_is_not_yet_sent(ledger):
    ben = Device("ben")
    ledger.enrol(ben, ANNA)
    ledger.sign("a")

    ledger.do(c.RevokeApprover("anna"))

    assert (ledger.status("a"), ledger.ask_for_work()) == (WAITING, [])
    assert refusal(ledger.sign("a")) == "unknown_approver"
    ledger.sign("a", device=ben)
    assert ledger.next_job().action == "send"


def test_a_signature_does_not_lift_a_cap(ledger):
    ledger.sign("a")

    ledger.set_policy(per_payment="110")

    assert ledger.status("a") == "cancelled: per_payment_limit"
