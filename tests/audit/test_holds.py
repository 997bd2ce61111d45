"""What a signature covers of a hold, and of a payment that is due later."""

import json

import pytest

from paylatch_common.audit import BadJournal, payments, verify
from paylatch_schemas import commands as c
from tests.audit.journals import find, forged
from tests.audit.purchasing import ride, with_a_lost_capture
from tests.core.harness import ANNA, BARE, DAY, HOUR, Ledger


def changed(lines, kind, change):
    return forged(lines, lambda entries: change(find(entries, type=kind)[1]))


def test_a_signed_hold_and_its_lower_capture_verify():
    assert verify(ride().lines).signatures == 1
    assert verify(with_a_lost_capture().lines).signatures == 0


@pytest.mark.parametrize("minor", [25_01, 0, -1])
def test_a_capture_that_the_hold_does_not_cover_fails(minor):
    lines = changed(ride().lines, "payment_captured", lambda it: it.update(amount_minor=minor))

    with pytest.raises(BadJournal, match="the hold of 'ride' does not cover"):
        verify(lines)


def test_a_second_capture_fails():
    def repeat(entries):
        entry, captured = find(entries, type="payment_captured")
        entry["events"].append(captured | {"amount_minor": 25_00})

    with pytest.raises(BadJournal, match="captures 'ride' a second time"):
        verify(forged(ride().lines, repeat))


def test_a_capture_of_what_is_no_hold_fails():
    lines = changed(
        with_a_lost_capture().lines, "payment_proposed", lambda it: it["terms"].pop("is_hold")
    )

    with pytest.raises(BadJournal, match="which is no hold"):
        verify(lines)


@pytest.mark.parametrize(
    ("terms", "fields"),
    [({"is_hold": False}, "capture, covers"), ({"execute_at_ms": 1}, "execute_at")],
)
def test_terms_that_differ_from_what_was_signed_fail(terms, fields):
    ledger = Ledger.ready(approval_above="20")
    ledger.propose("a", hold=True, execute_at=ledger.now_ms + DAY)
    ledger.sign("a")
    assert verify(ledger.lines).signatures == 1

    with pytest.raises(BadJournal, match=f"differs from the journal in {fields}"):
        verify(changed(ledger.lines, "payment_proposed", lambda it: it["terms"].update(terms)))


def test_a_round_after_the_capture_signs_the_final_price():
    ledger = Ledger.ready()
    ledger.pay("earlier", "18.40", reference=None)
    ledger.propose("ride", "25", hold=True, reference=None)
    ledger.capture("ride", "18.40")
    ledger.sign("ride")
    assert verify(ledger.lines).signatures == 1

    with pytest.raises(BadJournal, match="differs from the journal in amount"):
        verify(changed(ledger.lines, "payment_captured", lambda it: it.update(amount_minor=25_00)))


@pytest.mark.parametrize("in_memory", [1, 100])
def test_a_finding_names_the_captured_amount(in_memory, monkeypatch):
    monkeypatch.setattr(payments, "MOST_IN_MEMORY", in_memory)
    ledger = Ledger.ready(rail=BARE)
    ledger.propose("ride", "25", hold=True)
    ledger.capture("ride", "18.40")
    ledger.work("send", "no_answer")
    ledger.propose("denied", "999")
    ledger.advance(HOUR)
    ledger.close_case(ledger.finding("ride", "paid", "ref-1"))
    ledger.do(c.IssueReceipt("ride"))
    assert (ledger.status("ride"), verify(ledger.lines).signatures) == ("settled", 1)

    def sign_for_the_hold(finding):
        text = finding["signed"]["statement"].replace("18.40", "25.00")
        assert json.loads(text)["amount"] == "25.00"
        finding["signed"].update(statement=text, signature=ANNA.sign(text).signature)

    with pytest.raises(BadJournal, match="differs from the journal in amount"):
        verify(changed(ledger.lines, "finding_signed", sign_for_the_hold))


@pytest.mark.parametrize(
    "change",
    [
        lambda it: it.update(captured_minor=1),
        lambda it: it.pop("captured_minor"),
        lambda it: it["terms"].pop("delegation"),
        lambda it: it["terms"].pop("execute_at_ms"),
    ],
)
def test_a_receipt_that_misstates_the_payment_fails(change):
    ledger = Ledger.ready()
    ledger.delegate("trip", "60")
    ledger.propose("ride", "25", hold=True, execute_at=ledger.now_ms + HOUR, delegation="trip")
    ledger.capture("ride", "18.40")
    ledger.do(c.IssueReceipt("ride"))
    verify(ledger.lines)

    with pytest.raises(BadJournal, match="does not state payment 'ride' as it stands"):
        verify(changed(ledger.lines, "receipt_issued", change))
