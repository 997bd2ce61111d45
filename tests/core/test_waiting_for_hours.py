"""A payment that is authorized outside the policy's hours waits for the next window."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from paylatch_schemas.times import format_time, parse_time
from paylatch_streams.core.budgets.hours import next_open_ms
from tests.core.harness import DAY, HOUR, MINUTE, SECOND, Ledger, bearer
from tests.core.purchases import Shop
from tests.core.test_scope import hours
from tests.replay.journals import replayed, save

OFFICE = hours("09:00", "17:00")
MORNING = "2026-03-11T09:00:00Z"


def approved_at_night(kind=Ledger, **terms):
    ledger = kind.ready(hours=OFFICE, approval_above="0", **terms)
    ledger.propose("a")
    ledger.advance_to("2026-03-10T22:00:00Z")
    ledger.sign("a")
    return ledger


@pytest.mark.parametrize("upset", [lambda _: None, Ledger.restart, Ledger.rebuild])
def test_it_is_sent_as_the_hours_open_and_has_no_case_meanwhile(upset):
    ledger = approved_at_night()
    upset(ledger)
    snapshot = ledger.snapshot("a")
    assert (ledger.sent(), snapshot.waits_for(ledger.now_ms)) == ([], "hours")
    assert format_time(snapshot.waits_until_ms(ledger.now_ms)) == MORNING

    ledger.advance_to("2026-03-11T08:59:00Z")
    job = ledger.next_job()

    assert (job.action, format_time(ledger.now_ms), ledger.case("a")) == ("send", MORNING, None)


@pytest.mark.parametrize("wider", [None, hours("06:00", "23:59")])
def test_wider_hours_let_it_go_at_once(wider):
    ledger = approved_at_night()
    ledger.advance(HOUR)

    ledger.set_policy(hours=wider, approval_above="0")

    assert (ledger.case("a"), ledger.sent()) == (None, ["a"])


def test_one_that_misses_the_window_by_a_second_gets_the_next_and_then_a_case():
    ledger = Ledger.ready("2026-03-10T16:59:59Z", hours=OFFICE)
    ledger.propose("a")
    ledger.advance(SECOND)

    assert ledger.sent() == []
    ledger.advance_to("2026-03-11T09:14:59Z")
    assert ledger.case("a") is None
    ledger.advance(SECOND)
    assert (ledger.case("a"), ledger.sent()) == ("unresolved", ["a"])


def test_a_window_shorter_than_the_time_to_a_case_does_not_hide_a_dead_settler():
    ledger = Ledger.ready(hours=hours("09:00", "09:05"))
    ledger.propose("a")

    ledger.advance(DAY + 15 * MINUTE)

    assert ledger.case("a") == "unresolved"


def test_one_that_is_due_after_hours_counts_against_the_day_of_the_next_window():
    ledger = Ledger.ready(hours=OFFICE, daily="100")
    ledger.propose("a", "60", execute_at="2026-03-10T20:00:00Z")
    ledger.pay("b", "100")

    assert ledger.decide("41", execute_at=MORNING) == "denied: daily_limit"
    ledger.advance_to("2026-03-10T21:00:00Z")
    ledger.restart()
    ledger.advance_to(MORNING)
    assert ledger.sent() == ["a"]


def test_a_replay_decides_a_resend_under_hours_alike(tmp_path):
    ledger = Ledger.ready(hours=OFFICE, recovery="manual")
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.work("inquire", "not_found")
    ledger.work("fence", "cancelled")
    ledger.set_policy(hours=OFFICE)
    ledger.work("send", "succeeded")

    assert replayed("--file", save(tmp_path, ledger.lines), "--redecide")["findings"] == []


def test_a_purchase_waits_too_and_is_not_given_up_before_the_window():
    shop = Shop.ready(hours=OFFICE, approval_above="0", approval_ttl_s=3600)
    shop.advance_to("2026-03-10T16:30:00Z")
    shop.do(shop.purchase("a"), bearer("ops"))
    shop.advance(45 * MINUTE)
    shop.sign("a")

    assert not shop.do(shop.purchase("a"), bearer("ops")).appended
    shop.advance_to(MORNING)
    shop.do(shop.purchase("a"), bearer("ops"))
    assert shop.sent() == ["a"]


@pytest.mark.parametrize("zone", ["Europe/Amsterdam", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("span", [("09:00", "17:00"), ("22:00", "06:00"), ("00:00", "00:30")])
@pytest.mark.parametrize("since", ["03-27", "04-03", "09-04", "10-02", "10-23"])
def test_the_next_window_is_the_first_open_minute_also_as_the_clocks_change(zone, span, since):
    def is_open(at_ms):
        shown = datetime.fromtimestamp(at_ms / 1000, ZoneInfo(zone)).strftime("%H:%M")
        return (span[0] <= shown < span[1]) if span[0] < span[1] else not span[1] <= shown < span[0]

    start_ms = parse_time(f"2026-{since}T00:00:00Z")
    halves = range(start_ms, start_ms + 6 * DAY, 30 * MINUTE)
    open_ms = list(filter(is_open, halves))

    for at_ms in halves[: len(halves) // 2]:
        assert next_open_ms(hours(*span), zone, at_ms) == min(t for t in open_ms if t >= at_ms)
