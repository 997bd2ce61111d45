import pytest
import typer

from paylatch.cli.times import as_sent, echo, read_time

AMSTERDAM = "Europe/Amsterdam"


@pytest.mark.parametrize(
    ("typed", "zone", "sent"),
    [
        ("2030-01-04", AMSTERDAM, "2030-01-03T23:00:00Z"),
        ("2030-07-05 09:30", AMSTERDAM, "2030-07-05T07:30:00Z"),
        ("2030-01-04T09:00:00.250-05:00", AMSTERDAM, "2030-01-04T14:00:00.250Z"),
        ("2030-01-04t09:00z", None, "2030-01-04T09:00:00Z"),
        ("2024-09-08", "America/Santiago", "2024-09-08T04:00:00Z"),  # That day had no midnight.
    ],
)
def test_a_typed_time_names_one_instant(typed, zone, sent):
    assert as_sent(read_time(typed, zone, "--at")) == sent


@pytest.mark.parametrize(
    ("typed", "zone", "advice"),
    [
        ("2030-01-04", None, "add --timezone"),
        ("2030-01-04T09:00", None, "add --timezone"),
        ("04/01/2030", AMSTERDAM, "write 2027-01-29"),
        ("2030-02-30", AMSTERDAM, "day"),
        ("2030-01-04", "Amsterdam", "not a time zone"),
        ("2030-03-31T02:30", AMSTERDAM, "add its offset"),
        ("2030-10-27T02:30", AMSTERDAM, "add its offset"),
        ("1969-01-01", "UTC", "1970"),
        ("0001-01-01", "Asia/Tokyo", "range"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(typed, zone, advice):
    with pytest.raises(typer.BadParameter, match=advice):
        read_time(typed, zone, "--at")


def test_the_echo_names_the_weekday_the_zone_and_what_is_sent():
    assert echo(read_time("2030-01-04", AMSTERDAM, "--at")) == (
        "Friday 4 January 2030, 00:00 Europe/Amsterdam (2030-01-03T23:00:00Z)"
    )
