"""One agent with budgets in several currencies, none of which is converted into another."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.policy import Caps, Refunds, Risk
from tests.core.harness import DAY, Ledger, policy
from tests.core.purchases import budget


def with_dollars(dollars=None, **terms):
    usd = budget("USD", **{"per_payment": "50"} | (dollars or {}))
    return Ledger.ready(other_currencies=(usd,), **terms)


@pytest.mark.parametrize(
    ("amount", "currency", "status"),
    [
        ("150", "EUR", "authorized"),
        ("50", "USD", "authorized"),
        ("50.01", "USD", "denied: per_payment_limit"),
        ("1", "GBP", "denied: currency"),
    ],
)
def test_each_currency_has_its_own_cap_and_an_unlisted_one_has_none(amount, currency, status):
    assert with_dollars().decide(amount, currency=currency) == status


@pytest.mark.parametrize("window", ["daily", "monthly"])
def test_a_full_budget_takes_nothing_from_the_other_and_lends_it_nothing(window):
    ledger = with_dollars({window: "60"}, **{window: "40"})
    ledger.pay("euros", "40")
    ledger.pay("dollars", "50", currency="USD")

    assert ledger.decide("0.01") == f"denied: {window}_limit"
    assert ledger.decide("10.01", currency="USD") == f"denied: {window}_limit"
    assert ledger.decide("10", currency="USD") == "authorized"


def test_the_policys_own_amounts_are_not_read_as_another_currencys():
    ledger = with_dollars(per_payment="1", daily="1", monthly="1", approval_above="0.50")

    assert ledger.decide("50", currency="USD") == "authorized"


@pytest.mark.parametrize(
    ("dollars", "status"),
    [({}, "awaiting_approval: approval_threshold"), ({"approval_above": "1"}, "authorized")],
)
def test_a_policy_that_always_asks_does_so_in_a_currency_that_names_no_threshold(dollars, status):
    assert with_dollars(dollars, approval_above="0").decide("1", currency="USD") == status


def test_the_accounts_caps_are_by_currency_too():
    ledger = with_dollars()
    ledger.add_agent("travel", currency="USD")
    ledger.do(c.SetAccountCaps((Caps("EUR", 1), Caps("USD", 60_00))))
    ledger.propose("theirs", "30", currency="USD", agent="travel")

    assert ledger.decide("30.01", currency="USD") == "denied: daily_limit"
    assert ledger.decide("30", currency="USD") == "authorized"


@pytest.mark.parametrize(
    ("dollars", "status"),
    [({}, "awaiting_approval: new_payee"), ({"new_payee_cap": "1"}, "authorized")],
)
def test_a_cap_for_new_payees_is_zero_in_a_currency_that_names_none(dollars, status):
    assert with_dollars(dollars, new_payee_cap="100").decide("1", currency="USD") == status


def test_a_person_signs_every_refund_in_a_currency_that_its_threshold_is_not_in():
    ledger = with_dollars(refunds=Refunds(100_00))
    ledger.do(c.RegisterCharge("order", "bank", "ch_1", 10_00, "USD"))

    assert ledger.decide("1", currency="USD", refund_of="order") == "awaiting_approval: refund"


def test_small_amounts_in_another_currency_are_no_burst():
    ledger = with_dollars(risk=Risk(40, 100, ()))
    ledger.pay("known", "40")
    for cents in range(1, 5):
        ledger.propose(f"tiny-{cents}", f"0.0{cents}")

    assert ledger.decide("0.05", currency="USD") == "authorized"
    assert ledger.decide("0.06") == "awaiting_approval: risk"


def test_taking_a_currency_away_cancels_what_is_unsent_in_it():
    ledger = with_dollars()
    ledger.propose("dollars", currency="USD")
    ledger.propose("euros")

    ledger.set_policy()

    assert (ledger.status("dollars"), ledger.sent()) == ("cancelled: currency", ["euros"])


def test_a_budget_is_not_refilled_by_taking_it_away_or_making_it_the_policys_own():
    ledger = with_dollars({"daily": "50"})
    ledger.pay("dollars", "50", currency="USD")
    ledger.set_policy()
    ledger.set_policy(currency="USD", daily="50")

    assert ledger.decide("0.01", currency="USD") == "denied: daily_limit"
    ledger.advance(DAY)
    assert ledger.decide("49", currency="USD") == "authorized"


@pytest.mark.parametrize("currencies", [["EUR"], ["USD", "USD"]])
def test_a_currency_has_one_budget(currencies):
    twice = policy(other_currencies=tuple(map(budget, currencies)))

    assert Ledger.ready().send(c.SetPolicy("ops", twice)).refused.field == "other_currencies"
