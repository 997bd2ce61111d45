"""A reader applies each entry once, in order, and stops loudly at anything else."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_schemas.entry import BrokenJournal, seal
from paylatch_streams.core.payments.reservations import move
from paylatch_streams.core.payments.state import TRANSITIONS, Status
from tests.core.harness import Ledger, replay


@pytest.fixture
def ledger():
    ledger = Ledger.ready()
    ledger.pay("paid")
    return ledger


def resealed(entry, **changes):
    return seal(replace(entry, hash="", **changes))[0]


def next_entry(ledger, *events):
    last = ledger.entries[-1]
    return resealed(last, seq=last.seq + 1, prev=last.hash, events=events)


def test_an_exact_repeat_is_skipped(ledger):
    replica = replay(ledger.lines)

    assert not any(replica.apply(entry) for entry in ledger.entries)
    assert replica.take_changes() == []


def test_a_gap_stops_the_reader(ledger):
    replica = replay(ledger.lines[:2])

    with pytest.raises(BrokenJournal, match="entry 4 of account acme follows entry 2"):
        replica.apply(ledger.entries[3])
    assert replica.take_changes() == []


@pytest.mark.parametrize(
    ("applied", "changes", "problem"),
    [
        (5, {"actor": "operator"}, "differs from the entry that already has this seq"),
        (2, {"prev": "f" * 64}, "does not link"),
        (2, {"ledger_id": "other"}, "belongs to ledger other"),
    ],
)
def test_a_fork_stops_the_reader(ledger, applied, changes, problem):
    replica = replay(ledger.lines[:applied])

    with pytest.raises(BrokenJournal, match=f"entry 3 of account acme {problem}"):
        replica.apply(resealed(ledger.entries[2], **changes))


def test_a_journal_that_cancels_a_settled_payment_stops_the_reader(ledger):
    with pytest.raises(BrokenJournal, match="cannot go from settled to cancelled"):
        replay(ledger.lines).apply(next_entry(ledger, e.PaymentCancelled("paid", "withdrawn")))


def test_a_journal_that_proposes_one_intent_twice_stops_the_reader(ledger):
    proposal = ledger.entries[ledger.payment("paid").seq - 1]

    with pytest.raises(BrokenJournal, match="proposed twice"):
        replay(ledger.lines).apply(next_entry(ledger, *proposal.events))


@pytest.mark.parametrize("event", [e.PaymentAuthorized("nothing"), e.AgentPaused("nobody")])
def test_an_entry_about_something_that_does_not_exist_is_named(ledger, event):
    with pytest.raises(BrokenJournal, match=f"entry {ledger.seq + 1} of account acme"):
        replay(ledger.lines).apply(next_entry(ledger, event))


@pytest.mark.parametrize("before", Status)
def test_an_illegal_move_changes_nothing(ledger, before):
    payment = replace(ledger.payment("paid"), status=before)

    for after in set(Status) - TRANSITIONS[before]:
        with pytest.raises(BrokenJournal):
            move(ledger.account, payment, after)
        assert (payment.status, ledger.used()) == (before, ("40.00", "40.00"))


def test_what_may_have_moved_money_can_never_be_cancelled():
    cancellable = {before for before in Status if Status.CANCELLED in TRANSITIONS[before]}
    assert cancellable == {Status.AWAITING_APPROVAL, Status.AUTHORIZED}
