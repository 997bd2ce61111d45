from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paylatch_schemas.money import DECIMALS, MAX_MINOR, format_amount, format_money, parse_amount

PINNED = Path(__file__).parents[1] / "fixtures" / "currency-decimals.txt"


@pytest.mark.parametrize(
    ("text", "currency", "minor", "printed"),
    [
        ("19.99", "USD", 1999, "19.99"),
        ("120", "EUR", 12000, "120.00"),
        ("120.5", "EUR", 12050, "120.50"),
        ("0.01", "EUR", 1, "0.01"),
        ("80", "JPY", 80, "80"),
        ("0.001", "BHD", 1, "0.001"),
        ("1.5", "BHD", 1500, "1.500"),
        ("90071992547409.91", "EUR", MAX_MINOR, "90071992547409.91"),
    ],
)
def test_an_amount_is_exact_in_its_currency(text, currency, minor, printed):
    assert parse_amount(text, currency) == minor
    assert format_amount(minor, currency) == printed


@pytest.mark.parametrize(
    ("text", "currency", "fix"),
    [
        ("19.999", "USD", "USD has 2 decimals"),
        ("80.0", "JPY", "JPY has 0 decimals"),
        ("1.0001", "BHD", "BHD has 3 decimals"),
        ("0.00", "EUR", "more than zero"),
        ("-1000", "EUR", "more than zero"),
        ("90071992547409.92", "EUR", "the most is 90071992547409.91"),
        ("1", "eur", "use EUR"),
        ("1", "ZZZ", "ISO 4217"),
        ("1", "XAU", "ISO 4217"),
    ],
)
def test_a_bad_amount_is_refused_with_the_fix(text, currency, fix):
    with pytest.raises(ValueError, match=fix):
        parse_amount(text, currency)


@pytest.mark.parametrize(
    "text",
    ["", " 1", "1\n", "+1", "1.", ".5", "1,50", "1_000", "1e3", "NaN", "\u0661\u0662", "9" * 5000],
    ids=lambda text: ascii(text[:8]),
)
def test_only_plain_decimals_are_amounts(text):
    with pytest.raises(ValueError, match=r'such as "1500\.00"'):
        parse_amount(text, "EUR")


def test_zero_is_allowed_only_on_request_and_less_never():
    assert parse_amount("0", "EUR", allow_zero=True) == 0
    with pytest.raises(ValueError, match="zero or more"):
        parse_amount("-0.01", "EUR", allow_zero=True)


def test_a_credit_prints_with_its_sign():
    assert format_money(-5, "EUR") == "-0.05 EUR"


@given(st.integers(1, MAX_MINOR), st.sampled_from(sorted(DECIMALS)))
def test_what_is_printed_reads_back(minor, currency):
    assert parse_amount(format_amount(minor, currency), currency) == minor


def test_no_currency_is_dropped_or_changes_its_decimals():
    # Journals hold minor units. If iso4217 moves on, keep the old figure in `money` instead.
    rows = map(str.split, PINNED.read_text().splitlines())
    pinned = {code: int(places) for places, *codes in rows for code in codes}

    assert len(pinned) > 150
    assert {code: DECIMALS.get(code) for code in pinned} == pinned
