import pytest

from paylatch_schemas import avro
from paylatch_streams.watch.judge import Judge
from paylatch_streams.watch.rules import DENIALS, Memory, alerts_for, strike
from paylatch_streams.watch.sightings import (
    AutoPause,
    Sighting,
    Subject,
    denial_in,
    send_in,
    spend_in,
)
from paylatch_streams.watch.windows import WINDOW_S, Minute, Tally
from tests.publisher.stories import week_of_purchases
from tests.publisher.test_feeds import events

NOW_MS = 1_800_000_000_000
READERS = {"decision": denial_in, "attempt": send_in, "settlement": spend_in}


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
        if (sighting_in := READERS.get(event.feed.subject))
        and (sighting := sighting_in(event.encode(), 0))
    ]

    assert [each.latency_ms for each in seen if each.kind == "send"] == [0] * 5
    spent = [each.amount_minor for each in seen if each.kind == "spend"]
    assert spent == [5_00, 30_00, 87_50, 15_00, 6_00]
    assert [each.subject.name for each in seen if each.kind == "denial"] == ["ops"]


def test_a_word_in_another_field_makes_no_sighting():
    event = {"event_id": "1", "account": "acme", "seq": 1, "recorded_at": NOW_MS, "agent": "ops"}
    attempt = event | {"intent_id": "send", "step": "permitted", "rail": "bank"}
    decision = event | {"intent_id": "denied", "stage": "proposal", "status": "authorized"}
    decision |= {"amount_minor": 1, "currency": "EUR", "policy_version": 1, "objections": []}

    assert send_in(avro.encode("attempt", attempt), 0) is None
    assert denial_in(avro.encode("decision", decision), 0) is None
    with pytest.raises(avro.AvroError):
        send_in(avro.encode("attempt", attempt | {"source": "send"})[:-4], 0)
    with pytest.raises(avro.AvroError):
        spend_in(avro.encode("attempt", attempt), 0)


@pytest.mark.parametrize(("later_s", "observed"), [(WINDOW_S - 1, [DENIALS]), (WINDOW_S, [])])
def test_a_window_moves_on_with_the_clock(later_s, observed):
    judge, ops, later_ms = Judge(), Subject("acme", "ops"), NOW_MS + later_s * 1000
    early = [Sighting("denial", ops, "0", seq, NOW_MS) for seq in range(1, DENIALS)]
    assert judge.take(early + early, NOW_MS) == []

    alerts = judge.take([Sighting("denial", ops, "0", DENIALS, later_ms)], later_ms)
    assert [alert.observed for alert in alerts] == observed


def test_a_subject_with_nothing_to_remember_is_forgotten_after_its_window():
    judge, quiet = Judge(), Sighting("denial", Subject("acme", "quiet"), "0", 1, NOW_MS)
    judge.take([quiet, denial(1), denial(2), denial(3)], NOW_MS)
    judge.take([], later_ms := NOW_MS + WINDOW_S * 1000)

    [report] = judge.reports(later_ms, of_all=True)
    assert (report.subject.name, report.minutes, len(report.alerts)) == ("ops", {}, 1)
