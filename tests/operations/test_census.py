from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.policy import Hours
from paylatch_streams.ledger.census import Census
from tests.core.harness import ACCOUNT, BARE, DAY, HOUR, LEDGER_ID, OPERATOR, Ledger
from tests.publisher.stories import capture, propose


def count(ledger):
    census = Census()
    steps = sum(1 for _ in census.take(ledger.shard.replica, ledger.now_ms))
    return census, steps


def test_it_counts_open_payments_and_both_kinds_of_case_also_after_a_restart():
    ledger = Ledger.ready(rail=BARE, approval_above="100")
    ledger.pay("paid", "1")
    ledger.propose("lost", "2")
    ledger.work("send", "no_answer")
    sent_at_ms = ledger.payment("lost").attempts[0].at_ms
    ledger.advance(HOUR)
    stray = provider_key(LEDGER_ID, ACCOUNT, "never-proposed", 0)
    ledger.do(c.ReconcileLine(StatementLine("debit", 300, "EUR", "2026-03-10", stray), "main"))
    ledger.propose("big", "120")
    ledger.restart()

    census, _ = count(ledger)
    assert census == Census({"unknown": 1, "awaiting_approval": 1}, sent_at_ms, open_cases=2)
    ledger.advance(DAY - 1)
    assert count(ledger)[0].overdue_cases == 1
    ledger.advance(1)
    assert count(ledger)[0].overdue_cases == 2


def test_it_counts_held_accounts():
    ledger = Ledger.ready()
    ledger.do(c.MarkRestored("restore-1"), OPERATOR)
    assert count(ledger)[0].held_accounts == 1
    ledger.do(c.ReleaseSends(), OPERATOR)
    assert count(ledger)[0].held_accounts == 0


def test_its_work_does_not_grow_with_history_and_can_pause_at_each_payment():
    ledger = Ledger.ready()
    _, at_first = count(ledger)
    for number in range(1, 21):
        ledger.pay(f"paid-{number}", str(number))
    assert count(ledger)[1] == at_first
    for number in range(21, 26):
        ledger.propose(f"open-{number}", str(number))
    assert count(ledger)[1] == at_first + 5


def test_a_payment_that_waits_is_no_backlog_until_its_wait_is_over():
    ledger = Ledger.ready(hours=Hours(8 * 60, 17 * 60), approval_above="100")
    propose(ledger, "due", "1", execute_at_ms=ledger.now_ms + 2 * DAY)
    propose(ledger, "held", "2", is_hold=True)
    ledger.propose("late", "120")
    ledger.advance(9 * HOUR)
    ledger.sign("late")
    assert count(ledger)[0] == Census()

    ledger.advance_to("2026-03-11T08:00:00Z")
    assert count(ledger)[0] == Census({"authorized": 1})
    ledger.work("send", "succeeded")
    ledger.advance_to("2026-03-12T09:00:00Z")
    capture(ledger, "held", 1_50)
    assert count(ledger)[0] == Census({"authorized": 2})


def test_a_night_between_a_send_that_did_not_run_and_the_next_is_not_time_unknown():
    ledger = Ledger.ready(at="2026-03-10T16:59:58Z", hours=Hours(8 * 60, 17 * 60))
    ledger.propose("a")
    job = ledger.next_job()
    ledger.advance(3000)
    ledger.report(job, "not_run")
    ledger.advance_to("2026-03-11T08:00:00Z")
    ledger.work("send", "no_answer")

    assert count(ledger)[0].oldest_unknown_ms == ledger.now_ms
