"""Lifecycle: from a proposal to its postings, and on to everything that follows the journal."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Final

import msgspec
from confluent_kafka import TopicPartition

from benchmarks.throughput import provider
from benchmarks.throughput.audit import Books, audit, committed, require_each_once, require_paid
from benchmarks.throughput.fleet import agent_name
from benchmarks.throughput.meter import Timing, timed
from benchmarks.throughput.rig import TIMEOUT_S, Rig
from benchmarks.throughput.workload import SPREAD, require
from paylatch_schemas import avro
from paylatch_schemas.checkpoints import Notarised, open_note
from paylatch_schemas.entry import unseal
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.notary.keys import read_keys
from paylatch_streams.views.hot import HotReader

FOLLOWERS: Final = ("views", "publisher", "notary")
MOST_OPEN: Final = 2000

_GLANCE_S: Final = 0.025
_NOTARISED: Final = msgspec.json.Decoder(Notarised)


def _size_of(note: str) -> int:
    return int(note.split("\n", 2)[1])


class Lifecycle:
    """Runs the roles, and watches their topics with as little CPU as it can."""

    def __init__(
        self,
        rig: Rig,
        ledgers: int,
        followers: Sequence[str] = FOLLOWERS,
        most_open: int = MOST_OPEN,
    ) -> None:
        self._rig, self._ledgers = rig, ledgers
        self._followers, self._most_open = followers, most_open
        self._provider_record = rig.folder / "provider.txt"
        self.start_settler()
        rig.serve(*followers)
        rig.serve_ledgers(ledgers)
        rig.announce()
        self.fleet = rig.enrol(SPREAD)
        self._settled = self._published = self._progress = 0
        self.settled_after_s = 0.0  # In the latest round.
        self._progress_at = time.monotonic()
        self._last_lines: dict[bytes | None, bytes] = {}
        self._signed: dict[str, int] = {}
        cluster = rig.cluster
        self._producer = cluster.producer({"linger.ms": 5})
        # Few large fetches, where the default would wake the broker at every commit.
        lazy = {"fetch.min.bytes": 1 << 20, "fetch.wait.max.ms": 50, "enable.partition.eof": False}
        self._consumer = cluster.consumer(lazy)
        watched = (Topic.JOURNAL, Topic.SETTLEMENTS, Topic.CHECKPOINTS)
        self._names = [*map(cluster.name, watched)]
        self._consumer.assign(
            [TopicPartition(name, n, 0) for name in self._names for n in range(cluster.shards)]
        )

    def close(self) -> None:
        self._consumer.close()

    def start_settler(self) -> None:
        self._rig.run("settler", provider.__name__, str(self._provider_record))

    def await_settled(self) -> None:
        """Until every intent that the fleet has drawn has settled."""
        self._progress_at = time.monotonic()
        while self._settled < self.fleet.allowed:
            self._glance()

    def pay(self, count: int) -> Timing:
        """The clock stops when the last role has caught up."""
        propose = self._prepare(count)
        with timed(self._rig.pids, count) as timing:
            self._progress_at = started = time.monotonic()
            propose()
            self.await_settled()
            self.settled_after_s = time.monotonic() - started
            self._await_followers()
        lag_s = timing.seconds - self.settled_after_s
        timing.note = f"ledgers: {self._ledgers}; followers done {lag_s:.2f} s after the ledger"
        return timing

    def _prepare(self, count: int) -> Callable[[], None]:
        """What it returns proposes more as others settle."""
        cluster = self._rig.cluster
        records = self.fleet.records(self.fleet.draw(count), cluster.shards)
        topic, earlier = cluster.name(Topic.PROPOSALS), self._settled

        def propose() -> None:
            sent = 0
            while sent < count:
                allowed = self._settled - earlier + self._most_open
                for shard, record in records[sent:allowed]:
                    self._producer.produce(topic, record, partition=shard)
                sent = allowed
                self._producer.poll(0)
                self._glance()

        return propose

    def verify(self) -> Books:
        """Stops the settler, so that the provider's record is complete."""
        rig, cluster = self._rig, self._rig.cluster
        rig.try_the_rules(self.fleet)
        rig.supervisor.hold("settler")
        books = audit(committed(cluster, Topic.JOURNAL), self.fleet, settled=True)
        require_paid(provider.transfers_in(self._provider_record), self.fleet, books)
        heads = {account: seq for account, (seq, _) in books.heads.items()}
        self._progress_at = time.monotonic()
        self._await_followers(heads)
        if "publisher" in self._followers:
            events = (avro.decode("settlement", v) for v in committed(cluster, Topic.SETTLEMENTS))
            published = (event["intent_id"] for event in events)
            require_each_once("each settlement is published", published, self.fleet)
        if "notary" in self._followers:
            keys = [key.verifier for key in read_keys(rig.notary_keys)]
            notes = map(_NOTARISED.decode, committed(cluster, Topic.CHECKPOINTS))
            sizes = {each.account: _size_of(open_note(each.checkpoint, keys)) for each in notes}
            require("every entry is under a signed checkpoint", sizes, heads)
        return books

    def _glance(self, after_s: float = _GLANCE_S) -> None:
        time.sleep(after_s)  # Waiting in `consume` would wake this thread for every record.
        journal, settlements, _ = self._names
        for record in self._consumer.consume(100_000, 0):
            if record.error() is not None:
                continue
            topic, value = record.topic(), record.value() or b""
            if topic == journal:
                self._last_lines[record.key()] = value
                self._settled += b'"payment_settled"' in value
            elif topic == settlements:
                self._published += 1
            else:
                notarised = _NOTARISED.decode(value)
                self._signed[notarised.account] = _size_of(notarised.checkpoint)
        if (progress := self._settled + self._published) != self._progress:
            self._progress, self._progress_at = progress, time.monotonic()
        elif time.monotonic() - self._progress_at > TIMEOUT_S:
            raise TimeoutError(f"stuck at {self._settled} settled and {self._published} published")

    def _await_followers(self, heads: Mapping[str, int] | None = None) -> None:
        heads = heads or {e.account: e.seq for e in map(unseal, self._last_lines.values())}
        if "views" in self._followers:
            asyncio.run(self._await_views(heads))
        while "publisher" in self._followers and self._published < self._settled:
            self._glance()
        for account, seq in heads.items():
            while "notary" in self._followers and self._signed.get(account, 0) < seq:
                self._glance()

    async def _await_views(self, heads: Mapping[str, int]) -> None:
        hot = HotReader(self._rig.servers.redis, self._rig.cluster.incarnation)
        try:
            for agent, account in enumerate(self.fleet.accounts):
                while await hot.allowance(account, agent_name(agent), heads[account]) is None:
                    self._glance()
        finally:
            await hot.close()


@contextmanager
def runs(lifecycle: Lifecycle, seconds: float) -> Iterator[Callable[[], Timing]]:
    """Each call times a round of payments. All are checked at the end."""
    with closing(lifecycle):
        count = round(300 * seconds)
        for share in (0.5, 3):  # Long, since the followers' last second is timed too.
            lifecycle.pay(count)
            count = max(100, round(count / lifecycle.settled_after_s * seconds * share))
        yield partial(lifecycle.pay, count)
        lifecycle.verify()
