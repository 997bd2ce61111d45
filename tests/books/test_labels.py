"""Metadata and the delegation reach both formats, so that finance can sum by them."""

import csv
import io
import json
from collections import Counter
from decimal import Decimal

from beancount import loader
from beancount.core.data import Transaction

from paylatch_common.books import exports
from paylatch_schemas.policy import Refunds
from tests.books.test_command import PAYEES, exported, rows_of, saved
from tests.cli.conftest import fresh_shell  # noqa: F401
from tests.core.harness import Ledger


def labelled(*labels):
    ledger = Ledger.ready()
    for number, metadata in enumerate(labels):
        ledger.pay(f"p{number}", "1", metadata=tuple(sorted(metadata.items())))
    return ledger


def transactions(ledger):
    entries, errors, _ = loader.load_string(exported(saved(ledger), "--format", "beancount"))
    assert errors == []
    return [each for each in entries if isinstance(each, Transaction)]


def test_both_formats_sum_by_cost_centre_net_of_what_came_back():
    ledger = Ledger.ready(refunds=Refunds())
    travel, office = (("cost_centre", "travel"),), (("cost_centre", "office"),)
    ledger.delegate("trip", "60")
    ledger.propose("ride", "25", hold=True, delegation="trip", metadata=travel)
    ledger.capture("ride", "18.40")
    ledger.work("send", "succeeded")
    ledger.callback(ledger.pay("back", "7", metadata=travel), "returned")
    ledger.pay("desk", "30", metadata=office)
    ledger.propose("undone", "10", reverses="desk")
    ledger.sign("undone")
    ledger.work("send", "succeeded")
    ledger.pay("plain", "5")

    rows, by_csv, by_beancount = rows_of(exported(saved(ledger))), Counter(), Counter()
    for row in (row for row in rows if row["account"] == "payee:nord"):
        spent = Decimal(row["debit"] or 0) - Decimal(row["credit"] or 0)
        by_csv[row["metadata.cost_centre"], row["delegation"]] += spent
    for each in transactions(ledger):
        labels = each.meta.get("metadata-cost_centre", ""), each.meta.get("delegation", "")
        by_beancount[labels] += each.postings[0].units.number

    assert by_csv == by_beancount
    assert +by_csv == {("travel", "trip"): Decimal("18.40"), ("office", ""): 20, ("", ""): 5}
    assert list(rows[0])[15:] == ["movement", "delegation", "metadata.cost_centre"]


def test_no_key_or_value_starts_a_formula_or_breaks_a_ledger():
    texts = [*PAYEES.values(), "agent", "lineno", "a b", "a\u2028b", "a-20b"]
    ledger = labelled(*({text[:40]: text} for text in texts))

    text = exported(saved(ledger))

    for separator in ",;":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not [cell for cell in row if cell.strip().startswith(tuple("=+-@\uff1d"))]
    header = next(csv.reader(io.StringIO(text)))
    assert len(header) == len(set(header))
    booked = transactions(ledger)
    assert {each.meta["agent"] for each in booked} == {"ops"}
    keys = {key for each in booked for key in each.meta if key.startswith("metadata-")}
    assert len(keys) == len(texts)


def test_the_rarest_keys_share_one_column_if_there_are_too_many(monkeypatch):
    monkeypatch.setattr(exports, "MOST_METADATA_COLUMNS", 1)

    rows = rows_of(exported(saved(labelled({"a": "1", "team": "x"}, {"team": "y"}))))

    assert [row["metadata.team"] for row in rows] == ["x", "x", "y", "y"]
    assert (json.loads(rows[0]["other_metadata"]), rows[2]["other_metadata"]) == ({"a": "1"}, "")
