"""What for, when and how often: categories, hours, rate and a policy's validity."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.policy import Hours, Rate
from paylatch_schemas.times import parse_minute, parse_time
from tests.core.harness import HOUR, MINUTE, SECOND, Ledger


def hours(start, end):
    return Hours(parse_minute(start), parse_minute(end))


@pytest.mark.parametrize(
    ("category", "terms", "passes"),
    [
        ("food", {"categories": ("rides", "food")}, True),
        (" FOOD ", {"categories": ("Food",)}, True),
        ("seafood", {"categories": ("food",)}, False),
        (None, {"categories": ("food",)}, False),
        ("food", {"categories": ()}, False),
        ("Gambling ", {"blocked_categories": ("gambling",)}, False),
        ("food", {"blocked_categories": ("gambling",)}, True),
        (None, {"blocked_categories": ("gambling",)}, True),
        ("food", {"categories": ("food",), "blocked_categories": ("food",)}, False),
    ],
)
def test_the_category_that_the_owner_saved_decides(category, terms, passes):
    ledger = Ledger.ready(**terms)
    ledger.categorise("nord", category)
    ledger.rebuild()  # An empty list must not come back from the journal as no list.

    assert ledger.decide() == ("authorized" if passes else "denied: category")


def test_moving_a_payee_to_a_blocked_category_stops_even_what_was_approved():
    ledger = Ledger.ready(blocked_categories=("gambling",), approval_above="0")
    ledger.propose("a")
    ledger.sign("a")

    ledger.categorise("nord", "gambling")

    assert (ledger.status("a"), ledger.sent()) == ("cancelled: category", [])


@pytest.mark.parametrize(
    ("timezone", "span", "opens", "closes"),
    [
        ("UTC", ("09:00", "22:00"), "2026-03-10T09:00", "2026-03-10T22:00"),
        ("UTC", ("22:00", "06:00"), "2026-03-10T22:00", "2026-03-11T06:00"),
        ("UTC", ("09:00", "24:00"), "2026-03-10T09:00", "2026-03-11T00:00"),
        ("UTC", ("09:00", "00:00"), "2026-03-10T09:00", "2026-03-11T00:00"),
        ("UTC", ("00:00", "00:01"), "2026-03-10T00:00", "2026-03-10T00:01"),
        ("Asia/Kathmandu", ("09:00", "22:00"), "2026-03-10T03:15", "2026-03-10T16:15"),
        # Nights of seven and of nine hours, and a start at a time that never comes.
        ("Europe/Amsterdam", ("22:00", "06:00"), "2026-03-28T21:00", "2026-03-29T04:00"),
        ("Europe/Amsterdam", ("22:00", "06:00"), "2026-10-24T20:00", "2026-10-25T05:00"),
        ("Europe/Amsterdam", ("02:30", "04:00"), "2026-03-29T01:00", "2026-03-29T02:00"),
        # The same half hour, twice.
        ("Europe/Amsterdam", ("02:00", "02:30"), "2026-10-25T00:00", "2026-10-25T00:30"),
        ("Europe/Amsterdam", ("02:00", "02:30"), "2026-10-25T01:00", "2026-10-25T01:30"),
    ],
)
def test_hours_begin_and_end_to_the_millisecond_in_local_time(timezone, span, opens, closes):
    ledger = Ledger.ready("2026-01-01T00:00:00Z", timezone=timezone, hours=hours(*span))
    opens_ms, closes_ms = (parse_time(f"{time}:00Z") for time in (opens, closes))

    statuses = []
    for at_ms in (opens_ms - 1, opens_ms, (opens_ms + closes_ms) // 2, closes_ms - 1, closes_ms):
        ledger.advance(at_ms - ledger.now_ms)
        statuses.append(ledger.decide())

    assert statuses == ["denied: hours", *["authorized"] * 3, "denied: hours"]


@pytest.mark.parametrize(
    ("signed_after_ms", "status"),
    [(HOUR - 1, "processing"), (HOUR, "authorized"), (12 * HOUR, "processing")],
)
def test_hours_are_checked_at_the_send_and_not_while_a_person_thinks(signed_after_ms, status):
    terms = {"hours": hours("09:00", "22:00"), "approval_above": "0"}
    ledger = Ledger.ready("2026-03-10T21:00:00Z", **terms)
    ledger.propose("a")
    ledger.advance(min(signed_after_ms, 2 * HOUR))
    ledger.restart()  # Reviews every open payment.
    ledger.advance(max(0, signed_after_ms - 2 * HOUR))

    ledger.sign("a")
    ledger.ask_for_work()

    assert ledger.status("a") == status


def test_narrowed_hours_make_an_unsent_payment_wait():
    ledger = Ledger.ready()
    ledger.propose("a")

    ledger.set_policy(hours=hours("09:01", "22:00"))

    assert (ledger.sent(), ledger.status("a")) == ([], "authorized")
    ledger.advance(MINUTE)
    assert ledger.sent() == ["a"]


def test_the_rates_window_slides_and_denials_do_not_fill_it():
    ledger = Ledger.ready(rate=Rate(3, 3600))
    for _ in range(3):
        assert ledger.decide() == "authorized"
        ledger.advance(MINUTE)
    ledger.restart()

    ledger.advance(HOUR - 3 * MINUTE - 1)
    assert ledger.decide() == "denied: rate"
    ledger.advance(1)
    assert [ledger.decide(), ledger.decide()] == ["authorized", "denied: rate"]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ("succeeded", "denied: rate"),
        ("pending", "denied: rate"),
        ("no_answer", "denied: rate"),
        ("failed", "authorized"),
    ],
)
def test_the_rate_counts_what_is_open_or_settled(result, status):
    ledger = Ledger.ready(rate=Rate(1, 3600))
    ledger.propose("a")
    ledger.work("send", result)

    assert ledger.decide() == status


def test_the_rate_is_each_agents_own_and_spans_its_payees():
    ledger = Ledger.ready(rate=Rate(1, 3600), payees=["nord", "sud"], approval_above="0")
    ledger.save_payee("sud")
    ledger.add_agent("travel", rate=Rate(1, 3600))
    ledger.propose("waiting")

    assert ledger.decide(payee="sud") == "denied: rate"
    assert ledger.decide(agent="travel") == "authorized"


def test_a_thousand_payments_that_came_to_nothing_also_fill_the_rate():
    ledger = Ledger.ready()
    for number in range(999):
        ledger.propose(f"p{number}")
        ledger.do(c.CancelPayment(f"p{number}"))
    ledger.set_policy(rate=Rate(5, 60))

    assert ledger.propose("last").status == "authorized"
    ledger.do(c.CancelPayment("last"))
    assert ledger.decide() == "denied: rate"


def test_under_a_new_rate_the_earliest_payments_go_through():
    ledger = Ledger.ready()
    for intent_id in "abcd":
        ledger.propose(intent_id)
        ledger.advance(SECOND)

    ledger.set_policy(rate=Rate(2, 3600))

    assert ledger.sent() == ["a", "b"]
    assert ledger.status("c") == ledger.status("d") == "cancelled: rate"


def test_a_policy_is_valid_from_its_start_until_just_before_its_end():
    ledger = Ledger.ready()
    ledger.set_policy(valid_from_ms=ledger.now_ms + 1, valid_until_ms=ledger.now_ms + HOUR)

    statuses = []
    for ms in (0, 1, HOUR - 2, 1):
        ledger.advance(ms)
        statuses.append(ledger.decide(expires_at_ms=ledger.now_ms + 9 * HOUR))

    assert statuses == ["denied: expired", "authorized", "authorized", "denied: expired"]


@pytest.mark.parametrize(("ms", "status"), [(HOUR - 1, "processing"), (HOUR, "cancelled: expired")])
def test_an_approved_payment_is_not_sent_once_the_policy_has_lapsed(ms, status):
    ledger = Ledger.ready()
    ledger.set_policy(valid_until_ms=ledger.now_ms + HOUR, approval_above="0")
    ledger.propose("a")
    ledger.sign("a")

    ledger.advance(ms)
    ledger.ask_for_work()

    assert ledger.status("a") == status


def test_a_category_is_blocked_however_its_accents_are_encoded():
    ledger = Ledger.ready(blocked_categories=("caf\u00e9",))
    ledger.do(c.SavePayee("nord", "Nord", ledger.account.payees["nord"].destinations, "Cafe\u0301"))

    assert ledger.propose("a").reason == "category"


def test_a_waiting_payment_frees_its_budget_when_the_policy_lapses():
    ledger = Ledger.ready()
    ledger.set_policy(approval_above="10", valid_until_ms=ledger.now_ms + 1000)
    ledger.propose("a")

    ledger.advance(1000)

    assert (ledger.status("a"), ledger.used()) == ("cancelled: expired", ("0.00", "0.00"))
