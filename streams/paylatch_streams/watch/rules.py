"""When to raise an alert, and when to ask for a pause. Pure: the time is given."""

from collections.abc import Iterator
from typing import Final, Literal

import msgspec

from paylatch_streams.watch.sightings import Sighting
from paylatch_streams.watch.windows import WINDOW_S, Tally

DENIALS: Final = 10
MIN_SENDS: Final = 5
ERROR_PERCENT: Final = 20
MEAN_LATENCY_MS: Final = 5000
ALERTS_KEPT: Final = 20
# Time for a denial to reach the watch, however short the policy's own period is.
_GRACE_S: Final = 60

AlertKind = Literal["agent_denials", "auto_pause", "rail_errors", "rail_slow"]


class Alert(msgspec.Struct, frozen=True):
    event_id: str
    kind: AlertKind
    at: int
    account: str | None
    agent: str | None
    rail: str | None
    observed: int
    threshold: int
    window_s: int


class Memory(msgspec.Struct, omit_defaults=True):
    """What is kept about a subject beyond its windows."""

    alerts: list[Alert] = msgspec.field(default_factory=list)
    strikes: dict[int, int] = msgspec.field(default_factory=dict)  # Denials' times, by seq.
    spent_seq: int = 0  # Denials up to here have led to a pause, or came before a resume.

    def has_recent(self, kind: AlertKind, at_ms: int) -> bool:
        since_ms = at_ms - WINDOW_S * 1000
        return any(each.kind == kind and each.at > since_ms for each in reversed(self.alerts))

    def remember(self, alert: Alert) -> bool:
        """False if it has been raised already."""
        if any(alert.event_id == earlier.event_id for earlier in self.alerts):
            return False
        self.alerts = [*self.alerts, alert][-ALERTS_KEPT:]
        return True


def _alert(
    kind: AlertKind, sighting: Sighting, episode: int, observed: int, threshold: int, window_s: int
) -> Alert:
    subject = sighting.subject
    agent, rail = (subject.name, None) if subject.account else (None, subject.name)
    event_id = f"{kind}/{subject.key}/{episode}"
    return Alert(
        event_id, kind, sighting.at_ms, subject.account, agent, rail, observed, threshold, window_s
    )


def alerts_for(sighting: Sighting, window: Tally, memory: Memory) -> Iterator[Alert]:
    """While a condition lasts, it is raised once in each window."""
    measures: list[tuple[AlertKind, int, int]] = []
    if sighting.kind == "denial":
        measures.append(("agent_denials", window.denials, DENIALS))
    if sighting.kind == "send" and window.sends >= MIN_SENDS:
        measures.append(("rail_errors", 100 * window.errors // window.sends, ERROR_PERCENT))
        measures.append(("rail_slow", window.mean_latency_ms, MEAN_LATENCY_MS))
    for kind, observed, threshold in measures:
        if observed >= threshold and not memory.has_recent(kind, sighting.at_ms):
            yield _alert(kind, sighting, sighting.at_ms, observed, threshold, WINDOW_S)


def strike(denial: Sighting, memory: Memory, now_ms: int) -> tuple[int, Alert] | None:
    """Counts a denial against the policy's `auto_pause`.

    If that is reached, gives the `seq` of the latest denial that counted, and the alert. An
    agent's denials come from several partitions, so they arrive in any order.
    """
    if (limit := denial.auto_pause) is None:
        return None
    period_ms = limit.per_s * 1000
    stale_ms = now_ms - max(limit.per_s, _GRACE_S) * 1000
    memory.spent_seq = max(memory.spent_seq, limit.since_seq)
    memory.strikes = {
        seq: at_ms
        for seq, at_ms in sorted({**memory.strikes, denial.seq: denial.at_ms}.items())
        if seq > memory.spent_seq and at_ms > stale_ms - period_ms
    }
    strikes = list(memory.strikes.items())
    for (_, first_ms), (seq, last_ms) in zip(strikes, strikes[limit.count - 1 :], strict=False):
        if last_ms - first_ms < period_ms and last_ms > stale_ms:
            memory.spent_seq = seq
            figures = (limit.count, limit.count, limit.per_s)
            return seq, _alert("auto_pause", denial, limit.since_seq, *figures)
    return None
