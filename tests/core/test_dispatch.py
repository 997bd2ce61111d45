"""Who gets which job, and when."""

from itertools import pairwise

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.settling import Offer
from tests.core.harness import (
    DAY,
    FENCING,
    HOUR,
    MINUTE,
    OWNER,
    SECOND,
    SETTLER,
    Ledger,
    policy,
)

OFFERS = (Offer(FENCING, room=10, sends=10),)


@pytest.fixture
def ledger():
    return Ledger.ready()


def gaps_between(ledger, action, result, jobs):
    times = [ledger.now_ms]
    for _ in range(jobs):
        ledger.work(action, result)
        times.append(ledger.now_ms)
    return [later - earlier for earlier, later in pairwise(times)]


def test_a_permit_is_journaled_and_goes_to_one_request(ledger):
    for name in ("one", "two"):
        ledger.send(c.RequestWork(OFFERS, ledger.now_ms + SECOND), c.Caller("settler", name))

    ledger.propose("a")
    ledger.advance(SECOND)

    first, second = ledger.work_replies
    assert [job.order for job in first.jobs] == [ledger.entries[-1].events[0].order]
    assert second.jobs == ()


@pytest.mark.parametrize("come_back", [Ledger.restart, Ledger.rebuild])
def test_a_permit_lost_in_a_restart_is_never_given_again(ledger, come_back):
    ledger.propose("a")
    ledger.next_job()

    come_back(ledger)

    assert (ledger.next_job().action, ledger.status("a")) == ("inquire", "unknown")


def test_a_request_past_its_deadline_gets_nothing(ledger):
    ledger.propose("a")

    ledger.send(c.RequestWork(OFFERS, ledger.now_ms), SETTLER)

    assert ([reply.jobs for reply in ledger.work_replies], ledger.status("a")) == (
        [()],
        "authorized",
    )


def test_no_request_waits_so_long_that_its_permit_would_arrive_dead(ledger):
    ledger.propose("a")
    life_ms = ledger.next_job().life_ms
    ledger.work_replies.clear()

    ledger.send(c.RequestWork(OFFERS, ledger.now_ms + HOUR), SETTLER)
    ledger.advance(life_ms // 2)

    assert [reply.jobs for reply in ledger.work_replies] == [()]


def test_only_a_settler_is_given_work(ledger):
    ledger.propose("a")
    ledger.send(c.RequestWork(OFFERS, ledger.now_ms + SECOND), OWNER)

    assert (ledger.work_replies, ledger.status("a")) == ([], "authorized")


def test_a_settler_gets_what_it_has_room_for_on_the_rails_it_names(ledger):
    for n in range(9):
        ledger.propose(f"p{n}")

    assert len(ledger.ask_for_work(room=0, sends=5)) == 0
    assert len(ledger.ask_for_work(room=2, sends=5)) == 2
    assert len(ledger.ask_for_work(room=5, sends=1)) == 1
    ledger.rail = replace(FENCING, name="card")
    assert ledger.ask_for_work() == []


def test_a_permit_lives_five_seconds_or_until_the_quote_lapses(ledger):
    ledger.propose("a")
    ledger.propose("b", expires_at_ms=ledger.now_ms + 1200)

    jobs = ledger.ask_for_work()

    assert [job.life_ms for job in jobs] == [5000, 1200]
    assert jobs[0].not_after_ms == ledger.now_ms + 5000 + FENCING.timeout_ms


def test_retries_back_off_up_to_a_minute(ledger):
    ledger.propose("a")

    gaps = gaps_between(ledger, "send", "not_run", 10)

    assert gaps == [0, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, MINUTE, MINUTE]


def test_inquiries_slow_down_but_never_stop(ledger):
    ledger.propose("a")
    ledger.work("send", "pending")

    assert gaps_between(ledger, "inquire", "pending", 2) == [2 * SECOND, 2 * SECOND]
    ledger.advance(DAY)
    assert gaps_between(ledger, "inquire", "pending", 3) == [0, 5 * MINUTE, 5 * MINUTE]


def test_an_unanswered_inquiry_is_given_out_again_when_its_lease_ends(ledger):
    ledger.propose("a")
    ledger.work("send", "no_answer")
    job = ledger.next_job()
    lease_ends_ms = ledger.now_ms + job.life_ms + FENCING.timeout_ms

    assert (ledger.next_job(), ledger.now_ms) == (job, lease_ends_ms)


def test_a_provider_that_repeats_itself_does_not_put_off_inquiries(ledger):
    ledger.propose("a")
    job = ledger.work("send", "pending")
    ledger.callback(job, "pending")
    ledger.work("inquire", "pending")
    ledger.work("inquire", "pending")

    for _ in range(10):
        ledger.advance(SECOND)
        ledger.callback(job, "pending")

    assert [job.action for job in ledger.ask_for_work()] == ["inquire"]


def test_recovery_goes_first_but_leaves_room_for_sends(ledger):
    for n in range(4):
        ledger.propose(f"old{n}")
    ledger.ask_for_work()
    ledger.advance(MINUTE)
    for n in range(4):
        ledger.propose(f"new{n + 4}")

    actions = [job.action for job in ledger.ask_for_work(room=4)]

    assert actions == ["inquire", "inquire", "send", "send"]


def test_a_suspect_clock_stops_sends_but_not_inquiries(ledger):
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.propose("b")

    ledger.may_send = False

    assert [job.action for job in ledger.ask_for_work(within_ms=MINUTE)] == ["inquire"]


def test_ledger_time_never_goes_back(ledger):
    ledger.now_ms -= DAY
    ledger.restart()

    ledger.pause()

    assert ledger.entries[-1].at == ledger.entries[0].at


def test_a_stream_of_changes_does_not_keep_the_last_timers_from_firing():
    ledger = Ledger.ready(approval_above="10")
    for intent_id in ("a", "b"):
        ledger.propose(intent_id)
    ledger.propose("c", expires_at_ms=ledger.now_ms + 1)
    change = c.Request("change", OWNER, c.SetPolicy("ops", policy(approval_above="10")), "acme")

    for now_ms in range(ledger.now_ms + 1, ledger.now_ms + 5):
        ledger.shard.handle(change, now_ms)
        ledger.shard.fire_timers(now_ms, limit=2)

    assert ledger.status("c") == "cancelled: expired"
