"""Contexts, and the tasks that were started in them."""

from typing import Literal

from paylatch_schemas.contexts import Ruling, Situation, TaskTerms
from paylatch_streams.core.tables import Row

InboxState = Literal["waiting", "accepted", "dismissed"]


class UserContext(Row):
    id: str
    situation: Situation
    field_seqs: dict[str, int]  # The entry that gave each field its present value.
    removal_seq: int = 0  # The latest entry that removed any field.
    changed_seq: int = 0
    attachment: str | None = None


class Task(Row):
    id: str
    terms: TaskTerms
    snapshot: Situation
    snapshot_hash: str
    started_at_ms: int
    superseded_by: str | None = None
    withdrawn: bool = False
    ruling: Ruling | None = None
    delivered_seq: int = 0
    delivered_at_ms: int | None = None
    summary_attachment: str | None = None
    inbox: InboxState | None = None
