"""The topics as the broker describes them. A hosted broker may leave any setting out."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]

from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.topics import Topic

# A broker's ways of saying that it will not tell. Any other error may pass.
WITHHELD: Final = (
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REQUEST,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError._UNSUPPORTED_FEATURE,
)


class Described(NamedTuple):
    topic: Topic
    name: str
    partitions: int
    replicas: int
    config: Mapping[str, str]
    is_hidden: bool  # An ACL keeps its settings from this user.
    bootstrap: str

    def set_to(self, setting: str, value: str) -> str:
        words = ["kafka-configs.sh", "--bootstrap-server", self.bootstrap, "--alter"]
        return shlex.join([*words, "--topic", self.name, "--add-config", f"{setting}={value}"])


Topics = Mapping[Topic, Described]


def describe(cluster: Cluster, topics: Iterable[Topic] = Topic) -> Topics:
    """Those that exist, in one request."""
    listed, admin = cluster.listed_topics, cluster.admin
    names = {cluster.name(topic): topic for topic in topics if cluster.name(topic) in listed}
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    found = {}
    for resource, answer in admin.describe_configs(resources, request_timeout=TIMEOUT_S).items():
        entries, refusal = {}, None
        try:
            entries = answer.result()
        except KafkaException as error:
            if (refusal := error.args[0].code()) not in WITHHELD:
                raise
        name, partitions = resource.name, listed[resource.name].partitions.values()
        found[names[name]] = Described(
            names[name],
            name,
            len(partitions),
            replicas=max((len(partition.replicas) for partition in partitions), default=0),
            config={key: entry.value for key, entry in entries.items() if entry.value is not None},
            is_hidden=refusal == KafkaError.TOPIC_AUTHORIZATION_FAILED,
            bootstrap=cluster.settings.kafka,
        )
    return found
