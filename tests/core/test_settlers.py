"""A rail's state, from what its settlers offer."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.settling import Offer
from paylatch_streams.core.settlement.settlers import (
    ANSWERS_WITHIN_MS,
    CALL_EVERY_MS,
    SILENT_MS,
    RailStatus,
)
from tests.core.harness import Ledger

FAILING = True


def offer(ledger, *fields, settler="a", age_ms=0, **more):
    request = c.RequestWork((Offer(ledger.rail, *fields, **more),), ledger.now_ms + 1000 - age_ms)
    ledger.send(request, c.Caller("settler", settler), account=None)


def service(ledger):
    return ledger.send(c.Ping(), account=None).rail_statuses.of(ledger.rail.name)


def is_calling(ledger):
    due_ms = ledger.shard.next_call_ms()
    if is_due := due_ms is not None and due_ms <= ledger.now_ms:
        ledger.shard.settlers.note_call(ledger.now_ms)
    return is_due


def call_in_vain(ledger):
    assert service(ledger).state == "unknown"
    assert is_calling(ledger)
    ledger.advance(ANSWERS_WITHIN_MS)


@pytest.mark.parametrize(
    ("offers", "state"),
    [
        ([(32, 32)], "working"),
        ([(32, 0, FAILING)], "failing"),
        ([(32, 1, FAILING)], "failing"),
        ([(32, 32, FAILING)], "failing"),
        ([(0, 0, FAILING)], "failing"),
        ([(32, 1)], "working"),
        ([(0, 0)], "busy"),
        ([(32, 1, FAILING), (0, 0)], "busy"),
        ([(32, 0, FAILING), (5, 5)], "working"),
    ],
)
def test_the_state_follows_each_settlers_latest_offer(offers, state):
    ledger = Ledger()
    for number, latest in enumerate(offers):
        offer(ledger, 9, 9, settler=f"s{number}")
        offer(ledger, *latest, settler=f"s{number}")

    assert service(ledger) == RailStatus(state, len(offers))


def test_a_rail_is_unserved_once_its_settler_falls_silent():
    ledger = Ledger()
    offer(ledger, 32, 32)

    ledger.advance(SILENT_MS)
    call_in_vain(ledger)

    assert service(ledger) == RailStatus("unserved")


def test_a_shard_calls_the_settlers_when_it_starts_and_then_only_while_work_waits():
    ledger = Ledger.ready()
    assert is_calling(ledger)
    ledger.advance(SILENT_MS)
    assert not is_calling(ledger)

    ledger.propose("a")
    assert is_calling(ledger)
    assert not is_calling(ledger)
    ledger.advance(CALL_EVERY_MS)
    assert is_calling(ledger)

    ledger.send(c.CancelPayment("a"))
    ledger.advance(SILENT_MS)
    assert not is_calling(ledger)


def test_a_rail_that_is_asked_about_again_and_again_is_never_unknown_again():
    ledger, states = Ledger(), []

    for _ in range(60):
        states.append(service(ledger).state)
        is_calling(ledger)
        ledger.advance(1000)

    assert set(states[SILENT_MS // 1000 :]) == {"unserved"}


def test_the_last_contact_is_the_latest_of_any_settler_and_outlasts_them_all():
    ledger = Ledger()
    latest_ms = ledger.now_ms - 5
    offer(ledger, 32, 32, settler="a", last_contact_ms=latest_ms)
    offer(ledger, 32, 32, settler="b", last_contact_ms=latest_ms - 60_000)
    offer(ledger, 32, 32, settler="c")
    assert service(ledger) == RailStatus("working", 3, latest_ms)

    ledger.advance(SILENT_MS)
    call_in_vain(ledger)

    assert service(ledger) == RailStatus("unserved", 0, latest_ms)


def test_no_contact_is_in_the_future():
    ledger = Ledger()

    offer(ledger, 32, 32, last_contact_ms=ledger.now_ms + 3_600_000)

    assert service(ledger).last_contact_ms == ledger.now_ms


def test_a_new_ledger_neither_believes_old_offers_nor_calls_the_rail_unserved():
    ledger = Ledger()

    offer(ledger, 32, 32, age_ms=60_000)

    assert service(ledger) == RailStatus("unknown")
