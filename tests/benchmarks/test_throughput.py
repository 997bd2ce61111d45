"""The benchmark's checks, which must fail a run that was quick because it was wrong."""

import pytest
from msgspec.structs import replace

from benchmarks.throughput.audit import audit, require_each_once, require_paid
from benchmarks.throughput.fleet import Fleet
from benchmarks.throughput.meter import Timing
from benchmarks.throughput.provider import InstantRail
from benchmarks.throughput.report import Pair, Results
from benchmarks.throughput.workload import Wrong, numbered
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


def transfers_of(ledger):
    facts = [event for entry in ledger.entries for event in entry.events]
    settled = [fact for fact in facts if type(fact) is events.PaymentSettled]
    return [(e.key, e.intent_id, max(p.amount_minor for p in e.postings)) for e in settled]


def test_a_right_journal_passes_and_so_does_its_provider(run):
    fleet, ledger = run
    books, transfers = audit(ledger.lines, fleet, settled=True), transfers_of(ledger)
    require_paid(transfers, fleet, books)
    paid = {intent_id: amount for _, intent_id, amount in transfers}
    assert paid == {intent.id: intent.amount_minor for intent in map(numbered, range(3))}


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


@pytest.mark.parametrize(
    ("change", "promise"),
    [
        (lambda first: [first, first], "exactly once"),
        (lambda first: [], "exactly once"),
        (lambda first: [("other", *first[1:])], "as the journal says"),
        (lambda first: [(*first[:2], first[2] + 1)], "as the journal says"),
        (lambda first: [first, (first[0], numbered(3).id, 1)], "only what was"),
        (lambda first: [(first[0], f"z{first[1][1:]}", first[2])], "only what was"),
    ],
)
def test_a_provider_that_paid_otherwise_fails(run, change, promise):
    fleet, ledger = run
    first, *others = transfers_of(ledger)
    with pytest.raises(Wrong, match=promise):
        require_paid([*change(first), *others], fleet, audit(ledger.lines, fleet, settled=True))


def test_each_settlement_must_be_published_once_and_no_denial(run):
    fleet, ledger = run
    published = [intent_id for _, intent_id, _ in transfers_of(ledger)]
    require_each_once("published", published, fleet)
    for wrong in (published[1:], [*published, published[0]], [*published, *fleet.denied]):
        with pytest.raises(Wrong, match="exactly once"):
            require_each_once("published", wrong, fleet)


def test_a_ratio_is_the_median_of_the_pairs_and_none_without_a_peer():
    def pairs(*rates):
        return [Pair(Timing(ours, 1), peer and Timing(peer, 1)) for ours, peer in rates]

    results = Results({"whole": pairs((10, 100), (90, 100), (20, 50)), "hot": pairs((5, None))})
    nothing = dict.fromkeys(("authorize", "hot", "lifecycle", "http"))
    assert results.ratios() == {**nothing, "whole": 0.4}
    tables = "".join(results.markdown())
    assert "| whole | 10; 90; 20 | 100; 100; 50 | 0.10; 0.90; 0.40 |" in tables
    assert "| whole over the PL/pgSQL lifecycle | 0.40 | at least 0.5 | missed |" in tables
