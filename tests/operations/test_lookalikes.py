"""Which saved payees a person is shown beside a requested one."""

import pytest

from paylatch_services.operations.lookalikes import look_alike, lookalikes_of
from tests.core.harness import Ledger


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        ("Nord Freight B.V.", "NORD FREIGHT LTD"),
        ("Nord Freight", "Freight, Nord"),
        ("Nord Freight", "Nord Frieght"),
        ("Nord Freight", "Nordfreight Payments"),
        ("Nord", "Nord Logistics"),
        ("Müller GmbH", "Mueller"),
        ("Acme", "Acrne"),
        ("IBM", "lBM"),
        ("Oslo", "0sl0"),
        ("Paypal", "\u0420\u0430\u0443\u0440\u0430l"),
        ("Acme", "\uff21\uff43\uff4d\uff45"),
        ("Acme", "A\u200bc\u202eme"),
        ("北方物流", "北方物流有限公司"),
    ],
)
def test_these_look_alike(saved, asked):
    assert look_alike(saved, asked) and look_alike(asked, saved)


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        ("Nord GmbH", "Sud GmbH"),
        ("Acme Ltd", "Apex Ltd"),
        ("IBM", "ING"),
        ("北方物流", "上海电气"),
        ("Nord", "!!!"),
    ],
)
def test_these_do_not(saved, asked):
    assert not look_alike(saved, asked)


def test_a_payee_at_the_same_destination_comes_first_whatever_its_name():
    ledger = Ledger.ready(may_request_payees=True)
    ledger.save_payee("west", "NL02 ABNA")
    ledger.save_payee("zuid", "nl02abna")
    ledger.save_payee("zuid", "moved")
    ledger.save_payee("other")
    ledger.request_payee("new", "NL02ABNA", name="Nord BV")

    found = lookalikes_of(ledger.account, ledger.account.payee_requests["new"])

    assert [(each.payee, *each.because) for each in found] == [
        ("west", "same_destination"),
        ("zuid", "earlier_destination"),
        ("nord", "similar_name"),
    ]
