"""How each mirror writes a settlement."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Final

import msgspec

from paylatch_schemas import avro
from paylatch_schemas.avro import confluent
from paylatch_schemas.times import format_time
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.mirrors.looking import first_record
from paylatch_streams.publisher.mirrors.registry import registry_of

# From a value on `settlements` to the mirror's.
Recode = Callable[[bytes], bytes]

_REFILL: Final = "delete that topic and run `paylatch init`, and it is filled again"
_EPOCH: Final = datetime.fromtimestamp(0, UTC)


class MirrorStuck(Exception):
    """To go on would mislead the mirror's readers, so an operator must act."""

    def __init__(self, what: str, fix: str) -> None:
        super().__init__(f"{what}. Fix: {fix}")
        self.what, self.fix = what, fix


def as_json(value: bytes) -> bytes:
    fields = avro.decode("settlement", value)
    for name, field in fields.items():
        if isinstance(field, datetime):
            fields[name] = format_time((field - _EPOCH) // timedelta(milliseconds=1))
    return msgspec.json.encode(fields)


def recoder(cluster: Cluster, mirror: Topic, stop: threading.Event) -> Recode:
    """Raises MirrorStuck or RegistryFailed unless what it writes can be read."""
    if mirror is Topic.SETTLEMENTS_JSON:
        return as_json
    schema_id = id_in_use(cluster, stop)
    if schema_id is None:
        schema_id = registry_of(cluster.settings).register(subject(cluster))
    require_meaning(cluster, schema_id)
    return partial(confluent.framed, schema_id=schema_id)


def require_partitions(cluster: Cluster, mirror: Topic) -> None:
    for topic in (Topic.SETTLEMENTS, mirror):
        if (count := cluster.partition_count(topic)) != cluster.shards:
            raise MirrorStuck(
                f"{cluster.name(topic)} has {count} partitions, but a mirror needs one for each "
                f"of the {cluster.shards} shards",
                _REFILL,
            )


def id_in_use(cluster: Cluster, stop: threading.Event) -> int | None:
    """The topic itself remembers its schema's ID, since every record has the same."""
    mirror = Topic.SETTLEMENTS_CONFLUENT
    first = first_record(cluster, {(mirror, number): 0 for number in range(cluster.shards)}, stop)
    try:
        return None if first is None else confluent.unframed(first.value() or b"")[0]
    except avro.AvroError:
        what = f"{cluster.name(mirror)} begins with a record that no publisher wrote"
        raise MirrorStuck(what, _REFILL) from None


def require_meaning(cluster: Cluster, schema_id: int) -> None:
    registry = registry_of(cluster.settings)
    if not registry.means_settlement(schema_id, subject(cluster)):
        raise MirrorStuck(
            f"{cluster.name(Topic.SETTLEMENTS_CONFLUENT)} is written with the schema ID "
            f"{schema_id}, which in {registry.name} is not a settlement's",
            f"set PAYLATCH_SCHEMA_REGISTRY as it was, or restore that registry. Or {_REFILL}",
        )


def subject(cluster: Cluster) -> str:
    return confluent.subject_of(cluster.name(Topic.SETTLEMENTS_CONFLUENT))
