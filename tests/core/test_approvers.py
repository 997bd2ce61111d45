"""An owner's token alone cannot add a key that approves."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from tests.core.harness import ANNA, HOUR, OPERATOR, Device, Ledger, refusal

BEN = Device("ben")


@pytest.fixture
def ledger():
    return Ledger.ready()


def basis(ledger):
    return ledger.entries[-1].events[-1].basis


def test_after_the_first_approver_each_needs_an_endorsement(ledger):
    assert basis(ledger) == "first"
    assert refusal(ledger.send(ledger.enrolment(BEN))) == "endorsement_required"
    assert refusal(ledger.send(ledger.enrolment(BEN, BEN))) == "unknown_approver"

    ledger.enrol(BEN, ANNA)

    assert basis(ledger) == "endorsed"


def test_a_device_can_be_renamed_but_its_key_not_replaced(ledger):
    ledger.do(replace(ledger.enrolment(ANNA), device="tablet"))

    assert basis(ledger) == "same_key"
    assert refusal(ledger.send(ledger.enrolment(Device("anna", "new")))) == "endorsement_required"


@pytest.mark.parametrize(
    "other", [{"approver": "eve"}, {"person": "eve"}, {"public_key": Device("eve").public_key}]
)
def test_an_endorsement_is_for_one_key_of_one_person(ledger, other):
    assert refusal(ledger.send(replace(ledger.enrolment(BEN, ANNA), **other))) == "wrong_statement"


def test_an_endorsement_cannot_undo_a_revocation(ledger):
    enrolment = ledger.enrolment(BEN, ANNA)
    ledger.do(enrolment)
    ledger.do(c.RevokeApprover("ben"))

    assert refusal(ledger.send(enrolment)) == "wrong_statement"


def test_an_endorsement_expires(ledger):
    enrolment = ledger.enrolment(BEN, ANNA)
    ledger.advance(HOUR)

    assert refusal(ledger.send(enrolment)) == "statement_expired"


def test_with_every_approver_revoked_only_the_operator_recovers(ledger):
    ledger.do(c.RevokeApprover("anna"))
    assert refusal(ledger.send(ledger.enrolment(ANNA))) == "endorsement_required"
    assert refusal(ledger.send(ledger.enrolment(BEN, ANNA))) == "unknown_approver"

    ledger.enrol(BEN, by=OPERATOR)

    assert (ledger.entries[-1].actor, basis(ledger)) == ("operator", "operator_recovery")


def test_one_key_cannot_pass_for_two_people(ledger):
    twin = ledger.enrolment(Device("ben", seed="anna"), ANNA)
    # The last letter of 32 bytes in base64 has two bits to spare.
    respelt = twin.public_key[:-2] + chr(ord(twin.public_key[-2]) + 1) + "="

    assert refusal(ledger.send(twin)) == "key_in_use"
    assert refusal(ledger.send(replace(twin, public_key=respelt), OPERATOR)) == "invalid_input"
