"""Faults that the simulator found, each in the fewest steps that show it."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.times import format_time
from tests.core.harness import ANNA, HOUR, MINUTE, Ledger, refusal
from tests.core.purchases import Shop
from tests.core.test_scope import hours

OFFICE = hours("09:00", "17:00")


@pytest.mark.parametrize(
    ("span", "proposed", "approved", "sent"),
    [
        # The clocks skip from 02:00 to 03:00, and so past the opening.
        (("02:30", "03:15"), "2026-03-28T01:45", "2026-03-28T20:00", "2026-03-29T01:00"),
        # They go back from 03:00 to 02:00, and so into hours that had closed.
        (("01:00", "02:30"), "2026-10-25T00:15", "2026-10-25T00:45", "2026-10-25T01:00"),
    ],
)
def test_a_payment_goes_when_a_change_of_the_clocks_opens_the_hours(span, proposed, approved, sent):
    ledger = Ledger.ready(
        f"{proposed}:00Z", timezone="Europe/Amsterdam", hours=hours(*span), approval_above="0"
    )
    ledger.propose("a")
    ledger.advance_to(f"{approved}:00Z")
    ledger.sign("a")

    ledger.next_job(within_ms=30 * HOUR)

    assert format_time(ledger.now_ms) == f"{sent}:00Z"


def purchase_at_closing_time():
    shop = Shop.ready(hours=OFFICE)
    shop.advance_to("2026-03-10T16:55:00Z")
    shop.fetch("a")
    shop.advance_to("2026-03-10T23:00:00Z")
    return shop


def test_a_purchase_on_which_the_hours_close_gets_the_next_window_and_no_third():
    shop = purchase_at_closing_time()

    shop.advance_to("2026-03-11T09:14:00Z")
    assert shop.status("a") == "authorized"
    shop.advance(MINUTE)
    assert shop.status("a") == "cancelled: expired"


def test_a_purchase_is_not_abandoned_the_moment_that_its_hours_are_lifted():
    shop = purchase_at_closing_time()

    shop.set_policy()
    shop.advance(14 * MINUTE)
    shop.fetch("a")

    assert shop.sent() == ["a"]


def test_a_payment_whose_hours_are_lifted_during_a_pause_has_no_case_at_the_resume():
    ledger = Ledger.ready(hours=OFFICE, approval_above="0")
    ledger.propose("a")
    ledger.advance_to("2026-03-10T18:00:00Z")
    ledger.sign("a")
    ledger.advance(5 * HOUR)
    ledger.pause()
    ledger.set_policy(approval_above="0")
    ledger.advance(HOUR)

    ledger.resume()

    assert (ledger.case("a"), ledger.sent()) == (None, ["a"])


@pytest.mark.parametrize("is_hold", [False, True])
def test_a_waiting_payment_whose_payee_moves_with_a_signature_follows_once_approved(is_hold):
    ledger = Ledger.ready(may_request_payees=True)
    ledger.propose("a", hold=is_hold, execute_at=ledger.now_ms + HOUR)
    ledger.request_payee("nord", "new-iban")

    ledger.sign_request("nord")

    assert ledger.status("a") == "awaiting_approval: destination_changed"
    ledger.sign("a")
    if is_hold:
        ledger.capture("a", "30")
    assert ledger.next_job(within_ms=2 * HOUR).order.destination == "new-iban"


@pytest.mark.parametrize("is_singly", [True, False])
def test_an_approval_that_is_on_its_way_does_not_undo_the_removal_of_its_payee(is_singly):
    ledger = Ledger.ready(may_request_payees=True)
    ledger.request_payee("nord", "new-iban")
    approval = c.AnswerPayeeRequest("nord", ANNA.sign(ledger.request_statement("nord").text))
    without = ledger.account.policy_of("ops").without_payees()
    ledger.do(c.DisallowPayee("ops", "nord") if is_singly else c.SetPolicy("ops", without))
    ledger.rebuild()

    assert refusal(ledger.send(approval)) == "not_awaiting_approval"
    assert ledger.decide() == "denied: payee_not_allowed"

    assert ledger.request_payee("nord", "new-iban").appended
    assert refusal(ledger.send(approval)) == "wrong_statement"
    ledger.sign_request("nord")
    assert ledger.account.policy_of("ops").payees == ("nord",)


def test_a_new_policy_leaves_open_a_request_for_a_payee_that_it_does_not_take_out():
    ledger = Ledger.ready(may_request_payees=True)
    ledger.request_payee("sud", "new-iban")
    ledger.do(c.SetPolicy("ops", ledger.account.policy_of("ops").without_payees()))

    ledger.sign_request("sud")

    assert ledger.account.policy_of("ops").payees == ("sud",)


def test_a_removal_leaves_another_agents_request_for_that_payee_open():
    ledger = Ledger.ready()
    ledger.add_agent("other", payees=(), may_request_payees=True)
    ledger.request_payee("nord", by="other")
    ledger.do(c.DisallowPayee("ops", "nord"))

    ledger.sign_request("nord")

    assert [ledger.account.policy_of(agent).payees for agent in ("ops", "other")] == [(), ("nord",)]
