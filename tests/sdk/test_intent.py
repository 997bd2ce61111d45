from datetime import date, datetime
from decimal import Decimal

import pytest

from paylatch import Intent, derive_intent_id
from paylatch._intent import intent_document
from tests.sdk.support import invoice


def test_a_derived_id_never_changes():
    # printf '7:invoice,4:nord,3:088,' | sha256sum
    assert derive_intent_id("invoice", "nord", "088") == "id-6f836daf3982bf73d6b2419b2be6a285"
    assert derive_intent_id("café") == "id-3d5b60930e5832afcb52eab36bd99d9d"


def test_keys_cannot_run_into_each_other():
    keys = [("ab", "c"), ("a", "bc"), ("abc",), ("c", "ab"), ("ab,1:c",), ("2:ab,1:c,",)]

    assert len({derive_intent_id(*each) for each in keys}) == len(keys)


@pytest.mark.parametrize("keys", [(), ("invoice", ""), ("invoice", None), ("invoice", 88)])
def test_a_missing_or_untyped_key_is_refused(keys):
    with pytest.raises((TypeError, ValueError), match="key"):
        derive_intent_id(*keys)


@pytest.mark.parametrize("amount", [12.5, 12, "12.50", Decimal("NaN"), Decimal(0), Decimal(-1)])
def test_an_amount_is_a_positive_decimal(amount):
    with pytest.raises((TypeError, ValueError), match="amount must be"):
        Intent("a", payee="nord", amount=amount, currency="EUR")


@pytest.mark.parametrize(
    ("amount", "sent"),
    [("1E+2", "100"), ("100.00", "100"), ("12.5000", "12.5"), ("0.005", "0.005")],
)
def test_an_amount_is_sent_plainly_and_never_rounded(amount, sent):
    assert intent_document(invoice("a", amount))["amount"] == sent


def test_an_expiry_needs_a_zone():
    with pytest.raises(ValueError, match="time zone"):
        invoice("a", expires_at=datetime.fromisoformat("2030-01-01T00:00"))


@pytest.mark.parametrize("given", [str, datetime.fromisoformat])
def test_a_due_date_keeps_its_instant(given):
    sent = intent_document(invoice("a", execute_at=given("2030-01-04T09:00:00.000+01:00")))

    assert sent["execute_at"] == "2030-01-04T09:00:00.000+01:00"


@pytest.mark.parametrize(
    "wrong",
    [
        {"execute_at": datetime.fromisoformat("2030-01-04T09:00")},
        {"execute_at": "2030-01-04"},
        {"execute_at": date(2030, 1, 4)},
        {"capture": True},
        {"metadata": {"project": 7}},
        {"metadata": "team=depot"},
    ],
)
def test_what_could_be_misread_is_refused_by_name(wrong):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(wrong))}"):
        invoice("a", **wrong)
