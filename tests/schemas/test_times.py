import pytest
from hypothesis import given
from hypothesis import strategies as st

from paylatch_schemas.times import MAX_MS, format_time, parse_time


@given(st.integers(0, MAX_MS))
def test_what_is_printed_reads_back(ms):
    assert parse_time(format_time(ms)) == ms


def test_an_offset_is_honoured():
    assert format_time(parse_time("2026-03-11t00:00:00.5+08:00")) == "2026-03-10T16:00:00.500Z"


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-10",
        "2026-03-10T09:00:00",
        "2026-02-30T09:00:00Z",
        "1969-12-31T23:59:59Z",
        "0001-01-01T00:00:00+23:59",
        "9999-12-31T23:59:59-01:00",
    ],
)
def test_anything_but_an_instant_in_range_is_refused(text):
    with pytest.raises(ValueError):
        parse_time(text)
