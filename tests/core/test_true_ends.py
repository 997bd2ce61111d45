"""Every case can be brought to a true end, and a wrong finding can be corrected."""

import pytest

from paylatch_common.audit import verify
from paylatch_common.books.balance import Outflow
from paylatch_common.books.reading import read_books
from paylatch_schemas import commands as c
from paylatch_schemas.policy import Refunds
from paylatch_streams.core.cases.findings import finding_statement
from paylatch_streams.core.cases.reconciled_days import due_on
from paylatch_streams.core.refusals import Refusal
from tests.core.harness import BARE, DAY, MINUTE, Ledger, refusal
from tests.core.test_reconciling import NEVER_GIVEN, back, listed


@pytest.fixture
def ledger():
    ledger = Ledger.ready(rail=BARE, per_payment="300", daily="500", refunds=Refunds(0))
    yield ledger
    before = [ledger.payment(name) for name in ledger.rows.keys("payments", "acme")]
    ledger.rebuild()
    assert [ledger.payment(each.intent_id) for each in before] == before
    verify(ledger.lines)


def find(ledger, *finding, **more):
    assert refusal(ledger.close_case(ledger.finding("a", *finding, **more))) is None


def why_not(ledger, *finding, **more):
    with pytest.raises(Refusal) as refused:
        ledger.finding("a", *finding, **more)
    return refused.value.code


def books(ledger):
    return {name: minor for name, minor in ledger.balances().items() if minor}


def unanswered(ledger):
    ledger.propose("a")
    job = ledger.work("send", "no_answer")
    ledger.advance(20 * MINUTE)
    return job


def reopen(ledger):
    return ledger.do(c.ReopenCase(ledger.payment("a").findings[0].case))


def test_a_late_request_does_not_reopen_what_has_been_answered_again(ledger):
    unanswered(ledger)
    find(ledger, "not_paid")
    first, seen = ledger.payment("a").findings[0].case, ledger.seq
    reopen(ledger)
    find(ledger, "not_paid")

    assert refusal(ledger.send(c.ReopenCase(first), seen_seq=seen)) == "changed_meanwhile"
    assert ledger.do(c.ReopenCase(first), seen_seq=ledger.seq).appended


def test_a_finding_of_paid_that_the_statement_lacks_can_be_corrected(ledger):
    unanswered(ledger)
    find(ledger, "paid", "tr_wrong")
    ledger.do(c.FlagMissing("a"))

    find(ledger, "not_paid")

    assert (ledger.status("a"), books(ledger)) == ("failed: found_not_paid", {})
    assert ledger.payment("a").provider_ref is None
    assert ledger.used()[0] == "0.00"
    assert not ledger.account.has_settled_with(ledger.payment("a").route)
    assert ledger.decide(reference="a") == "awaiting_approval: possible_duplicate"


def test_a_payment_whose_settlement_was_voided_settles_again_on_proof(ledger):
    job = unanswered(ledger)
    find(ledger, "paid", "tr_wrong")
    reopen(ledger)
    find(ledger, "not_paid")

    listed(ledger, job.order.key, bank_ref="bank-1")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", "late_payment")
    assert books(ledger) == {"payee:nord": 40_00, "funding:main": -40_00}
    assert ledger.used()[0] == "40.00"


def test_a_finding_of_not_paid_can_be_corrected(ledger):
    unanswered(ledger)
    find(ledger, "not_paid")

    assert [reopen(ledger).appended, reopen(ledger).appended] == [True, False]
    find(ledger, "paid", "tr_9")

    assert books(ledger) == {"payee:nord": 40_00, "funding:main": -40_00}


def test_only_whole_statements_outweigh_the_rails_proof(ledger):
    ledger.pay("a")
    ledger.advance(9 * DAY)
    ledger.do(c.FlagMissing("a"))
    for last_day, currency in (("2026-03-14", "EUR"), ("2026-03-18", "USD")):
        ledger.do(c.NotePeriod("main", "2026-03-01", last_day, currency))
        assert why_not(ledger, "not_paid") == "contradicts_evidence"

    ledger.do(c.NotePeriod("main", "2026-03-15", "2026-03-15", "EUR"))
    find(ledger, "not_paid")

    assert (ledger.status("a"), books(ledger)) == ("failed: found_not_paid", {})
    assert ledger.decide(reference="a") == "awaiting_approval: possible_duplicate"


