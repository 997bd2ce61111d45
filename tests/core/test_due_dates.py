"""Approve today, send then. The harness starts on Tuesday 10 March 2026, at 09:00 UTC."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.times import parse_time
from tests.core.harness import DAY, HOUR, MINUTE, Ledger, account_caps, bearer, digest, refusal
from tests.core.mandates import with_first_run

FRIDAY = "2026-03-13T10:00:00Z"
SATURDAY = "2026-03-14T10:00:00Z"
APRIL = "2026-04-01T10:00:00Z"


@pytest.mark.parametrize("upset", [lambda _: None, Ledger.restart, Ledger.rebuild])
def test_it_is_approved_today_and_sent_on_the_millisecond_with_no_case_meanwhile(upset):
    ledger = Ledger.ready(approval_above="0")
    ledger.propose("a", execute_at=FRIDAY)
    assert ledger.statement("a").execute_at == FRIDAY
    ledger.sign("a")
    upset(ledger)
    snapshot, seq = ledger.snapshot("a"), ledger.seq
    assert snapshot.waits_for(ledger.now_ms) == "due_date"
    assert snapshot.waits_until_ms(ledger.now_ms) == parse_time(FRIDAY)

    ledger.advance(parse_time(FRIDAY) - MINUTE - ledger.now_ms)
    job = ledger.next_job()

    assert (job.action, ledger.now_ms, ledger.seq) == ("send", parse_time(FRIDAY), seq + 1)
    assert ledger.case("a") is None


def test_one_that_is_overdue_is_sent_at_once_and_counts_today():
    ledger = Ledger.ready()
    ledger.propose("a", execute_at="2026-02-01T00:00:00Z")

    assert (ledger.used(), ledger.sent()) == (("40.00", "40.00"), ["a"])


def test_the_date_is_a_term():
    ledger = Ledger.ready()
    ledger.propose("a", execute_at=FRIDAY)

    assert not ledger.do(ledger.intent("a", execute_at=FRIDAY), bearer("ops")).appended
    for other in (SATURDAY, None):
        reply = ledger.send(ledger.intent("a", execute_at=other), bearer("ops"))
        assert refusal(reply) == "intent_conflict"


@pytest.mark.parametrize("whose", ["agent", "account"])
def test_it_counts_against_the_day_on_which_it_is_due(whose):
    ledger = Ledger.ready(**{"daily": "100"} if whose == "agent" else {})
    if whose == "account":
        ledger.do(account_caps(daily="100"))

    assert ledger.decide("100") == "authorized"
    assert ledger.decide("60", execute_at=FRIDAY) == "authorized"
    assert ledger.decide("41", execute_at=FRIDAY) == "denied: daily_limit"
    assert ledger.decide("100", execute_at=SATURDAY) == "authorized"
    ledger.work("send", "succeeded")
    ledger.advance_to("2026-03-13T00:00:00Z")
    assert [ledger.decide("41"), ledger.decide("40")] == ["denied: daily_limit", "authorized"]


def test_it_counts_against_the_month_in_which_it_is_due():
    ledger = Ledger.ready(monthly="100")

    assert ledger.decide("100", execute_at=APRIL) == "authorized"
    assert ledger.decide("60", execute_at=FRIDAY) == "authorized"
    assert ledger.used() == ("0.00", "60.00")
    assert ledger.decide("41") == "denied: monthly_limit"
    assert ledger.decide("1", execute_at=APRIL) == "denied: monthly_limit"


def test_its_day_is_the_accounts():
    ledger = Ledger.ready(timezone="Asia/Shanghai", daily="100")
    ledger.propose("a", "100", execute_at="2026-03-13T15:59:59Z")

    assert ledger.decide("100", execute_at="2026-03-13T16:00:00Z") == "authorized"


def test_a_full_day_before_it_does_not_cancel_it():
    ledger = Ledger.ready(daily="100")
    ledger.propose("a", "100", execute_at=FRIDAY)
    ledger.pay("b", "100")
    ledger.restart()  # Reviews every open payment.
    ledger.advance_to(FRIDAY)

    assert ledger.sent() == ["a"]


def test_those_that_a_pause_piles_up_on_one_day_do_not_pass_its_cap():
    ledger = Ledger.ready(daily="100")
    ledger.propose("a", "60", execute_at=FRIDAY)
    ledger.propose("b", "60", execute_at=SATURDAY)
    ledger.pause()
    ledger.advance(7 * DAY)
    ledger.resume()

    assert [ledger.case("a"), ledger.case("b"), ledger.used()[0]] == [None, None, "120.00"]
    assert (ledger.sent(), ledger.status("b")) == (["a"], "cancelled: daily_limit")


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda it: it.set_policy(daily="39"), "cancelled: daily_limit"),
        (lambda it: it.set_policy(payees=()), "cancelled: payee_not_allowed"),
        (lambda it: it.set_policy(approval_above="0"), "cancelled: expired"),
        (lambda it: it.save_payee("nord", "elsewhere"), "cancelled: expired"),
        (lambda it: it.do(c.RevokeCredential("ops/first")), "cancelled: key_revoked"),
        (lambda it: it.do(c.CancelPayment("a"), bearer("ops")), "cancelled: withdrawn"),
    ],
)
def test_whatever_stops_a_payment_stops_one_that_waits_and_frees_its_day(change, status):
    ledger = Ledger.ready()
    ledger.propose("a", execute_at=FRIDAY)

    change(ledger)
    ledger.advance_to(FRIDAY)

    assert (ledger.sent(), ledger.status("a"), ledger.used()[0]) == ([], status, "0.00")
    assert ledger.allowance().spend.due_by_day == {}


def test_a_person_who_is_asked_about_it_later_has_until_it_is_due():
    ledger = Ledger.ready()
    ledger.propose("a", execute_at=APRIL)
    ledger.save_payee("nord", "elsewhere")

    ledger.advance_to("2026-04-01T09:59:00Z")
    ledger.sign("a")

    assert ledger.next_job().order.destination == "elsewhere"


def test_what_a_rotated_token_scheduled_unseen_goes_to_a_person_once():
    ledger = Ledger.ready(approval_above="50")
    ledger.propose("unseen", execute_at=FRIDAY)
    ledger.propose("signed", "60", execute_at=FRIDAY)
    ledger.sign("signed")

    ledger.do(c.RotateToken("ops/first", digest("new")))

    assert ledger.status("unseen") == "awaiting_approval: key_revoked"
    ledger.sign("unseen")
    ledger.do(c.RotateToken("ops/first", digest("newer")))
    ledger.advance_to(FRIDAY)
    assert sorted(ledger.sent()) == ["signed", "unseen"]


def test_once_due_it_gets_a_case_if_nobody_sends_it():
    ledger = Ledger.ready()
    ledger.propose("a", execute_at=FRIDAY)

    ledger.advance(parse_time(FRIDAY) + 15 * MINUTE - 1 - ledger.now_ms)
    assert ledger.case("a") is None
    ledger.advance(1)
    assert ledger.case("a") == "unresolved"


def test_nothing_is_promised_beyond_the_policy_or_the_run():
    ledger = with_first_run(Ledger.ready(valid_until_ms=parse_time(FRIDAY)))

    assert ledger.decide(execute_at=FRIDAY) == "denied: expired"
    assert ledger.decide("5", run="run-1", execute_at=ledger.now_ms + 2 * DAY) == "denied: mandate"
    assert ledger.decide("5", run="run-1", execute_at=ledger.now_ms + MINUTE) == "authorized"


def test_it_is_due_within_a_year():
    ledger = Ledger.ready()
    too_late = ledger.intent("a", execute_at=ledger.now_ms + 366 * DAY + HOUR)

    assert ledger.send(too_late, bearer("ops")).refused.field == "execute_at"
    assert ledger.decide(execute_at=ledger.now_ms + 366 * DAY) == "authorized"


def test_an_invoice_that_is_scheduled_is_not_also_paid_now():
    ledger = Ledger.ready()
    ledger.propose("a", reference="INV-7", execute_at=FRIDAY)

    assert ledger.decide(reference="INV-7") == "denied: duplicate_reference"
