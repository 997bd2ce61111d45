"""An account is passed over until it has someone to tell, and is then caught up beside the rest."""

import threading
from contextlib import contextmanager

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.webhooks import WebhookTerms
from paylatch_services.notify import collector as collecting
from paylatch_services.notify import journal
from paylatch_services.notify.collector import Collector
from paylatch_services.notify.notices import notices_of
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.topics import Topic
from tests.core import harness
from tests.core.harness import ACCOUNT, OPERATOR, Ledger, bearer, digest
from tests.waiting import eventually

HOOK = c.SetWebhook("hook", WebhookTerms(("outcomes", "pauses"), "nonce"))


class Scene:
    """Account acme pays, and has no webhook yet. Account bolt has one."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.ledger, self.written, self.position = Ledger.ready(), 0, 0
        self.ledger.do(c.OpenAccount("UTC", (), digest("bolt")), OPERATOR, account="bolt")
        self.as_bolt(HOOK)
        for number in range(10):
            self.ledger.pay(f"early-{number}", "1")
        self.owed = []
        self.write()

    def as_bolt(self, command):
        self.ledger.do(command, bearer("bolt"), account="bolt")

    def write(self):
        producer = self.cluster.producer()
        for line in self.ledger.lines[self.written :]:
            producer.produce(self.cluster.name(Topic.JOURNAL), line, partition=0)
        assert producer.flush(20) == 0
        self.written = len(self.ledger.lines)

    @contextmanager
    def collector(self):
        with (
            Store(self.folder) as store,
            Collector(self.cluster, 0, store, self.position) as collector,
        ):
            yield collector

    def read_until(self, collector, condition):
        def step():
            self.owed += collector.read(threading.Event())[0]
            self.position = collector.unsaved_position or self.position
            collector.save()
            return condition()

        eventually(step)

    def catch_up(self, collector):
        self.read_until(collector, lambda: self.position == self.written)

    def due(self):
        """What a reader of every entry would tell."""
        replica, due = Replica(self.cluster.ledger_id, MemoryRows(), decides=False), set()
        for entry in self.ledger.entries:
            replica.apply(entry)
            due.update(notices_of(entry, replica.account(entry.account)))
        return due


@pytest.fixture
def scene(new_cluster, tmp_path, monkeypatch):
    cluster = new_cluster()
    monkeypatch.setattr(harness, "LEDGER_ID", cluster.ledger_id)
    monkeypatch.setattr(journal, "_PAST_BATCH", 4)
    made = Scene(cluster, tmp_path / "store")
    with made.collector() as collector:
        made.catch_up(collector)
        assert not collector.look(ACCOUNT, lambda account: account.is_open)
        assert collector.look("bolt", lambda account: account.is_open)

    made.ledger.propose("open", "1")
    made.ledger.do(HOOK)
    made.ledger.work("send", "succeeded")
    made.as_bolt(c.PauseAccount())
    made.write()
    return made


def accounts_in(owed):
    return [address.account for address, _ in owed]


def test_a_first_webhook_is_told_of_a_payment_that_began_before_it_and_delays_nobody(scene):
    with scene.collector() as collector:
        scene.read_until(collector, lambda: scene.owed)
        assert (accounts_in(scene.owed), collector.waking) == (["bolt"], {ACCOUNT})
        scene.ledger.pay("meanwhile", "1")
        scene.write()
        scene.catch_up(collector)
        scene.ledger.pay("later", "1")
        scene.write()
        scene.catch_up(collector)

    assert accounts_in(scene.owed) == ["bolt", ACCOUNT, ACCOUNT, ACCOUNT]
    assert set(scene.owed) == scene.due()


@pytest.mark.parametrize("most_unsaved", [0, 1000], ids=["saved in part", "not saved"])
def test_a_restart_half_way_loses_no_notice(scene, monkeypatch, most_unsaved):
    monkeypatch.setattr(collecting, "_MOST_UNSAVED", most_unsaved)
    with scene.collector() as collector:
        scene.read_until(collector, lambda: collector.look(ACCOUNT, lambda it: it.head.seq > 8))
        assert collector.waking == {ACCOUNT}
    with scene.collector() as collector:
        scene.catch_up(collector)

    assert ACCOUNT in accounts_in(scene.owed)
    assert set(scene.owed) == scene.due()
