"""Journals that the real ledger wrote, with statements' lines in them."""

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import provider_key
from tests.core.harness import ACCOUNT, LEDGER_ID, Ledger


def listed(ledger, key, minor, day, direction="debit", currency="EUR", **more):
    bank_ref = "bank-ref" if day.endswith("11") else None
    line = StatementLine(direction, minor, currency, day, key, bank_ref=bank_ref, **more)
    ledger.do(c.ReconcileLine(line, "main"))


def eventful_month():
    """By its statement, the bank has paid out 97.85 EUR."""
    ledger = Ledger.ready()
    listed(ledger, ledger.pay("fee", "40").order.key, 40_00, "2026-03-11", fee_minor=35)
    listed(ledger, ledger.pay("more", "10").order.key, 10_50, "2026-03-11")
    twice = ledger.pay("twice", "20").order.key
    listed(ledger, twice, 20_00, "2026-03-11")
    listed(ledger, twice, 20_00, "2026-03-12")
    back = ledger.pay("back", "30").order.key
    listed(ledger, back, 30_00, "2026-03-11")
    listed(ledger, back, 30_00, "2026-03-13", "credit")
    listed(ledger, provider_key(LEDGER_ID, ACCOUNT, "never", 0), 7_00, "2026-03-14")
    ledger.pay("unlisted", "5")
    ledger.propose("in-doubt", "3")
    ledger.work("send", "no_answer")
    return ledger
