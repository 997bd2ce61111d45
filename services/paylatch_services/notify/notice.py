"""One thing to tell one receiver, as the outbox keeps it."""

from paylatch_schemas.record import Record


class Notice(Record, frozen=True):
    id: str
    at_ms: int
    body: str
