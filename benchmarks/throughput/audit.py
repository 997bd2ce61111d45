"""Judges a run by what it left in the journal, without the ledger's own state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from benchmarks.throughput.fleet import Fleet, terms_of
from benchmarks.throughput.workload import Intent, require
from paylatch_schemas import events
from paylatch_schemas.entry import GENESIS, unseal
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic

Transfer = tuple[str, str, int]  # A provider key, an intent ID and an amount.


@dataclass
class Books:
    """What a journal says, once `audit` has accepted it."""

    heads: dict[str, tuple[int, str]] = field(default_factory=dict)
    transfers: list[Transfer] = field(default_factory=list)
    journal_bytes: int = 0


def committed(cluster: Cluster, topic: Topic) -> Iterator[bytes]:
    for shard in range(cluster.shards):
        partition, end = (topic, shard), cluster.end_offset(topic, shard)
        with Reader(cluster, {partition: 0}) as reader:
            while reader.positions[partition] < end:
                yield from (record.value() or b"" for record in reader.read().get(partition, ()))


def require_each_once(what: str, found: Iterable[object], expected: Iterable[object]) -> None:
    surplus = Counter(found)
    surplus.subtract(expected)
    require(f"{what} exactly once", {item: n for item, n in surplus.items() if n}, {})


def audit(lines: Iterable[bytes], fleet: Fleet, *, settled: bool) -> Books:
    """Raises Wrong, or BrokenJournal for an entry that does not match its hash."""
    books, intents = Books(), {**fleet.allowed, **fleet.denied}
    seen: dict[type, list[str]] = {
        events.PaymentProposed: [],
        events.PaymentAuthorized: [],
        events.PaymentDenied: [],
        events.PaymentSettled: [],
    }
    used: Counter[int] = Counter()
    months: set[str] = set()
    for line in lines:
        entry = unseal(line)
        seq, head = books.heads.get(entry.account, (0, GENESIS))
        require("each entry follows the last", (entry.seq, entry.prev), (seq + 1, head))
        books.heads[entry.account] = (entry.seq, entry.hash)
        books.journal_bytes += len(line)
        for event in entry.events:
            if not isinstance(event, events.PaymentFact) or type(event) not in seen:
                continue
            require("only what was proposed is journaled", event.intent_id in intents, True)
            intent = intents[event.intent_id]
            seen[type(event)].append(intent.id)
            if isinstance(event, events.PaymentProposed):
                require("the terms are as proposed", event.terms, terms_of(intent))
                figures = event.decision.figures
                months.add(figures.day[:7])
                if len(months) == 1:  # A new month forgets what has settled.
                    require("reservations add up", figures.monthly_used_minor, used[intent.agent])
            elif isinstance(event, events.PaymentAuthorized):
                used[intent.agent] += intent.amount_minor
            elif isinstance(event, events.PaymentSettled):
                moved = sorted(posting.amount_minor for posting in event.postings)
                require("postings add up", moved, [-intent.amount_minor, intent.amount_minor])
                books.transfers.append((event.key, intent.id, intent.amount_minor))

    nothing: Mapping[str, Intent] = {}
    for kind, expected in (
        (events.PaymentProposed, intents),
        (events.PaymentAuthorized, fleet.allowed),
        (events.PaymentDenied, fleet.denied),
        (events.PaymentSettled, fleet.allowed if settled else nothing),
    ):
        require_each_once(events.snake_case(kind.__name__), seen[kind], expected.keys())
    return books
