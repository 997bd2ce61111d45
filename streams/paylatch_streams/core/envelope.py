"""What comes with every command: who gives it, when, and what they had last seen."""

from typing import Final, Literal

import msgspec

from paylatch_schemas.events import Role
from paylatch_streams.core.refusals import Refusal

Authority = Role | Literal["operator", "visitor", "settler", "rail", "watch", "notary", "ledger"]

# Programs that may have been fooled. They share a lane, so that they cannot hold up an owner.
ON_PROPOSALS_LANE: Final = frozenset({"agent", "delegate", "reporter"})


class Envelope(msgspec.Struct, frozen=True):
    now_ms: int
    authority: Authority
    actor: str
    credential: str = ""
    agent: str | None = None
    seen_seq: int | None = None
    person: str | None = None  # Who is signed in to the console.
    most_open: int = 0  # The operator's limit on an agent's open payments. A replay has none.
    delegation: str | None = None  # A delegate's. Its `credential` is the key that it came from.
    session: str | None = None  # The digest of the `person`'s session.

    def is_late(self, changed_seq: int) -> bool:
        """Whether the command's target changed after its sender last looked."""
        return self.seen_seq is not None and changed_seq > self.seen_seq

    def should_write(self, what: str, changed_seq: int, *, already_so: bool) -> bool:
        """Refuses a late command, unless it asks for what is so already.

        A timely one is written even then, so that it overtakes any that is still on its way.
        """
        if not self.is_late(changed_seq):
            return True
        if already_so:
            return False
        raise Refusal(
            "conflict",
            "changed_meanwhile",
            f"{what} changed while this request was on its way. "
            "Read it, and retry the request if you still want it.",
        )


def ledger_envelope(now_ms: int) -> Envelope:
    return Envelope(now_ms, "ledger", "ledger")
