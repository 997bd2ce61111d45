"""A broker that says less than Apache Kafka does: the shared one, with its answers cut down."""

import os
from concurrent.futures import Future
from functools import partial

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from paylatch_services.commands.roles import Misconfigured, connect
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.exposure import beyond_role
from paylatch_streams.kafka.safety import dangers
from paylatch_streams.kafka.shortfalls import unchecked
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.compaction import CompactionTimer
from paylatch_streams.settings import Settings

NOT_IN_REDPANDA = ("min.insync.replicas", "unclean.leader.election.enable", "flush.messages")


@pytest.fixture(scope="module")
def settings(kafka):
    settings = Settings(kafka=kafka, topic_prefix=f"test-{os.urandom(4).hex()}", shards=1)
    Cluster(settings).create_missing(Topic)
    return settings


@pytest.fixture
def run(paylatch, settings, redis_url):
    where = {"PAYLATCH_KAFKA": settings.kafka, "PAYLATCH_TOPIC_PREFIX": settings.topic_prefix}
    return partial(paylatch, PAYLATCH_REDIS=redis_url, **where)


@pytest.fixture
def change_answers(monkeypatch):
    def change(method, changed):
        real = getattr(AdminClient, method)

        def ask(*args, **options):
            answers = {}
            for key, answer in real(*args, **options).items():
                answers[key] = Future()
                try:
                    answers[key].set_result(changed(answer.result()))
                except KafkaException as error:
                    answers[key].set_exception(error)
            return answers

        monkeypatch.setattr(AdminClient, method, ask)

    return change


def without(*names):
    return lambda entries: {name: each for name, each in entries.items() if name not in names}


def refusing(code):
    def refuse(_):
        raise KafkaException(KafkaError(code))

    return refuse


def test_three_replicas_without_a_minimum_isr_are_unchecked_and_no_danger(settings, change_answers):
    change_answers("describe_configs", without(*NOT_IN_REDPANDA))
    cluster = connect(settings, "ledger")
    cluster.listed_topics[cluster.name(Topic.JOURNAL)].partitions[0].replicas = [1, 2, 3]
    topics = describe(cluster)
    assert dangers(cluster, topics) == []
    elections, in_sync = unchecked(cluster, topics)
    assert "does not show unclean.leader.election.enable" in elections.what
    assert in_sync.what.endswith(f"does not show min.insync.replicas for {cluster.name('journal')}")


@pytest.mark.parametrize("changed", [lambda _: {}, refusing(KafkaError.POLICY_VIOLATION)])
def test_a_broker_that_shows_no_setting_stops_nothing(settings, run, change_answers, changed):
    change_answers("describe_configs", changed)
    assert CompactionTimer(connect(settings, "ledger"), 0).is_write_due() is False
    for command in ("doctor", "init"):
        code, said = run(command)
        assert code == 0, said
        assert "not checked: whether the ledger is kept for ever" in said
        assert "not checked: when erased text leaves Kafka" in said


def test_settings_that_an_acl_hides_stop_a_role_but_not_doctor(settings, run, change_answers):
    change_answers("describe_configs", refusing(KafkaError.TOPIC_AUTHORIZATION_FAILED))
    code, said = run("doctor")
    assert (code, "which this Kafka user may not read" in said) == (0, True), said
    with pytest.raises(Misconfigured, match="may not read the topics' settings"):
        connect(settings, "views")


def test_rights_that_the_broker_does_not_report_are_unchecked(settings, change_answers):
    def unreported(description):
        description.authorized_operations = None
        return description

    cluster = Cluster(settings.model_copy(update={"trusted_network": False}), read_only=True)
    assert beyond_role(cluster, "views").found
    change_answers("describe_topics", unreported)
    found, [unknown] = beyond_role(cluster, "views")
    assert (found, "since Kafka does not say" in unknown.what) == ((), True)
