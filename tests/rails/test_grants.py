"""An account uses only the rails and funding sources that the operator granted it."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Funding
from paylatch_schemas.policy import Refunds
from tests.core.harness import OPERATOR, OWNER, Ledger, bearer, refusal

CARD = (Funding("card", "card", "acme-card"),)


@pytest.fixture
def ledger():
    ledger = Ledger.ready(refunds=Refunds())
    ledger.do(c.RegisterCharge("order", "bank", "ch_1", 100_00, "EUR"))
    return ledger


@pytest.mark.parametrize("caller", [OWNER, bearer("ops")])
def test_only_the_operator_grants_funding(ledger, caller):
    assert refusal(ledger.send(c.SetFunding(CARD), caller)) == "forbidden"


def test_a_payee_or_a_charge_on_another_rail_gets_no_money(ledger):
    ledger.save_payee("nord", rail="card")
    ledger.do(c.RegisterCharge("by-card", "card", "ch_2", 100_00, "EUR"))

    assert [ledger.decide(), ledger.decide(refund_of="by-card")] == ["denied: no_route"] * 2


@pytest.mark.parametrize("terms", [{}, {"refund_of": "order"}])
def test_an_order_names_the_granted_source(ledger, terms):
    ledger.propose("a", **terms)
    assert ledger.next_job().order.source == "acme-current"


@pytest.mark.parametrize("funding", [(), CARD, (Funding("main", "bank", "another-account"),)])
@pytest.mark.parametrize("terms", [{}, {"refund_of": "order"}])
def test_a_grant_that_is_withdrawn_stops_what_was_authorized(ledger, funding, terms):
    assert ledger.propose("a", **terms).status == "authorized"

    ledger.do(c.SetFunding(funding), OPERATOR)

    assert (ledger.sent(), ledger.status("a")) == ([], "cancelled: no_route")


@pytest.mark.parametrize("funding", [(), CARD, (Funding("main", "bank", "another-account"),)])
def test_a_payment_is_not_reversed_through_a_source_that_was_withdrawn(ledger, funding):
    ledger.pay("a")
    assert ledger.propose("back", "1", reverses="a").route is not None

    ledger.do(c.SetFunding(funding), OPERATOR)

    assert ledger.decide("2", reverses="a") == "denied: no_route"
