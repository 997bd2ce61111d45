"""Only a hold's final price is ever in the books."""

from paylatch_common.books.balance import Outflow
from paylatch_common.books.reading import read_books
from paylatch_schemas import commands as c
from tests.audit.purchasing import with_a_lost_capture
from tests.books.stories import listed
from tests.books.test_fold import balance_of
from tests.core.harness import DAY, Ledger
from tests.core.test_restoring import restore


def held():
    ledger = Ledger.ready()
    ledger.propose("ride", "25", hold=True)
    return ledger


def test_a_hold_moves_nothing_until_its_final_price_is_sent():
    ledger = held()
    ledger.propose("rent", execute_at=ledger.now_ms + DAY)
    ledger.capture("ride", "18.40")
    assert read_books(ledger.lines).trial_balance() == []

    job = ledger.work("send", "pending")
    assert balance_of(ledger).balances == {"in_transit": 18_40, "pending:main": -18_40}

    listed(ledger, job.order.key, 18_40, "2026-03-11")
    assert balance_of(ledger).balances == {"funding:main": -18_40, "payee:nord": 18_40}
    assert balance_of(ledger).outflows == {"main": Outflow(on_statements=18_40)}
    assert (ledger.status("ride"), ledger.case("ride")) == ("settled", None)


def test_a_bank_that_takes_what_was_held_leaves_the_excess_in_suspense():
    ledger = held()
    ledger.capture("ride", "18.40")

    listed(ledger, ledger.work("send", "succeeded").order.key, 25_00, "2026-03-11")

    assert ledger.case("ride") == "amount_differs"
    assert balance_of(ledger).balances == {
        "funding:main": -25_00,
        "payee:nord": 18_40,
        "suspense": 6_60,
    }


def test_a_capture_that_a_restore_lost_is_booked_as_the_rail_tells_it():
    assert balance_of(with_a_lost_capture()).balances["payee:nord"] == 18_40


def test_news_of_a_lost_capture_leaves_a_locked_day_as_it_was():
    ledger = held()
    restore(ledger, ledger.seq)
    job = ledger.work("inquire", "not_found")
    ledger.callback(job, "succeeded", amount_minor=None)  # Its outcome is now unknown.
    ledger.advance(DAY)
    ledger.do(c.LockPeriod("2026-03-10"))

    ledger.callback(job, "pending", amount_minor=18_40, currency="EUR")

    books = read_books(ledger.lines)
    in_transit = [
        books.trial_balance(day)[0].balances["in_transit"] for day in ("2026-03-10", None)
    ]
    assert in_transit == [25_00, 18_40]
