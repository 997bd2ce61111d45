"""The ledger takes no signing key on the intake's word."""

import pytest

from paylatch_schemas import commands as c
from tests.core.harness import Device, Ledger, refusal

PUBLIC_KEY = Device("signer").public_key
KEY = c.Caller("key", credential="ops/k", public_key=PUBLIC_KEY)


@pytest.fixture
def ledger():
    ledger = Ledger.ready()
    ledger.do(c.IssueAgentKey("ops", "k", public_key=PUBLIC_KEY))
    return ledger


def test_a_key_proposes_until_it_is_revoked(ledger):
    assert ledger.do(ledger.intent("a"), KEY).appended
    ledger.do(c.RevokeCredential("ops/k"))
    assert refusal(ledger.send(ledger.intent("b"), KEY)) == "invalid_key"


@pytest.mark.parametrize(
    "caller",
    [
        c.Caller("key", credential="ops/k", public_key=Device("another").public_key),
        c.Caller("key", credential="ops/unknown", public_key=PUBLIC_KEY),
        c.Caller("key", credential="ops/first"),
        c.Caller("key", credential="owner"),
    ],
)
def test_only_the_registered_key_counts(ledger, caller):
    assert refusal(ledger.send(ledger.intent("a"), caller)) == "invalid_key"


def test_a_key_can_only_propose_and_only_for_its_agent(ledger):
    ledger.add_agent("other")
    ledger.propose("a")
    assert refusal(ledger.send(ledger.intent("b", agent="other"), KEY)) == "forbidden"
    assert refusal(ledger.send(c.CancelPayment("a"), KEY)) == "forbidden"
