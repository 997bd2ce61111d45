"""After a broker's restart, a consumer can go on polling and never be given a record again."""

import asyncio
from contextlib import suppress

import pytest

from paylatch_schemas.commands import Ping
from paylatch_streams import stalls
from paylatch_streams.kafka import client, reader
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.kafka.topics import LANES, Topic
from paylatch_streams.ledger import lanes
from paylatch_streams.ledger.service import run_ledger
from tests.core.harness import OPERATOR
from tests.notary.scene import running
from tests.waiting import eventually

JOURNAL = (Topic.JOURNAL, 0)


@pytest.fixture
def cluster(new_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(stalls, "_waits", {})
    return new_cluster(data=tmp_path)


@pytest.mark.parametrize("was_idle", [False, True])
def test_a_reader_replaces_it_and_neither_skips_nor_duplicates(cluster, monkeypatch, was_idle):
    """One that was idle at the journal's end looks just like one behind an open transaction."""
    monkeypatch.setattr(reader, "_LOOK_EVERY_S", 0.2)
    monkeypatch.setattr(reader, "_SHORTEST_LIFE_S", 2)
    producer, read = cluster.producer(), []

    def write_and_read(value):
        producer.produce(cluster.name(Topic.JOURNAL), value, partition=0)
        assert producer.flush(60) == 0

        def has_come():
            read.extend(record.value() for record in journal.read().get(JOURNAL, []))
            return value in read

        eventually(has_come, 30)

    with reader.Reader(cluster, {JOURNAL: 0}) as journal:
        write_and_read(b"before")
        if was_idle:
            eventually(lambda: not journal.read() and journal._readable_to.get(JOURNAL) == 1)
        journal._consumer.unassign()
        write_and_read(b"after")

    assert read == [b"before", b"after"]


def deafen_the_first_consumer(monkeypatch):
    """Gives a list of the consumer that each poll of a client used."""
    poll_batch, polled = client.poll_batch, []

    def the_first_hears_nothing(consumer, *limits):
        polled.append(consumer)
        batch = poll_batch(consumer, *limits)
        return [] if consumer is polled[0] else batch

    monkeypatch.setattr(client, "poll_batch", the_first_hears_nothing)
    return polled


def test_a_client_replaces_it_once_a_request_has_timed_out(cluster, monkeypatch):
    monkeypatch.setattr(client, "_LONGEST_SILENCE_S", 1.0)
    deafen_the_first_consumer(monkeypatch)

    async def ping_until_answered():
        async with client.LedgerClient(cluster) as ledger, asyncio.timeout(30):
            while True:
                with suppress(Unavailable):
                    return await ledger.ask(0, OPERATOR, Ping(), timeout_s=1)

    with running(run_ledger, cluster):
        assert asyncio.run(ping_until_answered()).refused is None


def test_a_sleeping_settler_replaces_it_and_hears_the_next_call(cluster, monkeypatch):
    monkeypatch.setattr(client, "_LOOK_EVERY_S", 0.2)
    polled = deafen_the_first_consumer(monkeypatch)

    async def sleep_until_called():
        async with client.LedgerClient(cluster, Topic.FROM_SETTLER) as ledger, asyncio.timeout(30):
            with running(run_ledger, cluster):  # It calls as it starts.
                return await ledger.calls[0].wait()

    assert asyncio.run(sleep_until_called())
    assert polled[-1] is not polled[0]


def test_a_ledger_replaces_it_so_that_a_stop_still_arrives(cluster, monkeypatch):
    monkeypatch.setattr(lanes, "_LOOK_EVERY_S", 0.5)
    poll_batch, silenced, read = lanes.poll_batch, [], []

    def silent_after_its_first_record(consumer, *limits):
        batch = poll_batch(consumer, *limits)
        if consumer in silenced:
            return []
        if not silenced and any(record.value() == b"before" for record in batch):
            silenced.append(consumer)
        return batch

    def write_and_read(value):
        producer.produce(cluster.name(Topic.CONTROLS), value, partition=0)
        assert producer.flush(60) == 0

        def has_come():
            inputs.wait(0.1)
            read.extend(record.value() for _, record in inputs.batch())
            return value in read

        eventually(has_come, 30)

    monkeypatch.setattr(lanes, "poll_batch", silent_after_its_first_record)
    producer = cluster.producer()
    for lane in LANES:
        cluster.end_offset(lane, 0)  # Waits for its leader.
    with lanes.Lanes(cluster, 0, dict.fromkeys(LANES, 0)) as inputs:
        write_and_read(b"before")
        write_and_read(b"after")

    assert read == [b"before", b"after"]
