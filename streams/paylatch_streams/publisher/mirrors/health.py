"""What `paylatch doctor` says of the mirrors. It registers nothing."""

import threading
import time
from collections.abc import Iterator
from typing import Final

from confluent_kafka import KafkaException

from paylatch_schemas.avro.confluent import BUILT_IN_ID
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.kafka.safety import Problem
from paylatch_streams.kafka.topics import MIRRORS, Topic
from paylatch_streams.publisher.mirrors import forms
from paylatch_streams.publisher.mirrors.copy import copied_to
from paylatch_streams.publisher.mirrors.looking import first_record, last_record
from paylatch_streams.publisher.mirrors.registry import RegistryFailed, registry_of

_LATE_S: Final = 60


def mirror_problems(cluster: Cluster) -> Iterator[Problem]:
    for name, mirror in MIRRORS.items():
        too_long = threading.Event()
        timer = threading.Timer(TIMEOUT_S, too_long.set)
        timer.start()
        try:
            _examine(cluster, name, too_long)
        except forms.MirrorStuck as stuck:
            yield Problem(stuck.what, stuck.fix)
        except RegistryFailed as error:
            what = f"{cluster.name(mirror)} waits, since {error}"
            yield Problem(what, "start the registry, or correct PAYLATCH_SCHEMA_REGISTRY")
        except (KafkaException, Stopped):
            what = f"{cluster.name(mirror)} could not be read, so it was not checked"
            yield Problem(what, "run doctor as the publisher's Kafka user, or an administrator")
        finally:
            timer.cancel()


def _examine(cluster: Cluster, name: str, stop: threading.Event) -> None:
    """Only a mirror that is switched on here, or that a publisher has written."""
    mirror, is_on = MIRRORS[name], name in cluster.settings.mirrors
    if not (cluster.exists(mirror) and cluster.exists(Topic.SETTLEMENTS)):
        return
    numbers = range(cluster.partition_count(mirror))
    if not (is_on or any(cluster.end_offset(mirror, number) for number in numbers)):
        return
    forms.require_partitions(cluster, mirror)
    if is_on and mirror is Topic.SETTLEMENTS_CONFLUENT:
        if (schema_id := forms.id_in_use(cluster, stop)) is not None:
            forms.require_meaning(cluster, schema_id)
        else:  # Any answer shows that the registry is there, and takes the credentials.
            registry_of(cluster.settings).means_settlement(BUILT_IN_ID, forms.subject(cluster))
    if any(_is_late(cluster, mirror, number, stop) for number in numbers):
        raise forms.MirrorStuck(
            f"{cluster.name(mirror)} lacks settlements that are over a minute old",
            f"run the publisher with {name} in PAYLATCH_MIRRORS, and read its log. If the mirror "
            "is off for good, delete the topic and run `paylatch init`",
        )


def _is_late(cluster: Cluster, mirror: Topic, number: int, stop: threading.Event) -> bool:
    start = 0
    if (last := last_record(cluster, (mirror, number), stop)) is not None:
        if (mark := copied_to(cluster, last)) is None:
            return False  # `settlements` was rebuilt, and only the next copy will tell how far.
        start = mark.offset + 1
    waiting = first_record(cluster, {(Topic.SETTLEMENTS, number): start}, stop)
    return waiting is not None and time.time() - waiting.timestamp()[1] / 1000 > _LATE_S
