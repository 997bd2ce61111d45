"""Restores a ledger. From the first write until the last, no role starts on it."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message

from paylatch_schemas.checkpoints import Checkpoint
from paylatch_schemas.entry import BrokenJournal
from paylatch_schemas.identifiers import shard_of_account
from paylatch_schemas.record import canonical
from paylatch_streams.backup.file import Attached, Backup, Item, Journaled, check_backup
from paylatch_streams.backup.forks import Kept, read_kept
from paylatch_streams.backup.holding import Held, hold_accounts, hold_through_ledgers
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.identity import RESTORE_KEY, RestoreState, Restoring
from paylatch_streams.kafka.topics import LANES, NOTIFIED_KEY, Topic
from paylatch_streams.settings import Settings


class Restored(NamedTuple):
    ledger_id: str
    shards: int
    accounts: list[Held]
    missing_accounts: list[str]  # A kept checkpoint names them, and the journal does not.


def restore_file(
    settings: Settings, path: Path, shards: int | None = None, notes: Sequence[Path] = ()
) -> Restored:
    contents = check_backup(path)
    header = contents.header
    kept = [read_kept(note, header.ledger_id) for note in notes]
    state = RestoreState(secrets.token_hex(8), in_place=False)
    settings = settings.model_copy(update={"shards": shards or header.shards})
    cluster = Cluster(settings, restoring=Restoring(state.id, header.ledger_id))

    writes = _Writes(cluster)
    for item in Backup(path).items():
        topic, account, key, value = _record_of(item)
        writes.add(topic, shard_of_account(account, cluster.shards), key, value)
    writes.flush()
    for shard in range(cluster.shards):  # The receivers were told of these entries long ago.
        end = cluster.end_offset(Topic.JOURNAL, shard)
        writes.add(Topic.NOTICES, shard, NOTIFIED_KEY, b"%d" % end)
    writes.flush()

    held = hold_accounts(cluster, state.id, kept)
    if {each.account: each.head for each in held} != contents.heads:
        raise BrokenJournal(f"what Kafka gives back differs from {path}")
    return _finish(cluster, state, held, kept)


def restore_in_place(settings: Settings, notes: Sequence[Path] = ()) -> Restored:
    state = RestoreState(secrets.token_hex(8), in_place=True)
    cluster = Cluster(settings, read_only=True, restoring=Restoring(state.id))
    kept = [read_kept(note, cluster.ledger_id) for note in notes]
    cluster.create_missing(LANES)
    is_interrupted = cluster.restore is not None and not cluster.restore.finished
    if not is_interrupted and (held := hold_through_ledgers(cluster, state.id, kept)) is not None:
        return _restored(cluster, held, kept)
    _announce(cluster, state)
    return _finish(cluster, state, hold_accounts(cluster, state.id, kept), kept)


def _finish(cluster: Cluster, state: RestoreState, held: list[Held], kept: list[Kept]) -> Restored:
    _announce(cluster, msgspec.structs.replace(state, finished=True))
    return _restored(cluster, held, kept)


def _restored(cluster: Cluster, held: list[Held], kept: list[Kept]) -> Restored:
    missing = {each.account for each in kept} - {each.account for each in held}
    return Restored(cluster.ledger_id, cluster.shards, held, sorted(missing))


def _announce(cluster: Cluster, state: RestoreState) -> None:
    writes = _Writes(cluster)
    writes.add(Topic.IDENTITY, 0, RESTORE_KEY, msgspec.json.encode(state))
    writes.flush()


def _record_of(item: Item) -> tuple[Topic, str, str, bytes]:
    """Its topic, account, key and value."""
    if isinstance(item, Journaled):
        return Topic.JOURNAL, item.entry.account, item.entry.account, item.line
    if isinstance(item, Attached):
        key = f"{item.account}/{item.attachment.digest}"
        return Topic.ATTACHMENTS, item.account, key, canonical(item.attachment)
    origin = Checkpoint.claimed_by(item.checkpoint).origin
    return Topic.CHECKPOINTS, item.account, origin, canonical(item)


class _Writes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._errors: list[KafkaError] = []
        self._producer = cluster.producer(
            {"linger.ms": 20, "message.timeout.ms": 60_000, "queue.buffering.max.kbytes": 32_768}
        )

    def add(self, topic: Topic, partition: int, key: str | bytes, value: bytes) -> None:
        name, errors = self._cluster.name(topic), self._errors

        def note(error: KafkaError | None, _: Message) -> None:
            errors.extend([error] if error else [])

        try:
            self._producer.produce(name, value, key, partition, on_delivery=note)
        except BufferError:
            self.flush()
            self._producer.produce(name, value, key, partition, on_delivery=note)

    def flush(self) -> None:
        while self._producer.flush(0.5):  # In steps, so that Ctrl-C is heard.
            pass
        if self._errors:
            raise KafkaException(self._errors[0])
