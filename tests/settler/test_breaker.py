import pytest

from paylatch_schemas.settling import Answer
from paylatch_services.settler.breaker import Breaker


def answer(breaker, action, result, now_ms=0):
    if action == "send":
        assert breaker.start_send()
    breaker.record(action, Answer(result), now_ms)


def probe(breaker, result, now_ms):
    assert breaker.start_probe(now_ms)
    breaker.record_probe(Answer(result), now_ms)


@pytest.fixture
def opened():
    breaker = Breaker()
    for result in ("no_answer", "not_run", "no_answer", "not_run", "no_answer"):
        answer(breaker, "send", result)
    assert breaker.sends_allowed(32) == 0
    return breaker


@pytest.mark.parametrize("result", ["succeeded", "failed", "pending"])
def test_a_readable_result_breaks_a_run_of_failures(result):
    breaker = Breaker()
    for heard in ["no_answer"] * 4 + [result] + ["no_answer"] * 4:
        answer(breaker, "send", heard)
    assert breaker.sends_allowed(32) == 32


def test_a_rail_that_fails_every_send_but_answers_lookups_still_opens():
    breaker = Breaker()
    for _ in range(5):
        answer(breaker, "send", "no_answer")
        answer(breaker, "inquire", "not_found")
        answer(breaker, "fence", "cancelled")
    assert breaker.state == "open"


def test_the_cool_off_doubles_up_to_five_seconds(opened):
    probed_at = []
    for now_ms in range(0, 18_000, 100):
        if opened.start_probe(now_ms):
            assert not opened.start_probe(now_ms)
            opened.record_probe(Answer("no_answer"), now_ms)
            probed_at.append(now_ms)
    assert probed_at == [1000, 3000, 7000, 12_000, 17_000]


def test_failed_inquiries_do_not_put_off_the_probe(opened):
    answer(opened, "inquire", "no_answer", 999)
    assert opened.start_probe(1000)


def test_a_good_probe_lets_one_send_through_and_its_result_closes(opened):
    probe(opened, "not_found", 1000)
    assert opened.sends_allowed(32) == 1
    assert [opened.start_send(), opened.start_send()] == [True, False]
    opened.record("send", Answer("succeeded"), 1100)
    assert opened.sends_allowed(32) == 32


def test_a_failed_trial_opens_for_longer(opened):
    answer(opened, "inquire", "not_found", 1000)
    answer(opened, "send", "no_answer", 1000)
    assert [opened.start_probe(2999), opened.start_probe(3000)] == [False, True]


def test_an_inquiry_that_finds_a_payment_closes_it_for_good(opened):
    assert opened.start_probe(1000)
    answer(opened, "inquire", "succeeded", 1001)
    opened.record_probe(Answer("no_answer"), 1002)
    assert opened.state == "closed"