def test_a_slow_rails_payment_is_due_at_the_bank_only_once_the_rail_has_paid(ledger):
    ledger.propose("a")
    job = ledger.work("send", "pending")
    ledger.outage(7 * DAY)
    ledger.callback(job, "succeeded")

    assert due_on(ledger.account, ledger.payment("a")) == "2026-03-17"


def test_a_statement_in_another_currency_does_not_rule_out_a_pending_payment(ledger):
    ledger.propose("a")
    ledger.work("send", "pending")
    ledger.outage(5 * DAY)
    ledger.do(c.NotePeriod("main", "2026-03-01", "2026-03-14", "USD"))
    ledger.do(c.NoteStatement("main", "2026-03-01", "2026-03-14"))
    assert why_not(ledger, "not_paid") == "still_pending"

    ledger.do(c.NotePeriod("main", "2026-03-01", "2026-03-14", "EUR"))
    find(ledger, "not_paid")


def test_a_return_that_the_bank_never_credits_can_be_taken_back(ledger):
    job = ledger.pay("a")
    listed(ledger, job.order.key)
    ledger.callback(job, "returned")
    ledger.outage(9 * DAY)
    assert list(ledger.account.unreconciled.values()) == ["a"]
    ledger.do(c.FlagMissing("a"))
    assert why_not(ledger, "paid", "tr_9") == "contradicts_evidence"

    ledger.do(c.NotePeriod("main", "2026-03-01", "2026-03-18"))
    find(ledger, "paid", "tr_9")

    [march] = read_books(ledger.lines).trial_balance("2026-03-10")
    assert (ledger.status("a"), march.outflows) == ("settled", {"main": Outflow(40_00)})
    assert list(ledger.account.unreconciled.values()) == []


def test_a_return_that_a_person_found_by_mistake_can_be_corrected(ledger):
    key = ledger.pay("a").order.key
    listed(ledger, key)
    listed(ledger, key, **back(35))
    find(ledger, "not_paid")
    reopen(ledger)

    find(ledger, "paid", "tr_9", clear_to="payee:nord")

    [march] = read_books(ledger.lines).trial_balance()
    assert march.balances == {"payee:nord": 39_65, "funding:main": -39_65}
    assert (ledger.status("a"), march.outflows) == ("settled", {"main": Outflow(39_65)})


def test_a_payment_that_a_statement_lists_or_that_is_being_reversed_stays_paid(ledger):
    job = unanswered(ledger)
    find(ledger, "paid", "tr_9")
    reopen(ledger)
    ledger.propose("undo", "10", reverses="a")
    assert why_not(ledger, "not_paid") == "contradicts_evidence"

    ledger.do(c.CancelPayment("undo"))
    ledger.finding("a", "not_paid")
    listed(ledger, job.order.key)
    assert why_not(ledger, "not_paid") == "contradicts_evidence"


def test_a_finding_cannot_take_another_payments_reference(ledger):
    other = ledger.pay("b").order.key
    unanswered(ledger)

    for taken in (ledger.payment("b").provider_ref, other):
        assert why_not(ledger, "paid", taken) == "reference_taken"


def test_a_return_that_came_back_short_is_a_return_and_a_fee_on_a_persons_word(ledger):
    key = ledger.pay("a", "231.39").order.key
    lines = ({"amount_minor": 231_39}, back(226_39))
    for line in lines:
        listed(ledger, key, **line)
    assert ledger.finding("a", "not_paid").returned == "226.39"

    find(ledger, "not_paid")

    assert (ledger.status("a"), books(ledger)) == ("returned", {"fees": 500, "funding:main": -500})
    assert not any(listed(ledger, key, **line).appended for line in lines)
    assert ledger.decide("231.39", reference="a") == "authorized"


@pytest.mark.parametrize("answer", ["succeeded", "no_answer", "failed"])
def test_a_wrong_amount_that_came_back_whole_leaves_nothing(ledger, answer):
    ledger.propose("a")
    key = ledger.work("send", answer).order.key
    listed(ledger, key, 41_00)
    listed(ledger, key, **back(41_00))

    find(ledger, "not_paid")

    assert (ledger.status("a"), books(ledger)) == ("returned", {})


