from typing import Literal

from paylatch_schemas.delegations import DelegationTerms
from paylatch_streams.core.tables import Row

Ending = Literal["revoked", "key_changed", "restored", "expired"]


class Delegation(Row):
    id: str
    agent: str
    credential: str  # The agent's own key, from which it descends.
    lineage: tuple[str, ...]  # Its own ID, then its parent's, and so on.
    terms: DelegationTerms
    seq: int
    created_at_ms: int
    revoked: bool = False
    # With what is reserved, and with its descendants'. Money that comes back does not refill it.
    spent_minor: int = 0

    @property
    def parent(self) -> str | None:
        return self.lineage[1] if len(self.lineage) > 1 else None
