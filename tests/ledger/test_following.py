"""A cache is followed on from only if Kafka still holds the last record that it took in."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition

from paylatch_schemas.entry import unseal
from paylatch_streams import stalls
from paylatch_streams.following import store as store_module
from paylatch_streams.following.folders import store_path
from paylatch_streams.following.follower import Follower, Outdated, RecordMark
from paylatch_streams.following.shards import follow_shards, restore
from paylatch_streams.following.store import Bookmark, Store
from paylatch_streams.following.tail import records_of
from paylatch_streams.kafka import reader
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.positions import Positions
from tests.core import harness
from tests.notary.scene import running
from tests.waiting import eventually

JOURNAL = (Topic.JOURNAL, 0)
NEVER = threading.Event()


@pytest.fixture
def cluster(new_cluster):
    made = new_cluster()
    made.end_offset(*JOURNAL)  # Waits for its leader.
    return made


@pytest.fixture
def lines(cluster, monkeypatch):
    monkeypatch.setattr(harness, "LEDGER_ID", cluster.ledger_id)
    return harness.Ledger.ready().lines


def write(cluster, values, topic=Topic.JOURNAL):
    """In one transaction, so its commit marker takes up the offset after them."""
    producer = cluster.producer({"transactional.id": cluster.name("writer")})
    producer.init_transactions(60)
    producer.begin_transaction()
    for value in values:
        producer.produce(cluster.name(topic), value, partition=0)
    producer.commit_transaction(60)


def read_from(cluster, last):
    with Follower(cluster, {JOURNAL: last}) as journal:
        assert not journal.is_current
        values = [record.value() for batch in journal.catch_up(NEVER) for record in batch]
        assert journal.is_current
    return values


def test_a_follower_starts_at_the_remembered_record(cluster):
    write(cluster, [b"a", b"b", b"c"])
    _, second, _ = records_of(cluster, *JOURNAL)

    assert read_from(cluster, None) == [b"a", b"b", b"c"]
    assert read_from(cluster, RecordMark.at(second)) == [b"b", b"c"]


@pytest.mark.parametrize("offset", [0, 2, 9], ids=["another record", "no record", "past the end"])
def test_a_cache_of_another_history_is_outdated(cluster, offset):
    write(cluster, [b"a", b"b"])
    _, last = records_of(cluster, *JOURNAL)
    eventually(lambda: cluster.end_offset(*JOURNAL) == 3)

    with pytest.raises(Outdated, match=f"journal/0 lacks what was read at offset {offset}"):
        read_from(cluster, RecordMark.at(last)._replace(offset=offset))


def test_an_entry_that_only_links_to_the_bookmarked_one_is_not_taken_for_it(cluster, lines):
    write(cluster, lines)

    with pytest.raises(Outdated):
        read_from(cluster, Bookmark(1, unseal(lines[0]).hash, {}))


def test_an_outdated_store_is_emptied_and_filled_from_the_journal(cluster, lines, tmp_path):
    write(cluster, lines)
    with Store(store_path(tmp_path, 0)) as store:
        store.save([("keys", "acme", "lost", "inv-087")], Bookmark(1, "0" * 64, {}))
    served = []

    def serve(shard, store, revoked):
        account = restore(cluster, shard, store, revoked).account(harness.ACCOUNT)
        served.append((account.head.seq, store.keys("keys", "acme")))
        revoked.wait()

    with running(follow_shards, cluster, "role", tmp_path, serve):
        assert eventually(lambda: served) == [(len(lines), [])]


def test_a_store_of_another_version_opens_empty(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        store.save([("keys", "acme", "key-1", "inv-087")], Bookmark(7, "hash", {}))
    monkeypatch.setattr(store_module, "STATE_VERSION", store_module.STATE_VERSION + 1)

    with Store(tmp_path) as store:
        assert (store.bookmark, store.keys("keys", "acme")) == (None, [])


def test_nobody_waits_for_an_end_that_the_journal_no_longer_has(cluster, monkeypatch):
    monkeypatch.setattr(reader, "_LOOK_EVERY_S", 0.1)
    write(cluster, [b"a"])

    with reader.Reader(cluster, {JOURNAL: 0}) as journal, pytest.raises(reader.WentBack):
        list(journal.read_to({JOURNAL: 100}))


def test_an_end_that_was_asked_for_earlier_does_not_make_the_journal_shorter(cluster, monkeypatch):
    monkeypatch.setattr(reader, "_LOOK_EVERY_S", 0)
    monkeypatch.setattr(stalls, "_waits", {})
    producer = cluster.producer({"transactional.id": cluster.name("ledger-0")})
    producer.init_transactions(60)

    with reader.Reader(cluster, {JOURNAL: 0}) as journal:
        journal.read()
        assert journal._ends[JOURNAL].result() == 0
        producer.begin_transaction()
        producer.produce(cluster.name(Topic.JOURNAL), b"a", partition=0)
        assert producer.flush(60) == 0
        batches = journal.read_to({JOURNAL: 1})
        assert not next(batches)
        producer.commit_transaction(60)

        assert [record.value() for batch in batches for record in batch.get(JOURNAL, [])] == [b"a"]


def write_and_delete(cluster, topic):
    write(cluster, [b""], topic)
    eventually(lambda: cluster.end_offset(topic, 0) == 2)
    admin = cluster.admin
    [deletion] = admin.delete_records([TopicPartition(cluster.name(topic), 0, 2)]).values()
    deletion.result()


def test_a_journal_whose_records_were_deleted_does_not_pass_for_empty(cluster, monkeypatch):
    monkeypatch.setattr(reader, "_LOOK_EVERY_S", 0.1)
    monkeypatch.setattr(stalls, "_waits", {})
    write_and_delete(cluster, Topic.JOURNAL)

    with Follower(cluster, {JOURNAL: None}) as journal:
        eventually(lambda: not journal.read() and journal._reader._readable_to and stalls.current())
        assert not journal.is_current


def test_a_ledger_starts_after_all_its_markers_have_expired(cluster):
    """As when it has been down for longer than the topic keeps them."""
    write_and_delete(cluster, Topic.POSITIONS)
    stop = threading.Event()

    with ThreadPoolExecutor() as pool:
        try:
            positions = pool.submit(Positions.restored, cluster, 0, None, stop).result(30)
        finally:
            stop.set()

    assert set(positions.offsets.values()) == {0}
