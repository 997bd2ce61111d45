import pytest

from paylatch_schemas import avro
from paylatch_streams.watch.rules import Memory, alerts_for, strike
from paylatch_streams.watch.sightings import AutoPause, Sighting, Subject, sighting_of
from paylatch_streams.watch.windows import WINDOW_S, Minute, Tally
from tests.publisher.stories import week_of_purchases
from tests.publisher.test_feeds import events

NOW_MS = 1_800_000_000_000


def denial(seq, ago_s=0, since_seq=0):
    limit = AutoPause(3, 60, since_seq)
    return Sighting("denial", Subject("acme", "ops"), "0", seq, NOW_MS - ago_s * 1000, limit)


@pytest.mark.parametrize(
    ("denials", "pauses"),
    [
        pytest.param([denial(1, 59), denial(2), denial(3)], [3], id="within the period"),
        pytest.param([denial(1, 60), denial(2), denial(3)], [], id="just outside it"),
        pytest.param([denial(3), denial(1), denial(2)], [3], id="out of order"),
        pytest.param([denial(1), denial(2), denial(2), denial(1)], [], id="repeats"),
        pytest.param([denial(n) for n in (1, 2, 3, 1, 2, 3)], [3], id="replayed after a pause"),
        pytest.param([denial(n, 61) for n in (1, 2, 3)], [], id="old history"),
        pytest.param([denial(1), denial(2), denial(5, since_seq=4)], [], id="across a resume"),
    ],
)
def test_when_denials_lead_to_a_pause(denials, pauses):
    memory = Memory()
    reached = [strike(each, memory, NOW_MS) for each in denials]
    assert [each[0] for each in reached if each] == pauses


def test_a_minute_counts_a_repeat_once():
    minute = Minute()
    assert [minute.count(denial(seq)) for seq in (1, 2, 1, 2)] == [True, True, False, False]
    assert minute.tally == Tally(denials=2)


@pytest.mark.parametrize(
    ("window", "kinds"),
    [
        (Tally(sends=4, errors=4), []),
        (Tally(sends=5, errors=1), ["rail_errors"]),
        (Tally(sends=6, errors=1, total_latency_ms=29_999), []),
        (Tally(sends=6, total_latency_ms=30_000), ["rail_slow"]),
    ],
)
def test_rail_thresholds(window, kinds):
    send = Sighting("send", Subject(None, "bank"), "0", 1, NOW_MS)
    assert [alert.kind for alert in alerts_for(send, window, Memory())] == kinds


def test_a_lasting_condition_is_raised_once_in_each_window():
    window = Tally(denials=10)
    memory = Memory(alerts=list(alerts_for(denial(1, WINDOW_S), window, Memory())))
    assert len(memory.alerts) == 1
    assert not list(alerts_for(denial(2, 1), window, memory))
    assert list(alerts_for(denial(3), window, memory))


def test_a_wait_is_neither_a_slow_rail_nor_spent_and_a_hold_counts_at_its_final_price():
    seen = [
        sighting
        for event in events(week_of_purchases())
        if (fields := avro.decode(event.feed.subject, event.encode()))
        and (sighting := sighting_of(event.feed.subject, fields, 0))
    ]

    assert [each.latency_ms for each in seen if each.kind == "send"] == [0] * 5
    spent = [each.amount_minor for each in seen if each.kind == "spend"]
    assert spent == [5_00, 30_00, 87_50, 15_00, 6_00]
    assert [each.subject.name for each in seen if each.kind == "denial"] == ["ops"]
