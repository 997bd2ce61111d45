"""`init`, `doctor` and a role's own check, on the shared broker."""

import os
from functools import partial
from types import SimpleNamespace

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from confluent_kafka.cimpl import NewPartitions

from paylatch_infra.ports import free_port
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.safety import dangers
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.waiting import eventually


@pytest.fixture(scope="module")
def shared_prefix():
    return f"test-{os.urandom(4).hex()}"


def initialised(paylatch, kafka, redis_url, prefix):
    env = {"PAYLATCH_KAFKA": kafka, "PAYLATCH_REDIS": redis_url, "PAYLATCH_TOPIC_PREFIX": prefix}
    run = partial(paylatch, **env)
    code, said = run("init", "--shards", "1")
    assert code == 0, said
    cluster = Cluster(Settings(kafka=kafka, topic_prefix=prefix), read_only=True)
    return SimpleNamespace(run=run, cluster=cluster, said=said)


@pytest.fixture
def ledger(paylatch, kafka, redis_url, shared_prefix):
    """Mend what you break in it."""
    return initialised(paylatch, kafka, redis_url, shared_prefix)


@pytest.fixture
def doomed(paylatch, kafka, redis_url):
    return initialised(paylatch, kafka, redis_url, f"test-{os.urandom(4).hex()}")


def configure(ledger, topic, setting):
    name, value = setting.split("=")
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    admin = ledger.cluster.admin
    admin.incremental_alter_configs([resource])[resource].result()
    eventually(lambda: admin.describe_configs([resource])[resource].result()[name].value == value)


def follow_the_fixes(ledger, said):
    for words in (line.split() for line in said.splitlines() if "kafka-configs.sh" in line):
        configure(ledger, words[words.index("--topic") + 1], words[-1])


def assert_refused(ledger, *causes):
    for command, exit_code in ((["doctor"], 1), (["serve", "ledger"], 2)):
        code, said = ledger.run(*command)
        assert code == exit_code, said
        assert all(cause in said for cause in causes), said


def test_init_makes_every_topic_and_can_be_repeated(ledger):
    assert all(map(ledger.cluster.exists, Topic))
    assert ledger.run("init") == (0, ledger.said)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--shards 2", "This ledger exists, with --shards 1"),
        ("--replication 3", "needs as many brokers"),
        ("--replication 3 --min-isr 1", "only one replica"),
        ("--min-isr 2", "more than the replication"),
        ("--acls", "authorizer.class.name"),
    ],
)
def test_init_says_what_it_cannot_do(ledger, options, cause):
    code, said = ledger.run("init", *options.split())
    assert (code, cause in said) == (1, True), said


@pytest.mark.parametrize(
    ("topic", "setting", "cause"),
    [
        ("journal", "retention.ms=604800000", "journal expires by time"),
        ("journal", "retention.bytes=1000000000", "journal expires by size"),
        ("journal", "cleanup.policy=compact", "journal is compacted"),
        ("identity", "retention.ms=604800000", "identity expires by time"),
        ("journal", "unclean.leader.election.enable=true", "journal allows unclean"),
        ("controls", "unclean.leader.election.enable=true", "controls allows unclean"),
    ],
)
def test_a_dangerous_setting_is_refused_until_its_fix_is_applied(ledger, topic, setting, cause):
    configure(ledger, ledger.cluster.name(topic), setting)
    assert_refused(ledger, cause)
    follow_the_fixes(ledger, ledger.run("doctor")[1])
    assert ledger.run("doctor")[0] == 0


def test_added_partitions_and_a_deleted_start_are_refused(doomed, tmp_path):
    cluster, topics = doomed.cluster, (Topic.JOURNAL, Topic.CONTROLS, Topic.PROPOSALS)
    more = [NewPartitions(cluster.name(topic), 2) for topic in topics]
    for added in cluster.admin.create_partitions(more).values():
        added.result()
    eventually(lambda: all(cluster.partition_count(topic) == 2 for topic in topics))
    causes = [f"{topic} has 2 partitions" for topic in topics]
    assert_refused(doomed, *causes)

    assert doomed.run("backup", str(tmp_path / "backup"))[0] == 0

    producer = cluster.producer()
    producer.produce(cluster.name(Topic.JOURNAL), b"an entry", partition=0)
    assert producer.flush(60) == 0
    cut(cluster, Topic.JOURNAL)
    assert_refused(doomed, "journal has lost the first 1 offsets")

    cut(cluster, Topic.IDENTITY)
    assert_refused(doomed, "identity has been deleted")


def cut(cluster, topic):
    for deleted in cluster.admin.delete_records(
        [TopicPartition(cluster.name(topic), 0, 1)]
    ).values():
        deleted.result()


def test_three_replicas_need_two_in_sync(ledger):
    cluster = ledger.cluster
    # One broker cannot hold three replicas, so only their number is pretended.
    cluster.listed_topics[cluster.name(Topic.JOURNAL)].partitions[0].replicas = [1, 2, 3]
    [problem] = dangers(cluster, describe(cluster))
    assert "only one of its 3 replicas" in problem.what
    assert problem.fix.endswith("min.insync.replicas=2")


def test_doctor_warns_of_weaknesses_without_refusing(ledger, tmp_path):
    configure(ledger, ledger.cluster.name("journal"), "flush.messages=1000")
    configure(ledger, ledger.cluster.name("settlements"), "retention.ms=604800000")
    (rails := tmp_path / "rails.toml").write_text('[rails.bank]\nkind = "htp"\n')
    env = {"PAYLATCH_RAILS": str(rails), "PAYLATCH_REDIS": f"redis://127.0.0.1:{free_port()}"}
    code, said = ledger.run("doctor", **env)
    causes = ("no fsync", "settlements expires", "without TLS", "Redis does not answer", rails.name)
    assert (code, [cause for cause in causes if cause not in said]) == (0, []), said
    follow_the_fixes(ledger, said)
    assert "kafka-configs.sh" not in ledger.run("doctor")[1]


def test_doctor_makes_nothing_where_there_is_no_ledger(paylatch, kafka):
    code, said = paylatch("doctor", PAYLATCH_KAFKA=kafka, PAYLATCH_TOPIC_PREFIX="test-no-ledger")
    assert (code, "fix: paylatch init" in said) == (1, True), said
