"""Finds the ways in which topics are set up that could lose money, and how to mend each."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.described import Described, Topics
from paylatch_streams.kafka.topics import CONFIGS, LANES, MIRRORS, PUBLISHED, Topic

KEPT_WHOLE: Final = (Topic.JOURNAL, Topic.IDENTITY)
VITAL: Final = (*KEPT_WHOLE, *LANES)
_MOVE: Final = (
    "paylatch backup FILE, then paylatch restore FILE under another PAYLATCH_TOPIC_PREFIX"
)
FORGETTING: Final = {
    "retention.ms": "expires by time",
    "retention.bytes": "expires by size",
    "cleanup.policy": "is compacted",
}


class Problem(NamedTuple):
    what: str
    fix: str


def dangers(cluster: Cluster, topics: Topics) -> list[Problem]:
    """What no role starts with. A setting that the broker does not show is not held against it."""
    journal = cluster.name(Topic.JOURNAL)
    first = OffsetSpec.earliest()  # type: ignore[no-untyped-call]
    earliest = {TopicPartition(journal, n): first for n in range(cluster.shards)}
    starts = cluster.admin.list_offsets(earliest, request_timeout=TIMEOUT_S)
    vital = (found for topic, found in topics.items() if topic in VITAL)
    problems = [each for found in vital for each in _dangers(found, cluster)]
    for partition, start in starts.items():
        if (offset := start.result().offset) > 0:
            what = f"{journal} has lost the first {offset} offsets of shard {partition.partition}"
            problems.append(Problem(what, "paylatch restore FILE, under another topic prefix"))
    return problems


def weaknesses(cluster: Cluster, topics: Topics) -> Iterator[Problem]:
    """What an operator should know, and may choose to live with."""
    journal = topics[Topic.JOURNAL]
    if journal.replicas == 1 and journal.config.get("flush.messages", "1") != "1":
        yield Problem(
            f"{journal.name} has one replica and no fsync, so a power cut loses entries",
            journal.set_to("flush.messages", "1"),
        )
    if journal.replicas == 2 and journal.config.get("min.insync.replicas") == "1":
        yield Problem(
            f"{journal.name} acknowledges what only one of its two replicas has",
            journal.set_to("min.insync.replicas", "2"),
        )
    off = [topic for name, topic in MIRRORS.items() if name not in cluster.settings.mirrors]
    if missing := [cluster.name(topic) for topic in Topic if topic not in (*topics, *off)]:
        yield Problem(f"a role under ACLs cannot make {', '.join(missing)}", "paylatch init")
    for found in (topics[topic] for topic in (*PUBLISHED, *MIRRORS.values()) if topic in topics):
        yield from _forgetting(found, "so its events are published again")


def _dangers(found: Described, cluster: Cluster) -> Iterator[Problem]:
    if found.topic in KEPT_WHOLE:
        yield from _forgetting(found, "so the ledger would forget what it has paid")
    if found.topic is not Topic.IDENTITY and found.partitions != cluster.shards:
        yield Problem(
            f"{found.name} has {found.partitions} partitions, but the ledger was made with "
            f"{cluster.shards}",
            _MOVE,
        )
    if found.config.get("unclean.leader.election.enable", "false") != "false":
        yield Problem(
            f"{found.name} allows unclean leader election, which drops acknowledged records",
            found.set_to("unclean.leader.election.enable", "false"),
        )
    if found.replicas >= 3 and int(found.config.get("min.insync.replicas", 2)) < 2:
        yield Problem(
            f"{found.name} acknowledges what only one of its {found.replicas} replicas has",
            found.set_to("min.insync.replicas", "2"),
        )


def _forgetting(found: Described, consequence: str) -> Iterator[Problem]:
    for setting, fault in FORGETTING.items():
        wanted, value = CONFIGS[found.topic][setting], found.config.get(setting, "")
        if value not in (wanted, ""):  # An empty cleanup policy cleans nothing.
            what = f"{found.name} {fault} ({setting}={value}), {consequence}"
            yield Problem(what, found.set_to(setting, wanted))
