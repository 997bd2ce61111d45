import pytest

from paylatch_services.console import typed


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("150", "150"),
        ("150,00", "150.00"),
        ("150,5", "150.5"),
        ("0,001", "0.001"),
        ("1,500.00", "1500.00"),
        ("1.500,00", "1500.00"),
        ("1\u202f500,00", "1500.00"),
        ("1\u2019500.00", "1500.00"),
        ("1 500", "1500"),
        ("1,500,000", "1500000"),
        ("1.500.000", "1500000"),
        ("1.500", "1.500"),  # Which no currency of two decimals takes.
        ("\uff11\uff15\uff10\uff0e\uff15", "150.5"),
    ],
)
def test_an_amount_is_read_as_it_was_meant(text, meant):
    assert typed.amount(text) == meant


@pytest.mark.parametrize("text", ["1,500", "1,50,0", "1,500,00", "1.500.00", "15 0", "-5", "1e3"])
def test_an_amount_that_could_mean_two_things_is_left_to_be_refused(text):
    assert typed.amount(text) == text
