"""What an export counts, and in which period."""

from collections import Counter
from decimal import Decimal

import pytest

from paylatch_common.books.reading import read_books
from paylatch_schemas import commands as c
from paylatch_schemas.money import decimals
from paylatch_schemas.policy import Refunds
from paylatch_services.operations.exports import writer
from paylatch_services.operations.exports.rows import FIGURES
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.payments.state import Status
from tests.books.stories import eventful_month, listed
from tests.core.harness import Ledger
from tests.exports.exporting import APRIL, MARCH, archived, by_payment, figures, rows

TRAVEL = (("team", "Travel"),)


def purchases():
    ledger = Ledger.ready(refunds=Refunds())
    ledger.propose("ride", "25", hold=True, metadata=TRAVEL)
    ledger.capture("ride", "18.40")
    ledger.work("send", "succeeded")
    ledger.pay("desk", "30", metadata=TRAVEL)
    ledger.propose("undone", "10", reverses="desk")
    ledger.sign("undone")
    ledger.work("send", "succeeded")
    ledger.do(c.RegisterCharge("order-1", "bank", "ch_1", 50_00, "EUR"))
    ledger.pay("refund", "12", refund_of="order-1")
    ledger.add_agent("tokyo", currency="JPY")
    ledger.pay("tea", "80", agent="tokyo", currency="JPY", metadata=TRAVEL)
    ledger.propose("held", "9", hold=True, metadata=TRAVEL)
    ledger.propose("too-much", "999")
    return ledger


def late_news():
    """March is locked, and then a statement of March and one of April arrive."""
    ledger = Ledger.ready(at="2026-03-30T09:00:00Z")
    keys = {name: ledger.pay(name, amount).order.key for name, amount in AMOUNTS.items()}
    listed(ledger, keys["back"], 30_00, "2026-03-30")
    listed(ledger, keys["slow"], 20_00, "2026-04-01")
    ledger.advance_to("2026-04-03T09:00:00Z")
    ledger.do(c.LockPeriod("2026-03-31"))
    listed(ledger, keys["fee"], 10_00, "2026-03-30", fee_minor=35)
    listed(ledger, keys["back"], 30_00, "2026-04-02", "credit")
    ledger.pay("new", "5")
    return ledger


AMOUNTS = {"back": "30", "slow": "20", "fee": "10"}


def findings():
    ledger = Ledger.ready()
    listed(ledger, ledger.pay("express", "40").order.key, 42_50, "2026-03-11")
    ledger.close_case(ledger.finding("express", "paid", "ref", "fees"))
    ledger.pay("never", "15")
    ledger.do(c.FlagMissing("never"))
    ledger.advance_to("2026-03-20T09:00:00Z")
    ledger.do(c.NotePeriod("main", "2026-03-01", "2026-03-19"))
    ledger.close_case(ledger.finding("never", "not_paid"))
    listed(ledger, ledger.pay("abroad", "8").order.key, 9_00, "2026-03-21", currency="USD")
    return ledger


def test_what_was_paid_stands_apart_from_fees_differences_returns_and_doubt(tmp_path):
    assert by_payment(eventful_month(), tmp_path, **MARCH) == {
        "fee": {"paid": "40.00", "fees": "0.35", "net": "40.35"},
        "more": {"paid": "10.00", "differences": "0.50", "net": "10.50"},
        "twice": {"paid": "20.00", "differences": "20.00", "net": "40.00"},
        "back": {"paid": "30.00", "returned": "-30.00"},
        "unlisted": {"paid": "5.00", "net": "5.00"},
        "in-doubt": {"in_doubt": "3.00"},
    }


def test_a_hold_counts_at_its_final_price_and_a_denial_for_nothing(tmp_path):
    assert by_payment(purchases(), tmp_path, **MARCH) == {
        "ride": {"paid": "18.40", "net": "18.40"},
        "desk": {"paid": "30.00", "net": "30.00"},
        "undone": {"reversed": "-10.00", "net": "-10.00"},
        "refund": {"refunded": "12.00", "net": "12.00"},
        "tea": {"paid": "80", "net": "80"},
        "held": {"open": "9.00"},
        "too-much": {},
    }


def test_findings_count_and_another_currency_gets_its_own_row(tmp_path):
    found = rows(findings(), tmp_path, **MARCH)

    assert {(row["intent_id"], row["currency"]): figures(row) for row in found} == {
        ("express", "EUR"): {"paid": "40.00", "fees": "2.50", "net": "42.50"},
        ("never", "EUR"): {},
        ("abroad", "EUR"): {"paid": "8.00", "net": "8.00"},
        ("abroad", "USD"): {"differences": "9.00", "net": "9.00"},
    }


def test_a_failed_payment_that_the_rail_then_claims_to_have_paid_is_in_doubt(tmp_path):
    ledger = Ledger.ready()
    ledger.propose("declined", "7")
    job = ledger.work("send", "failed")
    assert by_payment(ledger, tmp_path) == {"declined": {}}

    ledger.callback(job, "succeeded", amount_minor=1)

    assert by_payment(ledger, tmp_path) == {"declined": {"in_doubt": "7.00"}}


