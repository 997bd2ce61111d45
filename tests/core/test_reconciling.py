"""What a bank's statement proves. The bank's balance is always the sum of its own lines."""

import pytest

from paylatch._audit import verify
from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import provider_key
from paylatch_streams.core.findings import finding_statement
from tests.core.harness import ACCOUNT, BARE, LEDGER_ID, MINUTE, Ledger, refusal

NEVER_GIVEN = provider_key(LEDGER_ID, ACCOUNT, "never-proposed", 0)


def listed(ledger, key, amount_minor=40_00, direction="debit", day="2026-03-10", **more):
    line = StatementLine(direction, amount_minor, "EUR", day, key, **more)
    return ledger.do(c.ReconcileLine(line, "main"))


@pytest.fixture
def ledger():
    return Ledger.ready(rail=BARE)


@pytest.fixture
def key(ledger):
    return ledger.pay("a").order.key


def test_a_match_settles_an_unknown_payment_and_closes_its_case(ledger):
    ledger.propose("a")
    job = ledger.work("send", "no_answer")
    ledger.advance(20 * MINUTE)
    assert ledger.case("a") == "unresolved"

    listed(ledger, job.order.key, bank_ref="bank-1")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", None)
    assert ledger.balances()["funding:main"] == -40_00


def test_the_providers_own_reference_after_a_statement_is_no_second_payment(ledger):
    ledger.propose("a")
    job = ledger.work("send", "no_answer")
    listed(ledger, job.order.key, bank_ref="bank-1")

    ledger.callback(job, "succeeded")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", None)


def test_an_equal_amount_without_our_reference_is_not_ours(ledger):
    ledger.propose("a")
    ledger.work("send", "no_answer")

    assert not listed(ledger, None).appended
    assert not listed(ledger, provider_key(LEDGER_ID, "other", "a", 0)).appended
    assert ledger.status("a") == "unknown"


@pytest.mark.parametrize(
    ("lines", "status", "cause", "left_minor", "suspense_minor"),
    [
        ([{}], "settled", None, 40_00, 0),
        ([{"fee_minor": 35}], "settled", None, 40_35, 0),
        ([{}, {"fee_minor": 35}], "settled", None, 40_35, 0),
        ([{"amount_minor": 41_00}], "settled", "amount_differs", 41_00, 1_00),
        ([{}, {"occurrence": 2}], "settled", "paid_twice", 80_00, 40_00),
        ([{}, {"day": "2026-03-11"}], "settled", "paid_twice", 80_00, 40_00),
        ([{}, {"occurrence": 2}, {"direction": "credit"}], "settled", "paid_twice", 40_00, 0),
        ([{}, {"direction": "credit"}], "returned", "returned", 0, 0),
        ([{"direction": "credit"}, {}], "returned", "returned", 0, 0),
        (
            [{}, {"direction": "credit", "amount_minor": 39_00}],
            "settled",
            "amount_differs",
            1_00,
            -39_00,
        ),
    ],
)
def test_the_books_follow_the_bank_and_a_second_import_changes_nothing(
    ledger, key, lines, status, cause, left_minor, suspense_minor
):
    for line in lines:
        listed(ledger, key, **line)
    ledger.rebuild()

    assert not any(listed(ledger, key, **line).appended for line in lines)
    assert (ledger.payment("a").status, ledger.case("a")) == (status, cause)
    balances = ledger.balances()
    assert (-balances["funding:main"], balances.get("suspense", 0)) == (left_minor, suspense_minor)
    assert sum(balances.values()) == 0


@pytest.mark.parametrize(("answer", "status"), [("no_answer", "unknown"), ("failed", "failed")])
def test_another_amount_settles_nothing_but_stops_a_finding_of_not_paid(ledger, answer, status):
    ledger.propose("a")
    listed(ledger, ledger.work("send", answer).order.key, 41_00)
    ledger.advance(20 * MINUTE)

    assert (ledger.payment("a").status, ledger.case("a")) == (status, "amount_differs")
    with pytest.raises(Exception, match="statement shows that money moved"):
        ledger.finding("a", "not_paid")
    ledger.close_case(ledger.finding("a", "paid", "bank-1"))
    assert ledger.balances()["funding:main"] == -41_00


def test_a_missing_payment_is_flagged_once_and_a_later_statement_closes_the_case(ledger, key):
    assert ledger.do(c.FlagMissing("a")).appended
    assert not ledger.do(c.FlagMissing("a")).appended
    assert ledger.case("a") == "missing_at_bank"

    listed(ledger, key)

    assert ledger.case("a") is None


def test_a_key_that_we_never_gave_is_a_case_that_a_person_signs_off(ledger):
    listed(ledger, NEVER_GIVEN)
    assert not listed(ledger, NEVER_GIVEN).appended
    [case] = ledger.account.open_strays.values()
    assert ledger.balances() == {"suspense": 40_00, "funding:main": -40_00}

    ledger.do(c.AssignCase(case, "Dana", ledger.now_ms + MINUTE))
    assert list(ledger.account.open_strays.values()) == [case]
    statement = finding_statement(ledger.account, case, "paid", "bank-1", ledger.now_ms)
    assert (statement.intent_id, statement.amount) == (NEVER_GIVEN, "40.00")
    assert refusal(ledger.close_case(statement)) is None

    assert list(ledger.account.open_strays.values()) == []
    assert refusal(ledger.close_case(statement)) == "case_closed"
    assert verify(ledger.lines).signatures == 1
