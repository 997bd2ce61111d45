"""What the tests of mandates share. The harness starts on 10 March 2026, at 09:00 UTC."""

from paylatch_schemas import commands as c
from paylatch_schemas.documents.mandate import MandateTermsDocument
from paylatch_schemas.times import format_time
from tests.core.harness import HOUR, Ledger


def cron(expression, timezone="UTC"):
    return {"schedule": {"cron": expression, "timezone": timezone}}


def monthly(day, time="09:00", timezone="UTC"):
    return {"schedule": {"monthly": day, "time": time, "timezone": timezone}}


def when(op, value, signal="price"):
    return {"when": {"signal": signal, "op": op, "value": value}}


def mandate(name="coffee", **fields) -> c.SetMandate:
    """Takes the API's fields. Unless they say otherwise: up to 6.00 at ten, every day."""
    terms = {"agent": "ops", "payees": ["nord"], "currency": "EUR", "per_run": "6"}
    terms["valid_until"] = "2040-01-01T00:00:00Z"
    if not fields.keys() & {"at", "when"}:
        terms |= cron("0 10 * * *")
    return c.SetMandate(name, MandateTermsDocument(**terms | fields).to_terms())


def with_first_run(ledger=None, **fields) -> Ledger:
    """It is ten o'clock, and run-1 has just opened."""
    ledger = ledger or Ledger.ready()
    ledger.do(mandate(**fields))
    ledger.advance(HOUR)
    return ledger


def coffee(ledger):
    return ledger.account.mandates["coffee"]


def runs(ledger):
    return [ledger.account.runs[f"run-{n + 1}"] for n in range(ledger.account.setup.runs)]


def statuses(ledger):
    return [run.status for run in runs(ledger)]


def due_times(ledger):
    """In UTC, to the minute."""
    return [format_time(run.due_at_ms)[:16] for run in runs(ledger)]
