"""How long a payment that waits is followed, on a virtual clock."""

from types import SimpleNamespace

import pytest

from paylatch import _fetching as fetching
from paylatch_common import waiting
from paylatch_common.http import Call
from paylatch_schemas.times import format_time


@pytest.fixture
def play(monkeypatch):
    """Runs a flow against `gateway(call, now_s)`. Gives its result, its calls and their time."""
    clock = SimpleNamespace(now_s=0.0)
    clock.time = clock.monotonic = lambda: clock.now_s
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.setattr(fetching, "time", clock)

    def run(flow, gateway):
        calls, answer = [], None
        try:
            while len(calls) < 100:
                if isinstance(step := flow.send(answer), Call):
                    calls.append((step.method, clock.now_s))
                    answer = gateway(step, clock.now_s)
                else:
                    clock.now_s, answer = clock.now_s + step, None
        except StopIteration as end:
            return end.value, calls, clock.now_s
        pytest.fail("It asks without a pause.")

    return run


def authorized(waits_for=None, until_s=0):
    return {
        "intent_id": "a",
        "status": "authorized",
        "frozen": False,
        "waits_for": waits_for,
        "waits_until": format_time(until_s * 1000),
        "purchase": {"delivered": None},
    }


@pytest.mark.parametrize("for_person", [False, True])
@pytest.mark.parametrize("wait", [("capture", 5), ("due_date", 61), ("hours", 3600)])
def test_a_payment_that_cannot_be_sent_in_time_is_returned_at_once(play, wait, for_person):
    flow = waiting.follow(authorized(*wait), 60, for_person=for_person)

    assert play(flow, None) == (authorized(*wait), [], 0)


@pytest.mark.parametrize("gateway_lags_s", [0, 5])
def test_a_payment_that_falls_due_in_time_is_followed_to_its_end(play, gateway_lags_s):
    def gateway(_, now_s):
        is_sent = now_s >= 40 + gateway_lags_s
        return authorized() | {"status": "settled"} if is_sent else authorized("due_date", 40)

    payment, _, took_s = play(waiting.follow(authorized("due_date", 40), 60), gateway)

    assert payment["status"] == "settled" and took_s < 41 + gateway_lags_s


@pytest.mark.parametrize(("opens_s", "fetched_at"), [(3600, [0]), (10, [0, 10])])
def test_a_purchase_is_not_fetched_again_until_the_hours_begin(play, opens_s, fetched_at):
    def gateway(call, now_s):
        payment = authorized("hours", opens_s) if now_s < opens_s else authorized()
        response = {"status": 200} if now_s >= opens_s else None
        return payment if call.method == "GET" else {"payment": payment, "response": response}

    _, calls, took_s = play(fetching.fetch({"intent_id": "a"}, 60, for_person=True), gateway)

    assert [at for method, at in calls if method == "POST"] == fetched_at
    assert took_s == fetched_at[-1]
