"""A payee that an agent asked for is saved only as enough people signed it."""

import pytest

from paylatch_common.audit import BadJournal, verify
from tests.audit.journals import find, forged
from tests.audit.purchasing import BEN
from tests.core.harness import ANNA, Ledger


@pytest.fixture(scope="module")
def ledger():
    ledger = Ledger.ready(may_request_payees=True, approvals_required=2)
    ledger.enrol(BEN, ANNA)
    ledger.request_payee("sud")
    ledger.sign_request("sud")
    ledger.sign_request("sud", device=BEN)
    return ledger


def test_a_new_payee_a_new_destination_and_a_rejection_verify():
    ledger = Ledger.ready(may_request_payees=True)
    ledger.categorise("nord", "freight")
    for payee, verdict in [("sud", "approve"), ("nord", "approve"), ("ost", "reject")]:
        ledger.request_payee(payee, f"new-{payee}")
        assert ledger.sign_request(payee, verdict).appended

    assert verify(ledger.lines).signatures == 3


def unsigned(entries):
    del entries[-1]["events"][0]


def signed_twice_by_one(entries):
    entries[-1]["events"][0] = entries[-2]["events"][0]


def rejected(entries):
    signed = entries[-1]["events"][0]["signed"]
    text = signed["statement"].replace('"approve"', '"reject"')
    signed.update(statement=text, signature=BEN.sign(text).signature)
    entries[-1]["events"][0]["verdict"] = "reject"


def asked_for_another(entries):
    find(entries, type="payee_requested")[1]["destinations"][0]["address"] = "thief-iban"


def saved_as_another(entries):
    find(entries, type="payee_saved", payee="sud")[1]["destinations"][0]["address"] = "thief-iban"


def expired(entries):
    find(entries, type="payee_requested")[1]["expires_at_ms"] = 1


def by_another_key(entries):
    signed = entries[-1]["events"][0]["signed"]
    signed["signature"] = ANNA.sign(signed["statement"]).signature


@pytest.mark.parametrize(
    ("forgery", "cause"),
    [
        (unsigned, "nobody signs it"),
        (signed_twice_by_one, "1 of the 2 different people"),
        (rejected, "0 of the 2 different people"),
        (asked_for_another, "differs from the journal in new"),
        (saved_as_another, "does not save payee 'sud' as it was signed"),
        (expired, "no request for payee 'sud' is open"),
        (by_another_key, "its signature is not 'ben''s"),
    ],
)
def test_a_forged_grant_fails(ledger, forgery, cause):
    assert verify(ledger.lines).signatures == 3

    with pytest.raises(BadJournal, match=cause):
        verify(forged(ledger.lines, forgery))
