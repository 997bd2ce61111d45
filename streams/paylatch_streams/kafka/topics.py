"""The topics, and how each must be kept."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Final, Literal, NamedTuple

_DAY_MS: Final = 86_400_000


class Topic(StrEnum):
    IDENTITY = "identity"
    JOURNAL = "journal"
    ATTACHMENTS = "attachments"
    CONTROLS = "controls"
    PROPOSALS = "proposals"
    FROM_INTAKE = "from-intake"
    FROM_SETTLER = "from-settler"
    FROM_NOTARY = "from-notary"
    FROM_WATCH = "from-watch"
    POSITIONS = "positions"
    REPLIES = "replies"
    UNREADABLE = "unreadable"
    NOTICES = "notices"
    CHECKPOINTS = "checkpoints"

    INTENTS = "intents"
    RESULTS = "results"
    DECISIONS = "decisions"
    APPROVALS = "approvals"
    ATTEMPTS = "attempts"
    CALLBACKS = "callbacks"
    SETTLEMENTS = "settlements"
    SETTLEMENTS_JSON = "settlements.json"
    SETTLEMENTS_CONFLUENT = "settlements.confluent"
    RUNS = "runs"
    ALERTS = "alerts"

    WATCH_SIGHTINGS = "watch-sightings"
    WATCH_MINUTES = "watch-minutes-changelog"
    WATCH_MEMORIES = "watch-memories-changelog"


Lane = Literal[
    Topic.CONTROLS,
    Topic.PROPOSALS,
    Topic.FROM_INTAKE,
    Topic.FROM_SETTLER,
    Topic.FROM_NOTARY,
    Topic.FROM_WATCH,
]


class Trust(NamedTuple):
    writer: str  # The one role that the ACLs let write the lane.
    callers: tuple[str, ...]  # The kinds of caller that the ledger believes there.


# The ledger cannot see which Kafka user wrote a command, so each role has a lane of its own.
LANES: Final[Mapping[Lane, Trust]] = {
    Topic.CONTROLS: Trust("gateway", ("operator", "token", "session", "visitor", "rail")),
    Topic.PROPOSALS: Trust("gateway", ("token",)),
    Topic.FROM_INTAKE: Trust("intake", ("key",)),
    Topic.FROM_SETTLER: Trust("settler", ("settler", "rail")),
    Topic.FROM_NOTARY: Trust("notary", ("notary",)),
    Topic.FROM_WATCH: Trust("watch", ("watch",)),
}
AGENTS_LANES: Final[tuple[Lane, ...]] = (Topic.PROPOSALS, Topic.FROM_INTAKE)

PUBLISHED: Final = (
    Topic.DECISIONS,
    Topic.APPROVALS,
    Topic.ATTEMPTS,
    Topic.CALLBACKS,
    Topic.SETTLEMENTS,
    Topic.RUNS,
)

# Copies of `settlements`, by their names in PAYLATCH_MIRRORS.
MIRRORS: Final[Mapping[str, Topic]] = {
    "json": Topic.SETTLEMENTS_JSON,
    "confluent": Topic.SETTLEMENTS_CONFLUENT,
}

WATCH_TOPICS: Final = (Topic.WATCH_SIGHTINGS, Topic.WATCH_MINUTES, Topic.WATCH_MEMORIES)

# Made by `paylatch init` or by the role that writes them. Every other role starts without them.
OPTIONAL: Final = (*WATCH_TOPICS, *MIRRORS.values())

# On `notices`: the journal offset before which every notice has been queued.
NOTIFIED_KEY: Final = "position"


class Replication(NamedTuple):
    replicas: int
    min_isr: int


def _kept_for(ms: int) -> dict[str, str]:
    # Kafka deletes only closed segments, so they must roll for the text in them to expire.
    return {"cleanup.policy": "delete", "retention.ms": str(ms), "segment.ms": str(ms // 7)}


_CLEAN_ELECTIONS: Final = {"unclean.leader.election.enable": "false"}
_FOR_EVER: Final = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    **_CLEAN_ELECTIONS,
}
_LANE: Final = {**_kept_for(7 * _DAY_MS), **_CLEAN_ELECTIONS}
# A limit for each shard, on the topics that an agent could fill.
_BOUNDED: Final = {"retention.bytes": str(1 << 30), "segment.bytes": str(1 << 27)}

CONFIGS: Final[Mapping[Topic, Mapping[str, str]]] = {
    Topic.IDENTITY: _FOR_EVER,
    Topic.JOURNAL: _FOR_EVER,
    Topic.ATTACHMENTS: {"cleanup.policy": "compact", "max.compaction.lag.ms": str(_DAY_MS)},
    **dict.fromkeys(LANES, _LANE),
    Topic.PROPOSALS: {**_LANE, **_BOUNDED},
    Topic.FROM_INTAKE: {**_LANE, **_BOUNDED},
    Topic.POSITIONS: _kept_for(14 * _DAY_MS),
    # A reply may be lost anyway, so it need not wait for the disk.
    Topic.REPLIES: {**_kept_for(3_600_000), **_BOUNDED, "flush.messages": str(2**63 - 1)},
    Topic.UNREADABLE: _kept_for(7 * _DAY_MS),
    Topic.NOTICES: {"cleanup.policy": "compact", "segment.ms": "3600000"},
    Topic.CHECKPOINTS: {
        "cleanup.policy": "compact",
        "min.compaction.lag.ms": str(7 * _DAY_MS),
        **_CLEAN_ELECTIONS,
    },
    Topic.INTENTS: _kept_for(7 * _DAY_MS),
    Topic.RESULTS: _kept_for(30 * _DAY_MS),
    Topic.DECISIONS: _FOR_EVER,
    Topic.APPROVALS: _FOR_EVER,
    Topic.ATTEMPTS: _FOR_EVER,
    Topic.CALLBACKS: _FOR_EVER,
    Topic.SETTLEMENTS: _FOR_EVER,
    **dict.fromkeys(MIRRORS.values(), _FOR_EVER),
    Topic.RUNS: _FOR_EVER,
    Topic.ALERTS: _kept_for(90 * _DAY_MS),
    Topic.WATCH_SIGHTINGS: _kept_for(_DAY_MS),
    Topic.WATCH_MINUTES: {**_kept_for(3_600_000), "cleanup.policy": "compact,delete"},
    Topic.WATCH_MEMORIES: {"cleanup.policy": "compact", "segment.ms": "3600000"},
}