@pytest.mark.parametrize(
    ("clear_to", "balances"),
    [
        ("fees", {"payee:nord": 40_00, "fees": 1_00, "funding:main": -41_00}),
        ("losses", {"payee:nord": 40_00, "losses": 1_00, "funding:main": -41_00}),
        ("payee:nord", {"payee:nord": 41_00, "funding:main": -41_00}),
        ("funding:main", {"payee:nord": 40_00, "funding:main": -40_00}),
    ],
)
def test_a_finding_clears_suspense(ledger, clear_to, balances):
    listed(ledger, ledger.pay("a").order.key, 41_00)

    find(ledger, "paid", "tr_9", clear_to=clear_to)

    assert books(ledger) == balances


def test_suspense_can_be_cleared_later_and_a_clearing_corrected(ledger):
    listed(ledger, ledger.pay("a").order.key, 41_00)
    assert why_not(ledger, "paid", "tr_9", clear_to="payee:other") == "invalid_input"
    find(ledger, "paid", "tr_9")

    for account in ("losses", "fees"):
        reopen(ledger)
        find(ledger, "paid", "tr_9", clear_to=account)

    assert books(ledger) == {"payee:nord": 40_00, "fees": 1_00, "funding:main": -41_00}
    reopen(ledger)
    assert why_not(ledger, "paid", "tr_9", clear_to="fees") == "invalid_input"


def test_a_signature_clears_only_the_amount_that_its_signer_saw(ledger):
    key = ledger.pay("a").order.key
    listed(ledger, key)
    listed(ledger, key, occurrence=2)
    statement = ledger.finding("a", "paid", "tr_9", clear_to="losses")
    listed(ledger, key, occurrence=3)

    assert refusal(ledger.close_case(statement)) == "wrong_statement"


def test_money_that_comes_back_after_it_was_written_off_reopens_the_case(ledger):
    key = ledger.pay("a").order.key
    listed(ledger, key)
    listed(ledger, key, occurrence=2)
    find(ledger, "paid", "tr_9", clear_to="losses")

    listed(ledger, key, **back(40_00))
    assert (ledger.status("a"), ledger.case("a")) == ("settled", "reopened")
    find(ledger, "paid", "tr_9", clear_to="losses")

    assert books(ledger) == {"payee:nord": 40_00, "funding:main": -40_00}


def test_a_line_unknown_to_us_is_cleared_and_corrected_like_any_other(ledger):
    listed(ledger, NEVER_GIVEN)
    [first] = ledger.account.open_unmatched.values()

    for account in (None, "losses", "payee:nord"):
        ledger.do(c.ReopenCase(first))
        [case] = ledger.account.open_unmatched.values()
        said = finding_statement(ledger.account, case, "paid", "b-1", ledger.now_ms, account)
        assert refusal(ledger.close_case(said)) is None

    assert books(ledger) == {"payee:nord": 40_00, "funding:main": -40_00}
    assert len(list(ledger.account.closed_cases.values())) == 3


def test_a_name_mismatch_opens_one_case_which_outlasts_the_settlement(ledger):
    ledger.propose("a")
    job = ledger.work("send", "pending")
    ledger.callback(job, "pending")

    ledger.callback(job, "pending", name_mismatch=True)
    case = ledger.payment("a").case
    ledger.callback(job, "succeeded", name_mismatch=True)

    assert case.cause == "name_mismatch"
    assert (ledger.status("a"), ledger.payment("a").case) == ("settled", case)


def test_a_lock_is_of_days_that_have_ended_and_is_never_taken_back(ledger):
    def lock(day):
        reply = ledger.send(c.LockPeriod(day))
        return refusal(reply) or reply.appended

    days = ("2026-03-10", "2026-02-30", "2026-02-28", "2026-02-28", "2026-02-27", "2026-03-09")
    invalid = "invalid_input"
    assert list(map(lock, days)) == [invalid, invalid, True, False, "period_locked", True]


def test_a_short_return_that_is_heard_before_the_payment_gets_a_case(ledger):
    ledger.propose("a")
    job = ledger.work("send", "pending")

    ledger.callback(job, "returned", amount_minor=35_00)
    ledger.callback(job, "succeeded")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", "conflicting_evidence")
