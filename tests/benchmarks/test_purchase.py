"""The benchmark of a purchase runs, and accounts for the time. No timing is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.purchase import (
    PAYLATCH,
    STOCK,
    Timed,
    by_sellers_pace,
    steps_ms,
    summary_ms,
)


@pytest.mark.own_servers
@pytest.mark.timeout(300)
def test_both_buy_from_the_official_seller_and_every_step_is_seen():
    command = [sys.executable, "-m", "benchmarks.purchase", "--purchases=4"]
    root = Path(__file__).parents[2]

    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=root)

    assert done.returncode == 0, done.stderr + done.stdout
    found = json.loads(done.stdout.splitlines()[-1])
    assert found["ms"].keys() == {PAYLATCH, STOCK}
    assert (
        found["ratio"]["median"] == found["ms"][PAYLATCH]["median"] / found["ms"][STOCK]["median"]
    )
    assert (len(found["steps"][PAYLATCH]), len(found["steps"][STOCK])) == (8, 5)


def test_a_step_that_a_buyer_lacks_is_counted_in_its_next():
    at_the_seller = {"a": {"asked": 11, "offered": 13, "paid": 20, "served": 30}}
    in_the_journal = {"a": {"payment_proposed": 17, "payment_settled": 99}}
    purchase = [Timed("a", 10, 35)]

    without = steps_ms(purchase, at_the_seller)
    with_a_ledger = steps_ms(purchase, at_the_seller, in_the_journal)

    assert list(without.values()) == [1000, 2000, 7000, 10_000, 5000]
    assert list(with_a_ledger.values()) == [1000, 2000, 4000, 3000, 10_000, 5000]


def test_the_summary_of_a_hundred_and_one_purchases():
    assert summary_ms(range(101)) == {"median": 50_000, "p95": 95_000, "mean": 50_000}


def test_purchases_are_compared_with_those_for_which_the_seller_took_as_long():
    quick, slow = ({"asked": 0, "offered": 0, "paid": 0, "served": s} for s in (0.03, 0.13))
    marks = {"a": quick, "b": slow, "c": quick, "d": quick}
    timed = {
        STOCK: [Timed("a", 0, 1), Timed("b", 0, 9)],
        PAYLATCH: [Timed("c", 0, 2), Timed("d", 0, 4)],
    }

    [row] = by_sellers_pace(timed, marks).values()

    assert row == {STOCK: 1000, PAYLATCH: 3000, "Ratio": 3, "Share": 0.75}
