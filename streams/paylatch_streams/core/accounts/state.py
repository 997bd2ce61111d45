"""How an account is set up."""

from typing import Literal

from msgspec import field

from paylatch_schemas.payments import Funding
from paylatch_schemas.policy import Caps, RiskLevel
from paylatch_schemas.rail_limits import RailLimits
from paylatch_schemas.webhooks import WebhookTerms
from paylatch_streams.core.restore.state import Restore
from paylatch_streams.core.tables import Row

AccountState = Literal["active", "suspended", "closed"]


class Setup(Row):
    timezone: str
    opened_at_ms: int
    funding: tuple[Funding, ...] = ()
    funding_seq: int = 0
    first_funding: tuple[Funding, ...] = ()  # By which a retry of the opening is recognised.
    caps: tuple[Caps, ...] = ()
    caps_seq: int = 0
    paused: bool = False
    pause_seq: int = 0
    state: AccountState = "active"
    state_seq: int = 0
    runs: int = 0  # How many there have been, which numbers the next.
    restore: Restore | None = None
    has_unmatched_lines: bool = False
    locked_through: str | None = None
    shared_rails: tuple[str, ...] = ()
    rail_limits: dict[str, RailLimits] = field(default_factory=dict)
    funded_at_ms: dict[str, int] = field(default_factory=dict)  # By funding source.

    @property
    def is_held(self) -> bool:
        return self.restore is not None and self.restore.held

    def caps_in(self, currency: str) -> Caps | None:
        for caps in self.caps:
            if caps.currency == currency:
                return caps
        return None


class RiskRating(Row):
    """The risk level that the owner, or an outside service, gave an agent or a payee."""

    level: RiskLevel = "normal"
    changed_seq: int = 0
    since_seq: int = 0  # Unlike `changed_seq`, not moved when the same level is set again.


class Agent(Row):
    id: str
    policy_version: int = 0
    policy_seq: int = 0
    narrowed_seq: int = 0  # The latest entry that may have taken a payee out of its policy.
    paused: bool = False
    pause_seq: int = 0
    frozen_since_ms: int | None = None
    frozen_total_ms: int = 0
    resumed_at_ms: int = 0
    hours_changed_at_ms: int = 0
    retired: bool = False

    @property
    def is_frozen(self) -> bool:
        return self.frozen_since_ms is not None

    def update_clock(self, setup: Setup, at_ms: int) -> None:
        """Stops or starts the agent's clock, after its own pause or the account's has changed."""
        if self.frozen_since_ms is not None:
            self.frozen_total_ms += at_ms - self.frozen_since_ms
            self.resumed_at_ms = at_ms
        is_stopped = self.paused or setup.paused or setup.state == "suspended"
        # Its keys are revoked then, so the recheck cancels what would else stay frozen for ever.
        has_ended = self.retired or setup.state == "closed"
        self.frozen_since_ms = at_ms if is_stopped and not has_ended else None

    def clock_ms(self, now_ms: int) -> int:
        """Ledger time, less all the time that the agent has been frozen."""
        until_ms = now_ms if self.frozen_since_ms is None else self.frozen_since_ms
        return until_ms - self.frozen_total_ms

    def when_clock_reads(self, clock_ms: int, now_ms: int) -> int:
        """The ledger time at which the clock reads this, if it runs from now on."""
        return now_ms + clock_ms - self.clock_ms(now_ms)


class Webhook(Row):
    id: str
    terms: WebhookTerms
    attachment: str | None
    changed_seq: int
    removed: bool = False


def policy_key(agent: str, version: int) -> str:
    return f"{agent}/{version}"
