"""Contexts, and the tasks that were started in them."""

from typing import Literal

from paylatch_schemas.contexts import Ruling, Situation, TaskTerms
from paylatch_streams.core.tables import Row

InboxState = Literal["waiting", "accepted", "dismissed"]


class UserContext(Row):
    id: str
    situation: Situation
    field_seqs: dict[str, int]  # The entry that gave each field its present value.
    removed_seqs: dict[str, int]  # The entry that removed each of the latest to go, oldest first.
    forgotten_seq: int = 0  # The latest removal that no longer fits there.
    changed_seq: int = 0
    attachment: str | None = None

    def last_change_seq(self, name: str) -> int:
        """Never too early, so that a signature cannot seem to cover a change that followed it."""
        return self.field_seqs.get(name) or self.removed_seqs.get(name, self.forgotten_seq)


class Task(Row):
    id: str
    terms: TaskTerms
    snapshot: Situation
    snapshot_hash: str
    started_at_ms: int
    started_seq: int = 0
    snapshot_attachment: str | None = None  # It has the snapshot's values.
    superseded_by: str | None = None
    withdrawn: bool = False
    ruling: Ruling | None = None
    delivered_seq: int = 0
    delivered_at_ms: int | None = None
    summary_attachment: str | None = None
    inbox: InboxState | None = None
