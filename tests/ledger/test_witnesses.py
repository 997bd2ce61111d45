"""How long a ledger that takes a shard waits to hear that its journal is whole."""

from types import SimpleNamespace

import pytest

from paylatch_schemas.commands import AttestJournal
from paylatch_streams.ledger import witnesses
from paylatch_streams.ledger.witnesses import Witnesses
from paylatch_streams.settings import Settings
from tests.core.harness import Ledger

ASKED_AT, FRESH = 7, AttestJournal(8)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(witnesses, "time", clock)
    return clock


@pytest.fixture
def start(tmp_path, clock):
    cluster = SimpleNamespace(
        settings=Settings(data=tmp_path), journal_id="journal", end_offset=lambda *_: ASKED_AT
    )
    return lambda: Witnesses(cluster, 0)


def test_only_an_answer_to_its_own_question_counts(start):
    waiting = start()
    waiting.hear("gateway", FRESH)
    waiting.hear("notary", AttestJournal(ASKED_AT))
    assert waiting.obstacle() == "no notary has confirmed that the journal is whole"

    waiting.hear("notary", FRESH)

    assert waiting.obstacle() is None


def test_a_notary_is_waited_for_while_it_checks_and_not_while_it_is_down(start, clock):
    waiting = start()
    waiting.hear("gateway", FRESH)
    for clock.now in range(0, 300, 10):
        waiting.hear("notary", AttestJournal(None))
        assert waiting.obstacle() is not None

    clock.now += 31

    assert waiting.obstacle() is None


def test_without_a_mark_of_its_own_it_waits_for_a_gateway_for_good(start, clock):
    new = start()
    clock.now += 3600
    assert "gateway" in new.obstacle()

    new.note_whole(Ledger.ready().shard.replica)
    restarted = start()
    clock.now += 31

    assert restarted.obstacle() is None
