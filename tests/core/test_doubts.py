"""Rules that have a person look: split payments, low confidence and new payees."""

from itertools import product

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.policy import Hours, Rate, Risk
from tests.core.harness import DAY, HOUR, SECOND, Ledger

SPLIT = {"approval_above": "100", "split_window_s": 3600}
WAITS_AS_SPLIT = "awaiting_approval: split_payment"


@pytest.mark.parametrize(("last", "status"), [("30.00", "authorized"), ("30.01", WAITS_AS_SPLIT)])
def test_open_and_settled_parts_may_add_up_to_the_threshold(last, status):
    ledger = Ledger.ready(**SPLIT)
    ledger.pay("settled", "50")
    ledger.propose("open", "20")

    assert ledger.decide(last) == status


@pytest.mark.parametrize(("ms", "status"), [(HOUR - 1, WAITS_AS_SPLIT), (HOUR, "authorized")])
def test_a_part_leaves_the_split_window(ms, status):
    ledger = Ledger.ready(**SPLIT)
    ledger.pay("a", "60")
    ledger.advance(ms)
    ledger.restart()

    assert ledger.decide("60") == status


def test_only_this_agents_standing_payments_to_this_payee_are_parts():
    ledger = Ledger.ready(payees=["nord", "sud"], **SPLIT)
    ledger.save_payee("sud")
    ledger.add_agent("travel")
    ledger.pay("elsewhere", "60", payee="sud")
    ledger.pay("by-another", "60", agent="travel")
    ledger.propose("failed", "60")
    ledger.work("send", "failed")
    ledger.propose("denied", "151")

    assert [ledger.decide("60"), ledger.decide("60")] == ["authorized", WAITS_AS_SPLIT]


def test_a_new_split_window_holds_back_the_later_part_until_it_is_signed():
    ledger = Ledger.ready(approval_above="100")
    ledger.propose("a", "60")
    ledger.advance(SECOND)
    ledger.propose("b", "60")

    ledger.set_policy(**SPLIT)

    assert (ledger.sent(), ledger.status("b")) == (["a"], WAITS_AS_SPLIT)
    ledger.sign("b")
    assert ledger.sent() == ["b"]


def test_after_a_thousand_parts_of_any_kind_a_person_looks():
    ledger = Ledger.ready()
    for number in range(999):
        ledger.propose(f"p{number}", "0.01")
    ledger.pause()  # Spares a review of each.
    ledger.set_policy(**SPLIT)
    for number in range(999):
        ledger.do(c.CancelPayment(f"p{number}"))
    ledger.resume()

    assert [ledger.decide("0.01"), ledger.decide("0.01")] == ["authorized", WAITS_AS_SPLIT]


@pytest.mark.parametrize(
    ("least", "claimed", "passes"),
    [
        (80, 80, True),
        (80, 79, False),
        (80, None, False),
        (100, 100, True),
        (0, 0, True),
        (0, None, False),
        (None, 0, True),
    ],
)
def test_confidence_must_be_given_and_reach_the_minimum(least, claimed, passes):
    status = Ledger.ready(min_confidence=least).decide(confidence=claimed)

    assert status == ("authorized" if passes else "awaiting_approval: low_confidence")


def test_repeating_an_intent_with_more_confidence_spares_no_signature():
    ledger = Ledger.ready(min_confidence=80)
    ledger.propose("a", confidence=10)

    ledger.propose("a", confidence=100)
    ledger.restart()

    assert (ledger.status("a"), ledger.sent()) == ("awaiting_approval: low_confidence", [])


@pytest.mark.parametrize(
    "terms",
    [
        {"per_payment": "39"},
        {"daily": "79"},
        {"categories": ("food",)},
        {"hours": Hours(0, 1)},
        {"rate": Rate(1, 60)},
        {"valid_until_ms": 1},
        {"approval_above": "39"},
        {"approval_above": "79", "split_window_s": 60},
        {"new_payee_cap": "39"},
        {"risk": Risk(20, 80, ())},
    ],
    ids="+".join,
)
def test_no_claim_takes_an_objection_away(terms):
    def objections(**claims):
        ledger = Ledger.ready()
        ledger.propose("first")
        ledger.work("send", "pending")
        ledger.set_policy(min_confidence=50, **terms)
        found = ledger.propose("a", **claims).decision.objections
        return {(check.rule, check.outcome) for check in found if check.rule != "low_confidence"}

    unclaimed = objections()

    assert unclaimed
    for confidence, expires_at_ms in product([0, 100], [None, 1, 2 * 10**12]):
        assert objections(confidence=confidence, expires_at_ms=expires_at_ms) >= unclaimed


def test_a_distant_expiry_does_not_keep_an_approval_request_open():
    ledger = Ledger.ready(approval_above="0")
    ledger.propose("a", expires_at_ms=ledger.now_ms + 9 * DAY)

    ledger.advance(DAY)

    assert ledger.status("a") == "cancelled: expired"


@pytest.mark.parametrize(
    ("cap", "amount", "passes"),
    [("20", "20.00", True), ("20", "20.01", False), ("0", "0.01", False)],
)
def test_a_first_payment_may_equal_the_new_payee_cap(cap, amount, passes):
    status = Ledger.ready(new_payee_cap=cap).decide(amount)

    assert status == ("authorized" if passes else "awaiting_approval: new_payee")


@pytest.mark.parametrize("result", ["succeeded", "pending", "no_answer", "failed"])
def test_a_payee_is_new_until_any_agent_has_settled_with_it(result):
    ledger = Ledger.ready(new_payee_cap="20", payees=["nord", "sud"])
    ledger.save_payee("sud")
    ledger.add_agent("travel")
    ledger.propose("first", "5", agent="travel")
    ledger.work("send", result)

    assert (ledger.decide() == "authorized") == (result == "succeeded")
    assert ledger.decide(payee="sud") == "awaiting_approval: new_payee"


def test_a_signature_covers_only_the_doubts_that_it_was_asked_about():
    ledger = Ledger.ready(approval_above="10")
    ledger.propose("a")
    ledger.sign("a")

    ledger.set_policy(approval_above="10", new_payee_cap="10")

    assert (ledger.payment("a").approval.number, ledger.sent()) == (2, [])
    ledger.sign("a")
    assert ledger.sent() == ["a"]
