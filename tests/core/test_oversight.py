"""What stands above each policy: the account's caps, its pause, and the watch's pause."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.policy import Caps, Rate
from tests.core.harness import DAY, HOUR, MINUTE, WATCH, Ledger, account_caps, refusal

AGENT = (c.PauseAgent("ops"), c.ResumeAgent("ops"))
WHOLE = (c.PauseAccount(), c.ResumeAccount())
PAUSED = "denied: agent_paused"


@pytest.fixture
def ledger():
    ledger = Ledger.ready()
    ledger.add_agent("travel")
    return ledger


@pytest.mark.parametrize(("cap", "resets"), [("daily", "03-11"), ("monthly", "04-01")])
def test_an_account_cap_counts_every_agent_and_what_came_before_it(ledger, cap, resets):
    ledger.pay("sent", "50")
    ledger.propose("reserved", "30", agent="travel")
    ledger.do(account_caps(**{cap: "100"}))

    assert ledger.decide("20.01") == f"denied: {cap}_limit"
    assert ledger.decide("20.00") == "authorized"
    assert len(ledger.sent()) == 2
    ledger.advance_to(f"2026-{resets}T00:00:00Z")
    assert ledger.decide("100", agent="travel") == "authorized"


def test_the_tighter_of_the_agents_and_the_accounts_cap_holds(ledger):
    ledger.set_policy(daily="50")
    ledger.do(account_caps(daily="100"))

    assert ledger.decide("50.01") == "denied: daily_limit"
    assert ledger.decide("50.01", agent="travel") == "authorized"
    assert ledger.decide("50") == "denied: daily_limit"


def test_a_failure_frees_the_accounts_cap_and_a_return_does_not(ledger):
    ledger.do(account_caps(daily="100"))
    ledger.propose("failed", "100")
    ledger.work("send", "failed")

    ledger.callback(ledger.pay("returned", "100"), "returned")

    assert ledger.decide("0.01", agent="travel") == "denied: daily_limit"


def test_each_currency_has_its_own_account_cap_or_none(ledger):
    ledger.set_policy("travel", currency="USD")
    ledger.do(account_caps(daily="40"))

    assert ledger.decide("150", agent="travel", currency="USD") == "authorized"
    assert [ledger.decide(), ledger.decide()] == ["authorized", "denied: daily_limit"]
    ledger.do(c.SetAccountCaps(()))
    assert ledger.decide() == "authorized"


def test_under_a_lowered_account_cap_the_earliest_reservation_goes_through(ledger):
    ledger.propose("early", agent="travel")
    ledger.advance(1)
    ledger.propose("late")

    ledger.do(account_caps(daily="79.99"))

    assert (ledger.sent(), ledger.status("late")) == (["early"], "cancelled: daily_limit")


def test_a_denial_does_not_tell_an_agent_what_the_others_spent(ledger):
    ledger.do(account_caps(daily="100"))
    ledger.pay("theirs", "77", agent="travel")

    (objection,) = ledger.propose("a").decision.objections

    assert objection.detail == "40.00 EUR is over what is left of the account's daily cap."


@pytest.mark.parametrize("caps", [(Caps("EUR", 1), Caps("EUR", 2)), (Caps("ZZZ", 1),)])
def test_caps_in_a_repeated_or_unknown_currency_are_refused(ledger, caps):
    assert refusal(ledger.send(c.SetAccountCaps(caps))) == "invalid_input"


def test_an_account_pause_stops_every_agent_also_one_created_later(ledger):
    ledger.propose("a")
    ledger.propose("b", agent="travel")

    ledger.do(c.PauseAccount())
    ledger.add_agent("later")
    ledger.restart()

    assert {ledger.decide(agent=agent) for agent in ("ops", "travel", "later")} == {PAUSED}
    assert ledger.ask_for_work(within_ms=MINUTE) == []
    ledger.do(c.ResumeAccount())
    assert ledger.sent() == ["a", "b"]
    assert ledger.decide(agent="later") == "authorized"


@pytest.mark.parametrize("pauses", [(AGENT, WHOLE), (WHOLE, AGENT)])
@pytest.mark.parametrize("resumes", [(AGENT, WHOLE), (WHOLE, AGENT)])
def test_two_pauses_need_two_resumes_and_stop_the_approval_clock_once(ledger, pauses, resumes):
    ledger.propose("ready")
    ledger.set_policy(approval_above="50", approval_ttl_s=3600)
    ledger.propose("waiting", "60")
    ledger.advance(20 * MINUTE)

    for command in (pauses[0][0], pauses[1][0], pauses[1][0], resumes[0][1]):
        ledger.do(command)
        ledger.advance(DAY)
        assert (ledger.decide(), ledger.sent()) == (PAUSED, [])
    ledger.do(resumes[1][1])

    ledger.advance(40 * MINUTE - 1)
    assert ledger.payment("waiting").status == "awaiting_approval"
    ledger.advance(1)
    assert (ledger.status("waiting"), ledger.sent()) == ("cancelled: expired", ["ready"])


def test_an_account_pause_lets_inquiries_go_on_and_a_quote_lapse(ledger):
    ledger.propose("sent")
    ledger.work("send", "no_answer")
    ledger.propose("quoted", expires_at_ms=ledger.now_ms + HOUR)

    ledger.do(c.PauseAccount())
    ledger.work("inquire", "succeeded")
    ledger.advance(HOUR)

    assert (ledger.status("sent"), ledger.status("quoted")) == ("settled", "cancelled: expired")


def test_a_delayed_resume_cannot_undo_a_second_pause_of_the_account(ledger):
    seen = ledger.do(c.PauseAccount()).seq
    ledger.do(c.PauseAccount())

    assert refusal(ledger.send(c.ResumeAccount(), seen_seq=seen)) == "changed_meanwhile"
    assert ledger.decide() == PAUSED


def test_the_watch_pauses_only_where_the_owner_has_opted_in(ledger):
    ledger.set_policy(auto_pause=Rate(3, 60))

    for agent in ("ops", "travel"):
        ledger.do(c.AutoPauseAgent(agent, ledger.seq), WATCH)

    assert (ledger.decide(), ledger.decide(agent="travel")) == (PAUSED, "authorized")
    assert "watch" in [entry.actor for entry in ledger.entries]


def test_the_watch_cannot_undo_a_resume_until_there_is_a_new_denial(ledger):
    ledger.set_policy(auto_pause=Rate(1, 60))
    ledger.decide("151")
    request = c.AutoPauseAgent("ops", ledger.seq)
    assert [ledger.do(request, WATCH).appended for _ in range(2)] == [True, False]
    ledger.resume()

    assert not ledger.do(request, WATCH).appended
    assert ledger.decide("151") == "denied: per_payment_limit"
    assert ledger.do(c.AutoPauseAgent("ops", ledger.seq), WATCH).appended


def test_denials_during_an_account_pause_do_not_let_the_watch_undo_its_resume(ledger):
    ledger.set_policy(auto_pause=Rate(1, 60))
    ledger.do(c.PauseAccount())
    ledger.decide()
    request = c.AutoPauseAgent("ops", ledger.seq)
    ledger.do(c.ResumeAccount())

    ledger.do(request, WATCH)

    assert ledger.decide() == "authorized"
