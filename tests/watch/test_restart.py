"""The watch alone, in this process, so that a test can slow down or break its steps."""

import asyncio
import os
import socket
import time
from contextlib import closing

import msgspec
import pytest
from confluent_kafka import murmur2

from paylatch_schemas import avro
from paylatch_schemas.commands import AutoPauseAgent, Request
from paylatch_streams.kafka.cluster import Cluster, Unavailable
from paylatch_streams.kafka.topics import WATCH_TOPICS, Topic
from paylatch_streams.settings import Settings
from paylatch_streams.watch import inlet, service
from paylatch_streams.watch.board import Board
from paylatch_streams.watch.outlet import Outlet
from paylatch_streams.watch.rules import DENIALS
from paylatch_streams.watch.service import run_watch
from tests.notary.scene import running
from tests.publisher.consumer import committed, decode
from tests.waiting import eventually

AT_THE_THIRD = {"count": 3, "per_s": 600, "since_seq": 0}


@pytest.fixture
def cluster(new_cluster, redis_url, tmp_path):
    cluster = new_cluster(data=tmp_path, redis=redis_url)
    cluster.create_missing(WATCH_TOPICS)
    return cluster


def now_ms():
    return time.time_ns() // 1_000_000


def write(cluster, topic, records):
    producer = cluster.producer({"partitioner": "murmur2_random", "compression.type": "none"})
    for key, value in records:
        producer.produce(cluster.name(topic), value, key)
    assert producer.flush(30) == 0


def deny(cluster, *seqs, agents=("ops",), auto_pause=None):
    denials = [
        {
            "event_id": f"decision-{seq}",
            "account": "acme",
            "intent_id": f"inv-{seq}",
            "seq": seq,
            "recorded_at": now_ms(),
            "agent": agent,
            "stage": "proposal",
            "status": "denied",
            "amount_minor": 1,
            "currency": "EUR",
            "policy_version": 1,
            "objections": [],
            "auto_pause": auto_pause,
        }
        for seq in seqs
        for agent in agents
    ]
    records = [(f"acme/{each['intent_id']}", avro.encode("decision", each)) for each in denials]
    write(cluster, Topic.DECISIONS, records)


def records_of(cluster, topic):
    return committed(cluster.settings.kafka, cluster.name(topic))


def alerts(cluster):
    return [decode(record.value()) for record in records_of(cluster, Topic.ALERTS)]


def pauses(cluster):
    records = records_of(cluster, Topic.FROM_WATCH)
    return [msgspec.json.decode(record.value(), type=Request).command for record in records]


def reports(cluster):
    async def read():
        async with Board(cluster.settings.redis_url, cluster.ledger_id) as board:
            return (await board.read("acme")).reports

    return asyncio.run(read())


def denials(cluster):
    return {report.subject.name: report.window(now_ms()).denials for report in reports(cluster)}


def test_a_slow_start_loses_nothing_that_came_while_the_watch_was_down(cluster, monkeypatch):
    deny(cluster, 1)
    with running(run_watch, cluster):
        eventually(lambda: denials(cluster) == {"ops": 1})
    deny(cluster, *range(2, DENIALS))
    restore = service.restore

    def slow_restore(*arguments):
        deny(cluster, DENIALS)
        return restore(*arguments)

    monkeypatch.setattr(service, "restore", slow_restore)
    with running(run_watch, cluster):
        [alert] = eventually(lambda: alerts(cluster))

    assert (alert["kind"], alert["observed"]) == ("agent_denials", DENIALS)


