"""Faults with limits that users of other software have reported, and that need a clock."""

from paylatch_schemas import commands as c
from tests.core.harness import HOUR, Ledger, refusal


def test_a_shanghai_accounts_used_daily_cap_opens_again_at_16_00_utc():
    ledger = Ledger.ready("2026-03-09T23:00:00Z", timezone="Asia/Shanghai", daily="100")
    ledger.pay("all", "100")

    for time in ("00:00:00", "15:59:59.999"):
        ledger.advance_to(f"2026-03-10T{time}Z")
        assert ledger.decide("0.01") == "denied: daily_limit"
    ledger.advance_to("2026-03-10T16:00:00Z")
    assert ledger.decide("100") == "authorized"


def test_an_amsterdam_account_has_one_window_of_25_hours_on_2026_10_25():
    ledger = Ledger.ready("2026-10-24T22:00:00Z", timezone="Europe/Amsterdam", daily="100")
    ledger.pay("all", "100")

    for _ in range(25):
        ledger.advance(HOUR - 1)
        assert ledger.decide("0.01") == "denied: daily_limit"
        ledger.advance(1)
    assert ledger.decide("100") == "authorized"


def test_a_resume_that_timed_out_and_arrives_after_a_later_pause_leaves_the_agent_paused():
    ledger = Ledger.ready()
    ledger.propose("frozen")
    seen = ledger.pause().seq
    ledger.resume()  # The owner's repeat, which overtook the first.
    ledger.pause()

    assert refusal(ledger.send(c.ResumeAgent("ops"), seen_seq=seen)) == "changed_meanwhile"
    assert (ledger.decide(), ledger.sent()) == ("denied: agent_paused", [])


def test_a_send_refused_at_23_59_and_retried_at_00_01_counts_against_the_new_day():
    ledger = Ledger.ready("2026-03-10T23:59:00Z", daily="100")
    ledger.propose("a", "80")
    ledger.work("send", "not_run")

    ledger.advance_to("2026-03-11T00:01:00Z")
    ledger.work("send", "succeeded")

    assert ledger.used() == ("80.00", "80.00")
    assert ledger.decide("20.01") == "denied: daily_limit"
