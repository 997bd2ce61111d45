"""Finds the ways in which topics are set up that could lose money, and how to mend each."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from confluent_kafka import TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    ConfigResource,
    OffsetSpec,
    ResourceType,
)

from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.topics import CONFIGS, LANES, PUBLISHED, Topic

_KEPT_WHOLE: Final = (Topic.JOURNAL, Topic.IDENTITY)
_VITAL: Final = (*_KEPT_WHOLE, *LANES)
_MOVE: Final = (
    "paylatch backup FILE, then paylatch restore FILE under another PAYLATCH_TOPIC_PREFIX"
)
_FORGETTING: Final = {
    "retention.ms": "expires by time",
    "retention.bytes": "expires by size",
    "cleanup.policy": "is compacted",
}


class Problem(NamedTuple):
    what: str
    fix: str


class _Found(NamedTuple):
    topic: Topic
    name: str
    partitions: int
    replicas: int
    config: Mapping[str, str]
    bootstrap: str

    def set_to(self, setting: str, value: str) -> str:
        words = ["kafka-configs.sh", "--bootstrap-server", self.bootstrap, "--alter"]
        return shlex.join([*words, "--topic", self.name, "--add-config", f"{setting}={value}"])


def dangers(cluster: Cluster) -> list[Problem]:
    """What no role starts with. It takes two requests, which run side by side."""
    journal = cluster.name(Topic.JOURNAL)
    first = OffsetSpec.earliest()  # type: ignore[no-untyped-call]
    earliest = {TopicPartition(journal, n): first for n in range(cluster.shards)}
    starts = cluster.admin.list_offsets(earliest, request_timeout=TIMEOUT_S)
    problems = [each for found in _look_at(cluster, _VITAL) for each in _dangers(found, cluster)]
    for partition, start in starts.items():
        if (offset := start.result().offset) > 0:
            what = f"{journal} has lost the first {offset} offsets of shard {partition.partition}"
            problems.append(Problem(what, "paylatch restore FILE, under another topic prefix"))
    return problems


def weaknesses(cluster: Cluster) -> Iterator[Problem]:
    """What an operator should know, and may choose to live with."""
    topics = {found.topic: found for found in _look_at(cluster, Topic)}
    journal = topics[Topic.JOURNAL]
    if journal.replicas == 1 and journal.config["flush.messages"] != "1":
        yield Problem(
            f"{journal.name} has one replica and no fsync, so a power cut loses entries",
            journal.set_to("flush.messages", "1"),
        )
    if journal.replicas == 2 and journal.config["min.insync.replicas"] == "1":
        yield Problem(
            f"{journal.name} acknowledges what only one of its two replicas has",
            journal.set_to("min.insync.replicas", "2"),
        )
    if missing := [cluster.name(topic) for topic in Topic if topic not in topics]:
        yield Problem(f"a role under ACLs cannot make {', '.join(missing)}", "paylatch init")
    for found in (topics[topic] for topic in PUBLISHED if topic in topics):
        yield from _forgetting(found, "so its events are published again")


def _dangers(found: _Found, cluster: Cluster) -> Iterator[Problem]:
    if found.topic in _KEPT_WHOLE:
        yield from _forgetting(found, "so the ledger would forget what it has paid")
    if found.topic is not Topic.IDENTITY and found.partitions != cluster.shards:
        yield Problem(
            f"{found.name} has {found.partitions} partitions, but the ledger was made with "
            f"{cluster.shards}",
            _MOVE,
        )
    if found.config["unclean.leader.election.enable"] != "false":
        yield Problem(
            f"{found.name} allows unclean leader election, which drops acknowledged records",
            found.set_to("unclean.leader.election.enable", "false"),
        )
    if found.replicas >= 3 and int(found.config["min.insync.replicas"]) < 2:
        yield Problem(
            f"{found.name} acknowledges what only one of its {found.replicas} replicas has",
            found.set_to("min.insync.replicas", "2"),
        )


def _forgetting(found: _Found, consequence: str) -> Iterator[Problem]:
    for setting, fault in _FORGETTING.items():
        wanted, value = CONFIGS[found.topic][setting], found.config[setting]
        if value not in (wanted, ""):  # An empty cleanup policy cleans nothing.
            what = f"{found.name} {fault} ({setting}={value}), {consequence}"
            yield Problem(what, found.set_to(setting, wanted))


def _look_at(cluster: Cluster, topics: Iterable[Topic]) -> Iterator[_Found]:
    listed = cluster.listed_topics
    names = {cluster.name(topic): topic for topic in topics if cluster.name(topic) in listed}
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    described = cluster.admin.describe_configs(resources, request_timeout=TIMEOUT_S)
    for resource, answer in described.items():
        name, partitions = resource.name, listed[resource.name].partitions.values()
        replicas = max((len(partition.replicas) for partition in partitions), default=0)
        config = {setting: entry.value for setting, entry in answer.result().items()}
        yield _Found(names[name], name, len(partitions), replicas, config, cluster.settings.kafka)
