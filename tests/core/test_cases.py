"""No authorized payment is stuck in silence."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from tests.core.harness import DAY, FENCING, MINUTE, Ledger


@pytest.fixture
def ledger():
    ledger = Ledger.ready()
    ledger.propose("a")
    return ledger


@pytest.mark.parametrize("answer", [None, "not_run", "pending", "no_answer"])
def test_an_unresolved_payment_gets_a_case_with_an_owner_and_a_due_time(ledger, answer):
    if answer:
        ledger.work("send", answer)
    ledger.advance(15 * MINUTE - 1)
    ledger.rebuild()
    assert ledger.case("a") is None

    ledger.advance(1)

    case = ledger.payment("a").case
    assert (case.cause, case.owner, case.due_at_ms) == ("unresolved", "owner", ledger.now_ms + DAY)


@pytest.mark.parametrize("result", ["succeeded", "failed"])
def test_recovery_goes_on_and_its_outcome_closes_the_case(ledger, result):
    ledger.work("send", "no_answer")
    ledger.advance(DAY)
    assert ledger.case("a") == "unresolved"

    ledger.work("inquire", result)

    assert (ledger.case("a"), list(ledger.account.live.items())) == (None, [])


def test_a_withdrawal_closes_the_case(ledger):
    ledger.advance(DAY)
    ledger.do(c.CancelPayment("a"))

    assert ledger.case("a") is None


def test_retries_do_not_put_the_case_off(ledger):
    due_ms = ledger.now_ms + 15 * MINUTE
    while ledger.now_ms < due_ms:
        ledger.work("send", "not_run")

    assert ledger.case("a") == "unresolved"


def test_time_spent_frozen_does_not_count(ledger):
    ledger.pause()
    ledger.advance(DAY)
    ledger.resume()
    assert ledger.case("a") is None

    ledger.advance(15 * MINUTE)
    assert ledger.case("a") == "unresolved"


def test_a_pause_does_not_hide_a_payment_that_has_left(ledger):
    ledger.work("send", "no_answer")
    ledger.pause()
    ledger.advance(15 * MINUTE)

    assert ledger.case("a") == "unresolved"


def test_the_rails_own_patience_applies_even_while_it_takes_no_sends(ledger):
    ledger.rail = replace(FENCING, case_after_ms=MINUTE)
    ledger.ask_for_work(sends=0, within_ms=MINUTE)

    assert ledger.case("a") == "unresolved"


def test_a_fault_takes_the_place_of_a_question_and_keeps_its_due_time(ledger):
    job = ledger.work("send", "pending")
    ledger.advance(DAY)
    due_at_ms = ledger.payment("a").case.due_at_ms

    ledger.callback(job, "returned")

    assert (ledger.case("a"), ledger.payment("a").case.due_at_ms) == ("returned", due_at_ms)


def test_a_fence_that_cannot_be_trusted_is_not_hidden_behind_an_unresolved_case():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.advance(DAY)
    assert ledger.case("a") == "unresolved"

    ledger.work("inquire", "not_found")
    ledger.work("fence", "cancelled")

    assert (ledger.status("a"), ledger.case("a")) == ("unknown", "late_fence")
