"""The publisher as a process on a real broker, over a journal that the test writes."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from functools import partial

import pytest
from aiokafka.partitioner import DefaultPartitioner
from confluent_kafka.admin import AdminClient

from paylatch_schemas import commands as c
from paylatch_schemas.mandates import Schedule
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feeds import FEEDS
from paylatch_streams.publisher.outputs import Outputs, event_id_of
from paylatch_streams.settings import Settings
from tests.core import harness
from tests.publisher.consumer import committed
from tests.publisher.test_feeds import events, set_mandate
from tests.waiting import eventually

SHARDS = 2


class Scene:
    def __init__(self, kafka, data, monkeypatch):
        self.kafka, self.data = kafka, data
        self.prefix = f"test-{os.urandom(4).hex()}"
        self.cluster = Cluster(Settings(kafka=kafka, topic_prefix=self.prefix, shards=SHARDS))
        monkeypatch.setattr(harness, "LEDGER_ID", self.cluster.ledger_id)
        monkeypatch.setattr("tests.publisher.test_feeds.LEDGER_ID", self.cluster.ledger_id)
        self.ledger = harness.Ledger.ready()
        set_mandate(self.ledger, "coffee", Schedule("* * * * *", "UTC"))
        self.journaled = 0
        self.process = None

    def pay(self, count):
        """Also cancels the runs that the last call left open, and opens two more."""
        self.ledger.do(c.SuspendMandate("coffee"))
        self.ledger.do(c.ResumeMandate("coffee"))
        self.ledger.advance(2 * harness.MINUTE)
        for _ in range(count):
            self.ledger.pay(f"inv-{len(self.ledger.lines)}", "1")
        producer = self.cluster.producer()
        for line in self.ledger.lines[self.journaled :]:
            producer.produce(self.cluster.name(Topic.JOURNAL), line, partition=0)
        assert producer.flush(10) == 0
        self.journaled = len(self.ledger.lines)

    def start(self, **more):
        env = {"KAFKA": self.kafka, "TOPIC_PREFIX": self.prefix, "DATA": str(self.data), **more}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "paylatch", "serve", "publisher"],
            env=os.environ | {f"PAYLATCH_{name}": value for name, value in env.items()},
        )

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def assert_each_event_comes_once_and_in_order(self):
        for feed in FEEDS:
            self._assert_topic(feed)

    def _assert_topic(self, feed):
        expected, found = defaultdict(list), defaultdict(list)
        for event in events(self.ledger):
            if event.feed is feed:
                expected[event.key.encode()].append(event.encode())

        def read():
            records = committed(self.kafka, self.cluster.name(feed.topic))
            return len(records) >= sum(map(len, expected.values())) and [records]

        partitions = list(range(SHARDS))
        for record in eventually(read)[0]:
            found[record.key()].append(record.value())
            assert record.partition() == DefaultPartitioner()(record.key(), partitions, partitions)
        assert found == expected


@pytest.fixture
def scene(kafka, tmp_path, monkeypatch):
    made = Scene(kafka, tmp_path / "state", monkeypatch)
    yield made
    made.kill()


def test_a_torn_transaction_a_kill_and_a_lost_store_neither_lose_nor_repeat(scene):
    scene.pay(10)
    history = list(events(scene.ledger))
    with Outputs(scene.cluster, 0, [feed.topic for feed in FEEDS]) as torn:
        torn.publish([each for each in history if each.feed.topic is Topic.ATTEMPTS][:14])
        torn.commit()
        torn.publish(history[:1])
        torn._producer.flush(10)  # In the log, but never committed.
    scene.start()
    scene.assert_each_event_comes_once_and_in_order()

    before = scene.cluster.end_offset(Topic.ATTEMPTS, 0)
    scene.pay(150)
    eventually(lambda: scene.cluster.end_offset(Topic.ATTEMPTS, 0) > before)
    scene.kill()
    scene.start()
    scene.pay(2)
    scene.assert_each_event_comes_once_and_in_order()

    scene.kill()
    shutil.rmtree(scene.data)
    scene.pay(2)
    scene.start()
    scene.assert_each_event_comes_once_and_in_order()


def test_a_deleted_topic_is_rebuilt_and_the_others_are_left_alone(scene):
    scene.pay(10)
    scene.start()
    scene.assert_each_event_comes_once_and_in_order()

    admin = AdminClient({"bootstrap.servers": scene.kafka})
    name = scene.cluster.name(Topic.SETTLEMENTS)
    admin.delete_topics([name])[name].result()
    eventually(lambda: name in admin.list_topics(timeout=10).topics)
    scene.pay(2)
    scene.assert_each_event_comes_once_and_in_order()


def test_a_journal_that_was_rolled_back_has_its_new_events_published_under_old_numbers(scene):
    lost = harness.Ledger.ready()
    set_mandate(lost, "coffee", Schedule("* * * * *", "UTC"))
    for number in range(8):
        lost.pay(f"lost-{number}", "1")
    with Outputs(scene.cluster, 0, [feed.topic for feed in FEEDS]) as earlier:
        earlier.publish(list(events(lost)))
        earlier.commit()
    scene.pay(3)
    assert scene.ledger.seq < lost.seq
    scene.start()

    def settled():
        return sorted(
            r.key() for r in committed(scene.kafka, scene.cluster.name(Topic.SETTLEMENTS))
        )

    told = [each for ledger in (lost, scene.ledger) for each in events(ledger)]
    due = sorted(each.key.encode() for each in told if each.feed.topic is Topic.SETTLEMENTS)
    assert len(due) == 11
    eventually(lambda: settled() == due)


def test_each_partition_is_marked_at_its_last_record(scene):
    scene.pay(10)
    with Outputs(scene.cluster, 0, [feed.topic for feed in FEEDS]) as outputs:
        outputs.publish(list(events(scene.ledger)))
        outputs.commit()
    for topic in (Topic.DECISIONS, Topic.ATTEMPTS, Topic.SETTLEMENTS):
        records = eventually(partial(committed, scene.kafka, scene.cluster.name(topic)))
        last = {each.partition(): (each.offset(), event_id_of(each)) for each in records}
        assert outputs.marks[topic] == last
