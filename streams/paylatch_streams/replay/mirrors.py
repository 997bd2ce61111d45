"""Holds the mirrors against the settlements that the journal gives."""

import sqlite3
from typing import Any, Final

import msgspec

from paylatch_schemas import avro
from paylatch_schemas.avro import confluent
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.mirrors.forms import as_json
from paylatch_streams.replay.documents import differences

_OBJECT: Final = msgspec.json.Decoder(dict[str, Any])

# A mirror may be late or off, but it copies each partition in order.
_GAPS: Final = """
    WITH reached AS (
        SELECT p.partition, max(e.seq) AS seq FROM published p
        JOIN expected e ON e.topic = :source AND e.id = p.id WHERE p.topic = :mirror GROUP BY 1
    )
    SELECT DISTINCT e.id, e.seq, e.intent_id, reached.seq FROM published p
    JOIN expected e USING (topic, id) JOIN reached ON reached.partition = p.partition
    WHERE p.topic = :source AND e.seq < reached.seq
    AND NOT EXISTS (SELECT 1 FROM published WHERE topic = :mirror AND id = e.id) ORDER BY e.seq
"""


def gaps_in(database: sqlite3.Connection, mirror: Topic) -> sqlite3.Cursor:
    """Each missing event's ID, seq and intent, and the later seq that the mirror has reached."""
    return database.execute(_GAPS, {"source": Topic.SETTLEMENTS.value, "mirror": mirror.value})


def fields_in(mirror: Topic, value: bytes) -> dict[str, Any]:
    """Raises ValueError if the value is not in the mirror's form."""
    if mirror is Topic.SETTLEMENTS_CONFLUENT:
        schema_id, single_object = confluent.unframed(value)
        return {**avro.decode("settlement", single_object), "schema_id": schema_id}
    try:
        return _OBJECT.decode(value)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


class MirroredValues:
    """Only the registry knows which schema ID is right, but every record must have the same."""

    _schema_id: int | None = None

    def altered(self, mirror: Topic, value: bytes, original: bytes) -> str:
        if mirror is Topic.SETTLEMENTS_JSON:
            due = as_json(original)
        else:
            if self._schema_id is None:
                self._schema_id = confluent.unframed(value)[0]
            due = confluent.framed(original, self._schema_id)
        if value == due:
            return ""
        said = differences(fields_in(mirror, value), fields_in(mirror, due))
        return said or "it holds more than the settlement, or holds it in other bytes"
