"""A budget that is handed down can only narrow, and is spent out of its parent's."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.policy import Refunds
from tests.core.harness import DAY, HOUR, OWNER, Ledger, bearer, digest, refusal
from tests.core.purchases import API, Shop, allow
from tests.core.test_restoring import restore
from tests.replay.journals import replayed

BEYOND = "denied: delegation"


@pytest.fixture
def ledger():
    ledger = Ledger.ready(daily="100", payees=("nord", "sud"))
    ledger.save_payee("sud")
    assert ledger.delegate("trip", "60").appended
    return ledger


def spent(ledger, name):
    return ledger.account.delegations[name].spent_minor


def test_an_orchestrator_capped_at_100_that_hands_down_60_spends_100_in_all(ledger):
    ledger.delegate("other", "60")

    assert ledger.decide("60", delegation="trip") == "authorized"
    assert ledger.decide("0.01", delegation="trip") == BEYOND
    assert ledger.decide("41") == ledger.decide("41", delegation="other") == "denied: daily_limit"
    assert ledger.decide("40", delegation="other") == "authorized"
    assert ledger.decide("0.01") == "denied: daily_limit"


def test_its_total_outlasts_the_day_and_only_what_never_left_comes_back():
    ledger = Ledger.ready()
    ledger.delegate("trip", "60", life_ms=40 * DAY)
    ledger.propose("failed", "30", delegation="trip")
    ledger.work("send", "failed")
    ledger.callback(ledger.pay("returned", "20", delegation="trip"), "returned")
    ledger.propose("ride", "40", delegation="trip", hold=True)
    ledger.capture("ride", "15")
    ledger.work("send", "succeeded")
    ledger.advance(35 * DAY)
    ledger.rebuild()

    assert spent(ledger, "trip") == 3500
    assert ledger.decide("25.01", delegation="trip") == BEYOND
    assert ledger.decide("25", delegation="trip") == "authorized"


def test_what_is_handed_down_again_counts_against_each_level(ledger):
    ledger.delegate("hotel", "50", by="trip")
    ledger.delegate("taxi", "50", by="trip")
    ledger.delegate("room", "50", by="hotel")

    assert ledger.decide("45", delegation="room") == "authorized"
    assert [spent(ledger, name) for name in ("room", "hotel", "trip")] == [4500] * 3
    assert (
        ledger.decide("16", delegation="taxi") == ledger.decide("6", delegation="hotel") == BEYOND
    )
    assert refusal(ledger.delegate("minibar", "1", by="room")) == "too_deep"


@pytest.mark.parametrize(
    ("by", "wider", "field"),
    [
        ("ops", {"per_payment": "150.01"}, "per_payment"),
        ("ops", {"payees": ("stranger",)}, "payees"),
        ("ops", {"origins": (API,)}, "origins"),
        ("ops", {"currency": "USD"}, "currency"),
        ("ops", {"life_ms": 0}, "expires_at"),
        ("ops", {"life_ms": 367 * DAY}, "expires_at"),
        ("narrow", {"total": "30.01"}, "total"),
        ("narrow", {"per_payment": "10.01"}, "per_payment"),
        ("narrow", {"payees": ("sud",)}, "payees"),
        ("narrow", {"life_ms": DAY + 1}, "expires_at"),
    ],
)
def test_a_wider_one_is_refused_by_its_field(ledger, by, wider, field):
    ledger.delegate("narrow", "30", per_payment="10", payees=("nord",))

    assert ledger.delegate("wider", by=by, **{"total": "30"} | wider).refused.field == field


def test_a_limit_that_is_left_out_is_inherited(ledger):
    ledger.delegate("narrow", "30", per_payment="10", payees=("nord",))
    ledger.delegate("below", "30", by="narrow")

    assert ledger.decide("10.01", delegation="below") == BEYOND
    assert ledger.decide("5", payee="sud", delegation="below") == BEYOND
    assert ledger.decide("10", delegation="below") == "authorized"


def test_naming_payees_or_origins_excludes_all_else():
    origins = allow(API, "https://*.example.org")
    shop = Shop.ready(origins=origins)
    shop.delegate("data", "1", currency="USDC", origins=("https://*.a.example.org",))
    shop.delegate("bills", "1", currency="USDC", payees=("nord",))

    def buy(name, origin):
        command = shop.purchase(intent_id := f"p{shop.seq}", origin=origin)
        command = replace(command, terms=replace(command.terms, delegation=name))
        shop.do(command, bearer(name))
        return shop.status(intent_id)

    assert buy("data", "https://x.a.example.org") == "authorized"
    assert buy("data", "https://b.example.org") == buy("data", API) == buy("bills", API) == BEYOND
    assert shop.decide("0.1", currency="USDC", delegation="data") == BEYOND
    assert shop.decide("0.1", currency="EUR", delegation="bills") == BEYOND


def test_it_reverses_nothing_and_refunds_only_within_its_total():
    ledger = Ledger.ready(refunds=Refunds())
    ledger.do(c.RegisterCharge("order", "bank", "ch_1", 10_000, "EUR"))
    ledger.pay("paid", "100")
    ledger.delegate("any", "10")
    ledger.delegate("named", "10", payees=("nord",))

    assert ledger.decide("1", reverses="paid", delegation="any") == BEYOND
    assert ledger.decide("1", refund_of="order", delegation="named") == BEYOND
    assert ledger.decide("11", refund_of="order", delegation="any") == BEYOND
    assert ledger.decide("10", refund_of="order", delegation="any") == "authorized"


def test_it_is_under_its_agents_policy_and_pause(ledger):
    ledger.set_policy(approval_above="10")
    assert ledger.decide("11", delegation="trip") == "awaiting_approval: approval_threshold"
    ledger.propose("a", "5", delegation="trip")

    ledger.pause()

    assert (ledger.sent(), ledger.decide("6", delegation="trip")) == ([], "denied: agent_paused")
    assert refusal(ledger.delegate("more")) == "agent_paused"


@pytest.mark.parametrize(
    ("ending", "by", "reason"),
    [
        (c.RevokeDelegation("hotel"), "hotel", "delegation"),
        (c.RevokeDelegation("hotel"), "trip", "delegation"),
        (c.RevokeDelegation("trip"), "ops", "delegation"),
        (c.RevokeDelegation("trip"), "owner", "delegation"),
        (c.RotateToken("ops/first", digest("new")), "owner", "delegation"),
        (c.RevokeCredential("ops/first"), "owner", "key_revoked"),
    ],
)
def test_its_end_cancels_what_is_unsent_and_its_token_stops_working(ledger, ending, by, reason):
    ledger.delegate("hotel", "50", by="trip")
    ledger.propose("sent", "10", delegation="hotel")
    job = ledger.next_job()
    ledger.propose("unsent", "20", delegation="hotel")

    ledger.do(ending, bearer(by))

    assert (ledger.sent(), ledger.status("unsent")) == ([], f"cancelled: {reason}")
    late = ledger.send(ledger.intent("late", delegation="hotel"), bearer("hotel"))
    assert refusal(late) == "invalid_token"
    ledger.report(job, "succeeded")
    assert (ledger.status("sent"), spent(ledger, "trip")) == ("settled", 1000)


def test_at_its_expiry_it_pays_nothing_more_and_can_ask_about_its_payments_for_a_day(ledger):
    ledger.pay("paid", "10", delegation="trip")
    ledger.propose("held", "20", delegation="trip", hold=True)
    assert ledger.decide("1", delegation="trip", execute_at=ledger.now_ms + DAY) == BEYOND
    retry = ledger.intent("paid", "10", delegation="trip")

    ledger.advance(DAY)
    assert ledger.status("held") == "cancelled: expired"
    assert ledger.decide("2", delegation="trip") == BEYOND
    assert refusal(ledger.delegate("below", "1", by="trip", life_ms=HOUR)) == "invalid_input"
    assert ledger.do(retry, bearer("trip")).snapshot.payment.status == "settled"

    ledger.advance(DAY)
    assert refusal(ledger.send(retry, bearer("trip"))) == "invalid_token"


def test_a_restore_ends_it_since_lost_entries_may_have_spent_it(ledger):
    backed_up = ledger.seq
    ledger.pay("a", "60", delegation="trip")

    restore(ledger, backed_up)

    again = ledger.send(ledger.intent("b", "59", delegation="trip"), bearer("trip"))
    assert refusal(again) == "invalid_token"


def test_a_repeat_gives_another_token_for_the_same_budget(ledger):
    terms = ledger.account.delegations["trip"].terms
    assert not ledger.do(c.Delegate("trip", terms, digest("trip")), bearer("ops")).appended
    ledger.do(c.Delegate("trip", terms, digest("second")), bearer("ops"))

    ledger.do(ledger.intent("a", "60", delegation="trip"), bearer("second"))

    assert ledger.decide("1", delegation="trip") == BEYOND
    assert refusal(ledger.delegate("trip", "61")) == "already_exists"
    ledger.do(c.RevokeDelegation("trip"))
    assert refusal(ledger.delegate("trip", "60")) == "delegation_ended"


def test_nobody_else_gets_a_token_by_repeating_it(ledger):
    ledger.add_agent("other", payees=("nord", "sud"))
    ledger.delegate("sibling", "60")
    again = c.Delegate("trip", ledger.account.delegations["trip"].terms, digest("stolen"))

    for caller in ("other", "sibling", "trip"):
        assert refusal(ledger.send(again, bearer(caller))) == "already_exists"


def test_a_delegate_reaches_nothing_above_or_beside_it(ledger):
    ledger.delegate("hotel", "50", by="trip")
    ledger.delegate("taxi", "50", by="trip")
    for owner in (None, "trip", "taxi"):
        ledger.propose(name := f"of-{owner}", "5", delegation=owner, hold=True)
        for command in (c.CancelPayment(name), c.CapturePayment(name, 1)):
            assert refusal(ledger.send(command, bearer("hotel"))) == "not_found"
        as_them = ledger.intent("new", delegation=owner)
        assert refusal(ledger.send(as_them, bearer("hotel"))) == "forbidden"
    for name in ("trip", "taxi"):
        assert refusal(ledger.send(c.RevokeDelegation(name), bearer("hotel"))) == "not_found"

    assert ledger.do(c.CancelPayment("of-taxi"), bearer("trip")).appended


def test_two_sub_agents_do_not_pay_one_invoice(ledger):
    ledger.delegate("other", "60")
    ledger.propose("a", "10", reference="INV-7", delegation="trip")

    again = ledger.decide("10", reference="INV-7", delegation="other")

    assert again == "denied: duplicate_reference"


def test_a_token_has_one_holder(ledger):
    terms = DelegationTerms("EUR", 1, ledger.now_ms + 1)

    for taken in ("owner", "trip"):
        reply = ledger.send(c.Delegate("new", terms, digest(taken)), bearer("ops"))
        assert refusal(reply) == "token_in_use"
    reply = ledger.send(c.IssueToken("books", "auditor", digest("trip")), OWNER)
    assert refusal(reply) == "token_in_use"


def test_a_stored_journal_with_waits_delegations_and_requests_opens_and_goes_on():
    stored = Path(__file__).parents[1] / "fixtures" / "journal-waits-and-delegations.jsonl"
    assert replayed("--file", stored, "--redecide")["findings"] == []
    ledger = Ledger()
    ledger.lines = stored.read_bytes().splitlines()
    ledger.rebuild()

    assert (spent(ledger, "trip"), ledger.account.policy_of("ops").payees) == (
        5840,
        ("nord", "sud"),
    )
    assert ledger.payment("ride").claims.metadata == (("cost centre", "42"),)
    ledger.capture("hotel", "39")
    assert ledger.work("send", "succeeded").order.amount_minor == 3900
    ledger.advance_to("2026-03-13T10:00:00Z")
    assert ledger.sent() == ["friday"]
