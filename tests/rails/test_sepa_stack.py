"""The rail `sepa` that `paylatch dev` offers, through the public API."""

import pytest

from paylatch_services.sandbox.client import SandboxClient
from tests.rails.sepa_samples import DESTINATION
from tests.system.api import Account, Api, ok

SOURCE, MISTYPED = "NL91ABNA0417164300", "NL91ABNA0417164301"


def funded_by(source):
    return {"funding": [{"id": "giro", "rail": "sepa", "source": source}]}


def payee(address):
    return {"name": "Nørd & Söhne", "destinations": {"sepa": address}}


def test_a_mistyped_iban_is_refused_by_field_when_it_is_saved(stack):
    opening = {"id": "mistyped", "timezone": "UTC", **funded_by(MISTYPED)}
    refusals = {
        "funding.0.source": Api(stack.url, stack.operator_token).post("/v1/accounts", opening),
        "destinations.sepa": Account(stack).owner.put("/v1/payees/nord", payee(MISTYPED)),
    }

    for field, response in refusals.items():
        assert response.status_code == 422
        assert field in response.text
        assert "typing error" in response.text


@pytest.fixture
def account(stack):
    account = Account(stack)
    funding = funded_by("nl91 abna 0417 1643 00")
    ok(account.operator.put(f"/v1/accounts/{account.id}/funding", funding))
    ok(account.owner.put("/v1/payees/nord", payee("NO93 8601 1117 947")))
    account.sign_payee("nord")
    return account


def test_a_payment_settles_once_and_its_return_is_heard_unasked(stack, account):
    ok(account.agent.propose("inv-1", "40.00"))
    key = account.agent.reaches("inv-1", "settled")["provider_ref"]

    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        paid = [
            (t.source, t.destination, t.payee_name, t.amount_minor) for t in bank.transfers(key)
        ]
        assert paid == [(SOURCE, DESTINATION, "Nord + Sohne", 40_00)]
        assert key.encode() in bank.statement(SOURCE)
        bank.return_payment(key)

    account.agent.reaches("inv-1", "returned")
    assert account.case("inv-1")["cause"] == "returned"