def test_an_act_that_fails_is_tried_again_and_nothing_is_counted_twice(cluster, monkeypatch):
    carry_out, failures = Outlet.carry_out, [Unavailable("the broker is away")]

    def fail_once(outlet, act):
        if failures:
            raise failures.pop()
        carry_out(outlet, act)

    monkeypatch.setattr(Outlet, "carry_out", fail_once)
    monkeypatch.setattr(service, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(service, "_RETRY_S", 0)
    monkeypatch.setattr(inlet.Inlet, "commit", lambda *_: None)  # So all is read again.
    deny(cluster, 1, 2, auto_pause=AT_THE_THIRD)
    with running(run_watch, cluster):
        eventually(lambda: records_of(cluster, Topic.WATCH_MINUTES))
        deny(cluster, 3, auto_pause=AT_THE_THIRD)
        eventually(lambda: any(report.alerts for report in reports(cluster)))

    assert not failures
    assert denials(cluster) == {"ops": 3}
    assert pauses(cluster) == [AutoPauseAgent("ops", 3)]  # It waits there, since no ledger runs.
    assert [alert["kind"] for alert in alerts(cluster)] == ["auto_pause"]


def test_a_consumer_that_falls_silent_is_replaced(cluster, monkeypatch):
    poll_batch, consumers = inlet.poll_batch, []

    def the_first_hears_nothing(consumer, limit, _):
        batch = poll_batch(consumer, limit, 0.1)
        consumers.append(consumer)
        return [] if consumer is consumers[0] else batch

    monkeypatch.setattr(inlet, "poll_batch", the_first_hears_nothing)
    monkeypatch.setattr(inlet, "_LOOK_EVERY_S", 2)
    monkeypatch.setattr(service, "_RETRY_S", 0)
    deny(cluster, 1)
    with running(run_watch, cluster):
        eventually(lambda: denials(cluster) == {"ops": 1})


def test_a_redis_that_never_answers_holds_up_no_pause(new_cluster, tmp_path):
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}?socket_timeout=600"
        cluster = new_cluster(data=tmp_path, redis=url)
        with running(run_watch, cluster), closing(silent.accept()[0]):
            deny(cluster, 1, 2, 3, auto_pause=AT_THE_THIRD)
            assert eventually(lambda: pauses(cluster)) == [AutoPauseAgent("ops", 3)]


def test_state_in_the_topics_is_read_and_its_acts_are_not_repeated(cluster):
    """These records are as the first release wrote them."""
    at_ms = now_ms()
    start_s = at_ms // 60_000 * 60
    ops = {"account": "acme", "name": "ops"}
    raised = {"event_id": "auto_pause/acme/ops/0", "kind": "auto_pause", "at": at_ms, "rail": None}
    raised |= {"account": "acme", "agent": "ops", "observed": 3, "threshold": 3, "window_s": 600}
    memory = {"alerts": [raised], "strikes": {"3": at_ms}, "spent_seq": 3}
    minute = {"tally": {"denials": 3}, "counted_seq": {"denial/0/acme": 3}}
    seen = {"kind": "denial", "subject": ops, "source": "denial/0/acme", "at_ms": at_ms}
    sightings = [seen | {"seq": seq, "auto_pause": AT_THE_THIRD} for seq in (1, 2, 3, 4)]
    encode, key = msgspec.json.encode, f'["acme/ops",[{start_s}.0,{start_s + 59}.9]]'
    write(cluster, Topic.WATCH_MEMORIES, [('"acme/ops"', encode(memory)), ("junk", "junk")])
    write(cluster, Topic.WATCH_MINUTES, [(key, encode(minute)), ('["acme/old",[0.0,59.9]]', None)])
    write(cluster, Topic.WATCH_SIGHTINGS, [("acme/ops", encode(each)) for each in sightings])

    with running(run_watch, cluster):
        eventually(lambda: denials(cluster) == {"ops": 4})

    assert [alert.event_id for alert in reports(cluster)[0].alerts] == [raised["event_id"]]
    assert alerts(cluster) == pauses(cluster) == []
    assert records_of(cluster, Topic.WATCH_MINUTES)[-1].key().decode() == key


def test_two_watches_share_the_work_and_hand_over_their_counts(kafka, redis_url, tmp_path):
    where = {"topic_prefix": f"test-{os.urandom(4).hex()}", "data": tmp_path, "redis": redis_url}
    cluster = Cluster(Settings(kafka=kafka, shards=8, **where))
    agents = {murmur2(f"acme/a{n}".encode(), 8): f"a{n}" for n in range(100)}.values()
    group = cluster.name("watch")

    def both_have_work():
        [members] = [
            each.result().members
            for each in cluster.admin.describe_consumer_groups([group]).values()
        ]
        return len(members) == 2 and all(each.assignment.topic_partitions for each in members)

    with running(run_watch, cluster):
        deny(cluster, 1, 2, 3, 4, agents=agents)
        eventually(lambda: denials(cluster) == dict.fromkeys(agents, 4))
        with running(run_watch, cluster):
            eventually(both_have_work)
            deny(cluster, 5, 6, 7, agents=agents)
            eventually(lambda: denials(cluster) == dict.fromkeys(agents, 7))
        deny(cluster, *range(8, DENIALS + 1), agents=agents)
        eventually(lambda: denials(cluster) == dict.fromkeys(agents, DENIALS))

    raised = [(alert["agent"], alert["observed"]) for alert in alerts(cluster)]
    assert sorted(raised) == [(agent, DENIALS) for agent in sorted(agents)]
