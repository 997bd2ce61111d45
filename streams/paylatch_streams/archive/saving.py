"""Takes a partition's records into an archive."""

from confluent_kafka import Message

from paylatch_schemas.entry import Entry
from paylatch_streams.archive.changes.store import look_before
from paylatch_streams.archive.changes.subjects import is_in_a_history
from paylatch_streams.archive.database import Archive
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.kafka.cluster import Partition, offset_of
from paylatch_streams.kafka.reader import entries_in
from paylatch_streams.kafka.topics import Topic


def apply(archive: Archive, replica: Replica, entry: Entry) -> bool:
    """As `Replica.apply`. It also notes what only the state at this very entry can tell."""
    if not is_in_a_history(entry):
        return replica.apply(entry)
    seen = look_before(replica.account(entry.account), entry)
    is_new = replica.apply(entry)
    if is_new and seen:
        account = replica.account(entry.account)
        archive.changes.note(account, entry, seen)
        archive.payment_index.note_verdicts(account, entry)
    return is_new


def save(
    archive: Archive, replica: Replica, partition: Partition, records: list[Message]
) -> list[Entry]:
    """Call it in a transaction. Gives the entries that were new."""
    new, last_value = [], None
    if partition[0] is Topic.ATTACHMENTS:
        archive.save_attachments(
            ((record.key() or b"").decode(errors="replace"), record.value()) for record in records
        )
    elif partition[0] is Topic.CHECKPOINTS:
        archive.trees.save_checkpoints(filter(None, (record.value() for record in records)))
    else:
        new = [
            (entry, offset_of(record), record.value() or b"")
            for entry, record in entries_in(records)
            if apply(archive, replica, entry)
        ]
        archive.save_entries(new, replica.take_changes())
        last_value = records[-1].value()
    archive.save_offset(partition, offset_of(records[-1]) + 1, last_value)
    return [entry for entry, _, _ in new]
