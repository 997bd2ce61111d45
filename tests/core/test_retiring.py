"""An agent or a payee is retired for good, and its history stays."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination
from tests.core.harness import ANNA, Ledger, bearer, digest, policy, refusal
from tests.core.mandates import coffee, mandate, with_first_run


@pytest.mark.parametrize("is_paused", [False, True])
def test_retiring_an_agent_ends_its_keys_its_mandates_and_what_is_unsent(is_paused):
    ledger = with_first_run()
    ledger.add_agent("other")
    ledger.do(mandate("tea", agent="other"))
    ledger.propose("sent", "10")
    job = ledger.next_job()
    ledger.propose("unsent", "20")
    ledger.propose("theirs", "30", agent="other")
    ledger.do(c.IssueAgentKey("ops", "second", digest("second")))
    ledger.delegate("trip")
    if is_paused:
        ledger.pause()

    ledger.do(c.RetireAgent("ops"))
    ledger.report(job, "succeeded")

    assert ledger.status("sent") == "settled"
    assert ledger.status("unsent") == "cancelled: key_revoked"
    assert ledger.sent() == ["theirs"]
    assert (coffee(ledger).status, ledger.account.mandates["tea"].status) == ("revoked", "active")
    for token in ("ops", "second", "trip"):
        assert refusal(ledger.send(c.CancelPayment("sent"), bearer(token))) == "invalid_token"


@pytest.mark.parametrize(
    "command",
    [
        c.CreateAgent("ops", policy(), digest("new")),
        c.IssueAgentKey("ops", "second", digest("new")),
        c.SetPolicy("ops", policy(per_payment="1")),
        c.AllowPayee("ops", "sud"),
        c.ResumeAgent("ops"),
        mandate(),
    ],
)
def test_nothing_brings_a_retired_agent_back(command):
    ledger = Ledger.ready()
    ledger.do(c.RetireAgent("ops"))

    assert refusal(ledger.send(command)) == "retired"
    assert refusal(ledger.send(c.RotateToken("ops/first", digest("new")))) == "revoked"
    assert not ledger.do(c.RetireAgent("ops")).appended


def test_a_retired_payee_is_not_paid_whatever_a_policy_lists():
    ledger = Ledger.ready()
    ledger.propose("unsent")

    ledger.do(c.RetirePayee("nord"))
    ledger.set_policy(per_payment="140")

    assert ledger.status("unsent") == "cancelled: payee_not_allowed"
    assert ledger.decide("41") == "denied: payee_not_allowed"
    assert ledger.sent() == []


def test_nothing_brings_a_retired_payee_back():
    ledger = Ledger.ready(may_request_payees=True)
    ledger.request_payee("nord", "new-iban")
    signed = ledger.request_statement("nord").text

    ledger.do(c.RetirePayee("nord"))

    saving = c.SavePayee("nord", "Nord", (Destination("bank", "nord-iban"),))
    assert refusal(ledger.send(saving)) == "retired"
    assert refusal(ledger.send(c.AllowPayee("ops", "nord"))) == "retired"
    assert refusal(ledger.request_payee("nord")) == "retired"
    answer = c.AnswerPayeeRequest("nord", ANNA.sign(signed))
    assert refusal(ledger.send(answer)) == "not_awaiting_approval"


def test_what_a_retired_agent_paid_a_retired_payee_still_counts_as_paid():
    ledger = Ledger.ready()
    ledger.pay("a", reference="INV-7")
    ledger.do(c.RetirePayee("nord"))
    ledger.do(c.RetireAgent("ops"))
    ledger.save_payee("nord-2", "nord-iban")
    ledger.add_agent("ops-2", payees=["nord-2"])

    decided = ledger.decide(agent="ops-2", payee="nord-2", reference="INV-7")

    assert decided == "denied: duplicate_reference"


def test_money_can_still_come_back_from_a_retired_payee():
    ledger = Ledger.ready()
    ledger.pay("a")
    ledger.do(c.RetirePayee("nord"))

    assert ledger.decide("5", reverses="a").startswith(("authorized", "awaiting_approval"))
