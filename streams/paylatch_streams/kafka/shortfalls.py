"""What it means for a ledger that its broker lacks a setting, or does not show one."""

from collections.abc import Iterator, Sequence
from typing import Final

from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.described import Described, Topics
from paylatch_streams.kafka.safety import FORGETTING, KEPT_WHOLE, VITAL, Problem
from paylatch_streams.kafka.topics import AGENTS_LANES, CONFIGS, LANES, Topic

_DAY_MS: Final = 86_400_000
_NEVER_MS: Final = 100 * 365 * _DAY_MS
_LAG: Final = "max.compaction.lag.ms"
_NO_TOPIC_ID: Final = "A" * 22
_HOLD_REQUESTS: Final = (*LANES, Topic.INTENTS, Topic.UNREADABLE)  # With their free text.


def shortfalls(topics: Topics) -> Iterator[Problem]:
    """Settings that are looser than Paylatch asks for. None of them puts money at risk."""

    def looser(setting: str, *among: Topic) -> list[Described]:
        return [topics[each] for each in among if each in topics and _above(topics[each], setting)]

    for found in looser(_LAG, Topic.ATTACHMENTS):
        lag_ms = int(found.config[_LAG])
        stay = "with no deadline" if lag_ms > _NEVER_MS else f"for {_days(lag_ms)}"
        yield _problem(
            f"erased text can stay in {found.name} {stay}, where it should go within 26 hours. "
            "Paylatch stops showing it at once, but whoever may read that topic can find it",
            _LAG,
            [found],
        )
    if slow := looser("segment.ms", *_HOLD_REQUESTS):
        ms = max(int(each.config["segment.ms"]) for each in slow) + 7 * _DAY_MS
        what = f"requests, with text that was erased, can stay in {_names(slow)} for {_days(ms)}"
        yield _problem(f"{what}, where they should go within 8", "segment.ms", slow)
    if unbounded := looser("retention.bytes", *AGENTS_LANES):
        what = f"agents can put more than 1 GiB a shard into {_names(unbounded)}"
        yield _problem(what, "retention.bytes", unbounded)
    checkpoints = topics.get(Topic.CHECKPOINTS)
    if checkpoints and checkpoints.config.get("min.compaction.lag.ms") == "0":
        what = f"{checkpoints.name} may drop a checkpoint once there is a newer, not after 7 days"
        yield _problem(what, "min.compaction.lag.ms", [checkpoints])


def unchecked(cluster: Cluster, topics: Topics) -> Iterator[Problem]:
    """What matters and the broker does not show. Each `fix` says how to make sure of it."""
    if cluster.journal_id == _NO_TOPIC_ID:
        what = "whether the journal was deleted and made again, since Kafka gives topics no IDs"
        yield Problem(what, "let nobody delete topics, and keep the notary running")
    if hidden := [each for each in topics.values() if each.is_hidden]:
        yield Problem(
            f"the settings of {len(hidden)} topics, which this Kafka user may not read",
            f"ask as a user who may DescribeConfigs on {cluster.name('*')}, as every role must",
        )
    shown = [each for each in topics.values() if not each.is_hidden]
    for setting, question, advice, concerned in _questions(shown):
        if silent := [each for each in concerned if setting not in each.config]:
            yield Problem(
                f"{question}, since Kafka does not show {setting} for {_names(silent)}", advice
            )


def _questions(shown: Sequence[Described]) -> Iterator[tuple[str, str, str, list[Described]]]:
    def among(*topics: Topic) -> list[Described]:
        return [each for each in shown if each.topic in topics]

    raft = "Redpanda needs no such setting. Ask any other provider whether"
    for setting in FORGETTING:
        advice = f"ask the provider whether it keeps to {setting}={CONFIGS[Topic.JOURNAL][setting]}"
        yield setting, "whether the ledger is kept for ever", advice, among(*KEPT_WHOLE)
    yield (
        "unclean.leader.election.enable",
        "whether a stale replica could replace acknowledged records",
        f"{raft} unclean elections are off",
        among(*VITAL),
    )
    yield (
        "min.insync.replicas",
        "whether an acknowledged record is on two brokers",
        f"{raft} a write waits for two replicas",
        [each for each in among(*VITAL) if each.replicas > 1],
    )
    yield (
        "flush.messages",
        "whether the journal's one replica survives a power cut",
        "ask the provider whether a write is on disk before it is acknowledged",
        [each for each in among(Topic.JOURNAL) if each.replicas == 1],
    )
    advice = "promise no deadline for erasure until the provider has told you one"
    yield _LAG, "when erased text leaves Kafka", advice, among(Topic.ATTACHMENTS)
    yield "segment.ms", "when old requests leave Kafka", advice, among(*_HOLD_REQUESTS)


def _above(found: Described, setting: str) -> bool:
    wanted = int(CONFIGS[found.topic][setting])
    value = int(found.config.get(setting, wanted))
    return value > wanted or value == -1


def _problem(what: str, setting: str, topics: Sequence[Described]) -> Problem:
    command = topics[0].set_to(setting, CONFIGS[topics[0].topic][setting])
    for_whom = "if the broker allows it" + (", for each of them" if len(topics) > 1 else "")
    return Problem(what, f"{for_whom}: {command}")


def _names(topics: Sequence[Described]) -> str:
    first, *others = (each.name for each in topics)
    return f"{first} and {len(others)} more" if len(others) > 1 else " and ".join([first, *others])


def _days(ms: int) -> str:
    return f"about {-(-ms // _DAY_MS)} days"