def test_totals_keep_currencies_apart_and_a_reversal_with_its_original(tmp_path):
    found = rows(purchases(), tmp_path, totals_by="metadata.team")

    assert [(*list(row.values())[:3], figures(row)) for row in found] == [
        ("", "EUR", "2", {"refunded": "12.00", "net": "12.00"}),
        (
            "Travel",
            "EUR",
            "4",
            {"paid": "48.40", "reversed": "-10.00", "net": "38.40", "open": "9.00"},
        ),
        ("Travel", "JPY", "1", {"paid": "80", "net": "80"}),
    ]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({"metadata": (("team", "travel"),), "agent": "ops"}, "ride desk undone held"),
        ({"payee": "nord", "status": Status.SETTLED}, "ride desk undone tea"),
        ({"reference": "DESK"}, "desk"),
        ({"until_ms": 0}, ""),
    ],
)
def test_filters_combine_and_keep_a_reversal_with_its_original(tmp_path, wanted, expected):
    assert (
        list(by_payment(purchases(), tmp_path, wanted=PaymentFilter(**wanted))) == expected.split()
    )


def test_a_period_goes_by_the_books_dates_unless_it_is_asked_to_go_by_proposal(tmp_path):
    ledger = late_news()

    assert by_payment(ledger, tmp_path, **MARCH) == {
        "back": {"paid": "30.00", "net": "30.00"},
        "fee": {"paid": "10.00", "net": "10.00"},
    }
    assert by_payment(ledger, tmp_path, **APRIL) == {
        "slow": {"paid": "20.00", "net": "20.00"},
        "fee": {"fees": "0.35", "net": "0.35"},
        "back": {"returned": "-30.00", "net": "-30.00"},
        "new": {"paid": "5.00", "net": "5.00"},
    }
    assert by_payment(ledger, tmp_path, **MARCH, dated_by="proposal") == {
        "back": {"paid": "30.00", "returned": "-30.00"},
        "slow": {"paid": "20.00", "net": "20.00"},
        "fee": {"paid": "10.00", "fees": "0.35", "net": "10.35"},
    }


def test_a_payment_that_the_bank_dated_far_ahead_is_in_that_month(tmp_path):
    ledger = Ledger.ready()
    listed(ledger, ledger.pay("early", "20").order.key, 20_00, "2026-04-20")
    ledger.pay("other", "5")

    assert list(by_payment(ledger, tmp_path, **APRIL)) == ["early"]


@pytest.mark.parametrize("dated_by", ["settlement", "proposal"])
def test_a_month_begins_at_the_accounts_midnight(tmp_path, dated_by):
    ledger = Ledger.ready(at="2026-03-31T14:59:00Z", timezone="Asia/Tokyo")
    ledger.pay("before", "1")
    ledger.advance_to("2026-03-31T15:00:00Z")
    ledger.pay("after", "2")

    [march], [april] = (rows(ledger, tmp_path, dated_by=dated_by, **m) for m in (MARCH, APRIL))

    assert (march["intent_id"], march["proposed_at"]) == ("before", "2026-03-31 23:59:00")
    assert (april["intent_id"], april["date"]) == ("after", "2026-04-01")


@pytest.mark.parametrize("story", [eventful_month, purchases, late_news, findings])
@pytest.mark.parametrize("period", [MARCH, APRIL])
def test_totals_agree_with_the_books(tmp_path, story, period):
    ledger, booked, summed = story(), Counter(), Counter()
    for booking in read_books(ledger.lines).period(**period):
        for posting in booking.movement.postings if booking.movement.intent_id else ():
            booked[posting.account.partition(":")[0], booking.movement.currency] += (
                posting.amount_minor
            )

    for row in rows(ledger, tmp_path, totals_by="agent", **period):
        currency = row["currency"]
        of = {name: Decimal(row[name]).scaleb(decimals(currency)) for name in FIGURES}
        summed["payee", currency] += of["paid"] + of["reversed"] + of["returned"]
        summed["charge", currency] += of["refunded"]
        summed["fees", currency] += of["fees"]
        summed["suspense", currency] += of["differences"]
        summed["funding", currency] -= of["net"]

    assert summed == booked


def test_what_happens_while_it_is_written_is_not_in_it(tmp_path, monkeypatch):
    ledger = Ledger.ready()
    ledger.propose("waiting", "7")
    reader = writer.RowReader

    def after_more_news(*arguments):
        ledger.work("send", "succeeded")
        ledger.pay("later", "8")
        archived(ledger, tmp_path)
        return reader(*arguments)

    monkeypatch.setattr(writer, "RowReader", after_more_news)
    [row] = rows(ledger, tmp_path)

    assert (row["status"], figures(row)) == ("authorized", {"open": "7.00"})
    assert ledger.status("waiting") == "settled"
