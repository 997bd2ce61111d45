"""Judges a run by what it left in the journal, without the ledger's own state."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from benchmarks.throughput.fleet import Fleet, terms_of
from benchmarks.throughput.workload import Wrong, require
from paylatch_schemas import events
from paylatch_schemas.entry import GENESIS, unseal
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import Reader
from paylatch_streams.kafka.topics import Topic

Transfer = tuple[str, str, int]  # A provider key, an intent ID and an amount.


@dataclass
class Books:
    """What a journal says, once `audit` has accepted it."""

    transfers: "array[int]"  # The hash of each settled intent's transfer, by its number.
    heads: dict[str, tuple[int, str]] = field(default_factory=dict)
    journal_bytes: int = 0


class Tally:
    """How often each of a fleet's intents was seen, in a byte for each."""

    def __init__(self, what: str, fleet: Fleet) -> None:
        self._what, self._allowed = what, fleet.allowed
        self._counts = bytearray(fleet.allowed + len(fleet.denied))

    def add(self, number: int) -> None:
        if self._counts[number]:
            raise Wrong(f"{self._what} exactly once: found intent {number} twice")
        self._counts[number] = 1

    def require(self, *, allowed: bool, denied: bool) -> None:
        """Each intent of the kinds that are named was seen, and no other."""
        parts = (allowed, self._counts[: self._allowed]), (denied, self._counts[self._allowed :])
        for is_expected, counts in parts:
            require(f"{self._what} exactly once", counts.count(1), len(counts) * is_expected)


def committed(cluster: Cluster, topic: Topic) -> Iterator[bytes]:
    for shard in range(cluster.shards):
        partition, end = (topic, shard), cluster.end_offset(topic, shard)
        with Reader(cluster, {partition: 0}) as reader:
            while reader.positions[partition] < end:
                yield from (record.value() or b"" for record in reader.read().get(partition, ()))


def require_each_once(what: str, intent_ids: Iterable[str], fleet: Fleet) -> None:
    """Of the allowed intents."""
    tally = Tally(what, fleet)
    for intent_id in intent_ids:
        tally.add(fleet.find(intent_id)[0])
    tally.require(allowed=True, denied=False)


def require_paid(paid: Iterable[Transfer], fleet: Fleet, books: Books) -> None:
    tally = Tally("the provider paid each", fleet)
    for transfer in paid:
        tally.add(number := fleet.find(transfer[1])[0])
        require("the provider paid as the journal says", hash(transfer), books.transfers[number])
    tally.require(allowed=True, denied=False)


def audit(lines: Iterable[bytes], fleet: Fleet, *, settled: bool) -> Books:
    """Raises Wrong, or BrokenJournal for an entry that does not match its hash."""
    books = Books(array("q", [0]) * (fleet.allowed + len(fleet.denied)))
    expected: dict[type, tuple[bool, bool]] = {  # Of the allowed intents, and of the denied.
        events.PaymentProposed: (True, True),
        events.PaymentAuthorized: (True, False),
        events.PaymentDenied: (False, True),
        events.PaymentSettled: (settled, False),
    }
    seen = {kind: Tally(events.snake_case(kind.__name__), fleet) for kind in expected}
    used: Counter[int] = Counter()
    months: set[str] = set()
    find = lru_cache(1)(fleet.find)  # A proposal and its ruling are neighbours.
    for line in lines:
        entry = unseal(line)
        seq, head = books.heads.get(entry.account, (0, GENESIS))
        require("each entry follows the last", (entry.seq, entry.prev), (seq + 1, head))
        books.heads[entry.account] = (entry.seq, entry.hash)
        books.journal_bytes += len(line)
        for event in entry.events:
            if type(event) not in seen or not isinstance(event, events.PaymentFact):
                continue
            number, intent = find(event.intent_id)
            seen[type(event)].add(number)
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
                books.transfers[number] = hash((event.key, intent.id, intent.amount_minor))
    for kind, (allowed, denied) in expected.items():
        seen[kind].require(allowed=allowed, denied=denied)
    return books
