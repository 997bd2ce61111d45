"""The benchmark's checks, which must fail a run that was quick because it was wrong."""

import pytest
from msgspec.structs import replace

from benchmarks.throughput.audit import audit, require_each_once
from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.provider import InstantRail
from benchmarks.throughput.workload import Wrong
from paylatch_schemas import events
from paylatch_schemas.entry import GENESIS, BrokenJournal, seal
from tests.core.harness import Ledger


@pytest.fixture(scope="module")
def run():
    """A fleet under one account, and a ledger that settled its three intents and denied two."""
    fleet, ledger = Fleet(1), Ledger(rail=InstantRail.profile)
    requests = [request for stage in fleet.set_up() for request in stage]
    for request in [*requests, *map(fleet.request, fleet.draw(3) + fleet.draw_forbidden())]:
        ledger.do(request.command, request.caller, account=request.account)
    for job in ledger.ask_for_work():
        ledger.report(job, "succeeded")
    return fleet, ledger


def forged(ledger, kind, change):
    """The journal with each event of a kind replaced, under a chain that is intact."""
    prev = GENESIS
    for entry in ledger.entries:
        facts = [new for e in entry.events for new in (change(e) if type(e) is kind else [e])]
        sealed, line = seal(replace(entry, events=tuple(facts), prev=prev, hash=""))
        prev = sealed.hash
        yield line


def overstated(proposed):
    figures = replace(proposed.decision.figures, monthly_used_minor=1)
    return [replace(proposed, decision=replace(proposed.decision, figures=figures))]


def test_a_right_journal_passes_and_gives_its_transfers(run):
    fleet, ledger = run
    books = audit(ledger.lines, fleet, settled=True)
    paid = {intent_id: amount for _, intent_id, amount in books.transfers}
    assert paid == {intent.id: intent.amount_minor for intent in fleet.allowed.values()}


@pytest.mark.parametrize(
    ("kind", "change", "promise"),
    [
        (events.PaymentAuthorized, lambda e: [e, e], "payment_authorized exactly once"),
        (events.PaymentSettled, lambda e: [e, e], "payment_settled exactly once"),
        (events.PaymentSettled, lambda e: [], "payment_settled exactly once"),
        (events.PaymentSettled, lambda e: [replace(e, postings=e.postings[:1])], "postings"),
        (events.PaymentSettled, lambda e: [replace(e, intent_id="other")], "only what was"),
        (events.PaymentDenied, lambda e: [events.PaymentAuthorized(e.intent_id)], "authorized"),
        (
            events.PaymentProposed,
            lambda e: [replace(e, terms=replace(e.terms, payee="x"))],
            "terms",
        ),
        (events.PaymentProposed, overstated, "reservations"),
    ],
)
def test_wrong_facts_fail_even_under_an_intact_chain(run, kind, change, promise):
    fleet, ledger = run
    with pytest.raises(Wrong, match=promise):
        audit(forged(ledger, kind, change), fleet, settled=True)


def test_a_lost_or_altered_entry_fails(run):
    fleet, ledger = run
    *earlier, before_last, last = ledger.lines
    with pytest.raises(Wrong, match="follows the last"):
        audit([*earlier, last], fleet, settled=True)
    with pytest.raises(Wrong, match="exactly once"):
        audit([*earlier, before_last], fleet, settled=True)
    with pytest.raises(BrokenJournal):
        audit([*earlier, before_last, last.replace(b"2026", b"2027")], fleet, settled=True)


def test_a_provider_that_paid_twice_fails(run):
    fleet, ledger = run
    transfers = audit(ledger.lines, fleet, settled=True).transfers
    with pytest.raises(Wrong, match="exactly once"):
        require_each_once("paid", [*transfers, transfers[0]], transfers)
