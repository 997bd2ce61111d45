"""Mandates and their runs."""

from typing import Literal

from paylatch_schemas.mandates import MandateTerms
from paylatch_streams.core.tables import Row

MandateStatus = Literal["active", "suspended", "revoked", "expired"]
RunStatus = Literal["unconfirmed", "open", "paid", "skipped", "missed", "expired", "cancelled"]


class Mandate(Row):
    """Only the terms and the purpose belong to a version. The rest belongs to the ID."""

    id: str
    version: int
    terms: MandateTerms
    status: MandateStatus
    open_runs: dict[str, int]  # When each expires.
    attachment: str | None = None
    changed_seq: int = 0
    next_due_ms: int | None = None
    last_due_ms: int | None = None
    condition_holds: bool = False
    spent_minor: int = 0  # With what is reserved. Money that comes back does not refill it.
    unknown_intents: tuple[str, ...] = ()
    skips_ms: tuple[int, ...] = ()  # The due times that the owner has skipped, in order.

    def is_live(self) -> bool:
        return self.status in ("active", "suspended")

    def coming_skips_ms(self, now_ms: int) -> list[int]:
        """A suspension lets a skipped time pass without a run."""
        return [due_ms for due_ms in self.skips_ms if due_ms > now_ms]


class Run(Row):
    id: str
    number: int
    mandate: str
    agent: str
    status: RunStatus
    due_at_ms: int
    expires_at_ms: int | None = None
    counted_intents: tuple[str, ...] = ()  # Two only if a failed one turned out to be paid.
    failed_funding: tuple[str, ...] = ()
