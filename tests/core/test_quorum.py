"""Payments that need the signatures of several people."""

import pytest

from paylatch_schemas import commands as c
from tests.core.harness import ANNA, DAY, Device, Ledger, account_caps, policy, refusal

BEN, CLEO = Device("ben"), Device("cleo")
ANNAS_TABLET = Device("anna-tablet", person="anna")
WAITING = "awaiting_approval: approval_threshold"


def waiting_for(required):
    ledger = Ledger.ready(approval_above="10", approvals_required=required)
    for device in (BEN, CLEO, ANNAS_TABLET):
        ledger.enrol(device, ANNA)
    ledger.propose("a")
    return ledger


def require(ledger, required):
    ledger.set_policy(approval_above="10", approvals_required=required)


def sign(ledger, *devices):
    for device in devices:
        assert refusal(ledger.sign("a", device=device)) is None


@pytest.mark.parametrize("required", [1, 2, 3])
def test_the_last_signature_that_is_required_authorizes(required):
    ledger = waiting_for(required)

    for device in (ANNA, BEN, CLEO)[:required]:
        assert (ledger.status("a"), ledger.sent()) == (WAITING, [])
        sign(ledger, device)
        ledger.restart()

    assert ledger.sent() == ["a"]


def test_a_quorum_is_not_asked_for_what_needs_no_approval():
    assert waiting_for(2).decide("10") == "authorized"


@pytest.mark.parametrize("second", [ANNA, ANNAS_TABLET])
def test_one_person_counts_once_on_however_many_devices(second):
    ledger = waiting_for(2)
    sign(ledger, ANNA)

    assert refusal(ledger.sign("a", device=second)) == "already_approved"
    assert ledger.status("a") == WAITING


def test_one_key_counts_once_under_however_many_names():
    ledger = waiting_for(2)
    sign(ledger, ANNA)
    renamed = Device("anna", person="someone-else")

    assert refusal(ledger.send(ledger.enrolment(renamed))) == "endorsement_required"
    ledger.enrol(renamed, BEN)
    assert refusal(ledger.sign("a", device=renamed)) == "already_approved"


@pytest.mark.parametrize("device", [ANNA, BEN])
def test_one_rejection_is_final_whoever_has_approved(device):
    ledger = waiting_for(2)
    sign(ledger, ANNA)

    ledger.sign("a", "reject", device)

    assert (ledger.status("a"), ledger.used()) == ("cancelled: rejected", ("0.00", "0.00"))


def test_a_revoked_signer_no_longer_counts_toward_the_quorum():
    ledger = waiting_for(2)
    sign(ledger, ANNA)
    ledger.do(c.RevokeApprover("anna"))

    sign(ledger, BEN)
    assert ledger.status("a") == WAITING
    sign(ledger, ANNAS_TABLET)
    assert ledger.sent() == ["a"]


def test_revoking_one_of_a_quorum_asks_everyone_again():
    ledger = waiting_for(2)
    old_signature = BEN.sign(ledger.statement("a").text)
    sign(ledger, ANNA, BEN)

    ledger.do(c.RevokeApprover("anna"))

    assert refusal(ledger.send(c.AnswerApproval("a", old_signature))) == "wrong_statement"
    sign(ledger, CLEO)
    assert (ledger.status("a"), ledger.sent()) == (WAITING, [])
    sign(ledger, BEN)
    assert ledger.sent() == ["a"]


def test_a_quorum_raised_after_approval_asks_again():
    ledger = waiting_for(1)
    sign(ledger, ANNA)

    require(ledger, 2)

    sign(ledger, BEN)
    assert (ledger.status("a"), ledger.sent()) == (WAITING, [])
    sign(ledger, ANNA)
    assert ledger.sent() == ["a"]


@pytest.mark.parametrize(("asked", "now"), [(1, 2), (2, 1)])
def test_an_open_request_needs_the_larger_of_its_own_quorum_and_todays(asked, now):
    ledger = waiting_for(asked)

    require(ledger, now)

    sign(ledger, ANNA)
    assert ledger.status("a") == WAITING
    sign(ledger, BEN)
    assert ledger.sent() == ["a"]


def test_a_quorum_raised_and_lowered_again_can_still_be_met_by_one_person():
    ledger = waiting_for(1)
    require(ledger, 2)
    sign(ledger, ANNA)
    require(ledger, 1)

    sign(ledger, ANNA)

    assert ledger.sent() == ["a"]


def test_half_a_quorum_does_not_stop_the_request_from_expiring():
    ledger = waiting_for(2)
    ledger.advance(DAY - 1)
    sign(ledger, ANNA)

    ledger.advance(1)

    assert ledger.status("a") == "cancelled: expired"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (c.SetPolicy("ops", policy(per_payment="39.99")), "per_payment_limit"),
        (c.SetPolicy("ops", policy(daily="39.99")), "daily_limit"),
        (c.SetPolicy("ops", policy(monthly="39.99")), "monthly_limit"),
        (account_caps(daily="39.99"), "daily_limit"),
        (account_caps(monthly="39.99"), "monthly_limit"),
    ],
)
def test_signatures_given_after_a_cap_was_lowered_do_not_lift_it(change, reason):
    ledger = waiting_for(2)
    ledger.pause()  # Keeps the request open under the lower cap.
    ledger.do(change)

    sign(ledger, ANNA, BEN)
    ledger.resume()

    assert (ledger.sent(), ledger.status("a")) == ([], f"cancelled: {reason}")
