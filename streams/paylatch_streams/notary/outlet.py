"""One shard's partition of the checkpoints topic: what it holds, and the one way to add to it."""

import threading
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Final

import msgspec
import structlog
from confluent_kafka import KafkaError, Message

from paylatch_common.closeable import Closeable
from paylatch_schemas.checkpoints import BadNote, Notarised
from paylatch_schemas.commands import AttestJournal, Caller, MarkRestored, Request
from paylatch_schemas.record import canonical
from paylatch_streams.following.follower import Follower, Outdated, RecordMark
from paylatch_streams.kafka.cluster import TIMEOUT_S, Cluster, offset_of
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.kafka.transactions import CommitCheck, join_left_open
from paylatch_streams.notary.claims import Claim

_NOTARISED: Final = msgspec.json.Decoder(Notarised)
_NOTARY: Final = Caller("notary")
_TOPICS: Final = (Topic.JOURNAL, Topic.CHECKPOINTS)

_log: Final = structlog.get_logger()


class Outlet(Closeable):
    """Opening it fences every earlier notary of the shard. Any error ends its life."""

    def __init__(self, cluster: Cluster, shard: int) -> None:
        # The last record that it wrote. All before that had been accounted for by then.
        self.mark: RecordMark | None = None
        self._lost_broker = False  # It may come back with less.
        self._cluster, self._shard = cluster, shard
        cluster.create_missing([Topic.CHECKPOINTS])
        self.topic_ids = cluster.topic_ids(_TOPICS)
        self._producer = cluster.producer(
            {
                "transactional.id": cluster.name(f"notary-{shard}"),
                "transaction.timeout.ms": 10_000,
                "allow.auto.create.topics": False,
                "linger.ms": 20,  # A commit flushes at once, so this only batches.
                "compression.type": "none",
                "error_cb": self._on_error,
            }
        )
        self._producer.init_transactions(TIMEOUT_S)
        partitions = [(Topic.CHECKPOINTS, shard), (Topic.FROM_NOTARY, shard)]
        self._check = CommitCheck(cluster, partitions)
        if join_left_open(cluster, self._producer, partitions):
            self._commit()

    def close(self) -> None:
        self._check.close()
        self._producer.purge()
        self._producer.poll(0)
        del self._producer  # Its callback refers back to this object, which would keep it alive.

    def survey(self, mark: RecordMark | None, stop: threading.Event) -> list[Claim]:
        """Each origin's latest claim, and any that is no smaller. Skips what precedes a mark."""
        by_origin: dict[str, list[Claim]] = {}
        try:
            with Follower(self._cluster, {(Topic.CHECKPOINTS, self._shard): mark}) as topic:
                records = chain.from_iterable(topic.catch_up(stop))
                for claim in filter(None, map(self._claim_in, records)):
                    origin, size, _ = claim.checkpoint
                    kept = [
                        earlier
                        for earlier in by_origin.get(origin, ())
                        if earlier.checkpoint.size >= size
                        and earlier.checkpoint != claim.checkpoint
                    ]
                    by_origin[origin] = [*kept, claim]
        except Outdated:
            return self.survey(None, stop)
        return [claim for claims in by_origin.values() for claim in claims]

    def publish(self, claims: Sequence[Claim], keys: tuple[str, ...]) -> None:
        self._producer.begin_transaction()
        for claim in claims:
            self._producer.produce(
                self._cluster.name(Topic.CHECKPOINTS),
                canonical(Notarised(claim.account, claim.note, keys)),
                key=claim.checkpoint.origin,
                partition=self._shard,
                on_delivery=self._on_delivery,
            )
        self._commit()

    def report_lost(self, claims: Sequence[Claim]) -> None:
        """No reply is asked for: the journal is the answer."""
        self._tell_ledger(
            Request(c.restore_id, _NOTARY, MarkRestored(c.restore_id, c.note), c.account)
            for c in claims
        )

    def attest(self, positions_end: int | None) -> None:
        """Says that every loss that it can see has been reported or, for None, not yet."""
        self._tell_ledger([Request("attest", _NOTARY, AttestJournal(positions_end))])

    def _tell_ledger(self, requests: Iterable[Request]) -> None:
        lane = self._cluster.name(Topic.FROM_NOTARY)
        self._producer.begin_transaction()
        for request in requests:
            self._producer.produce(lane, canonical(request), partition=self._shard)
        self._commit()

    def had_trouble(self) -> bool:
        """It asks Kafka nothing."""
        self._producer.poll(0)
        return self._lost_broker or self._check.has_failed

    def is_as_it_was(self) -> bool:
        if self.had_trouble() or self._cluster.topic_ids(_TOPICS) != self.topic_ids:
            return False
        end = self._cluster.end_offset(Topic.CHECKPOINTS, self._shard)
        return self.mark is None or self.mark.offset < end

    def _commit(self) -> None:
        self._producer.commit_transaction(TIMEOUT_S)
        self._check.note_commit()
        self._producer.poll(0)

    def _claim_in(self, record: Message) -> Claim | None:
        try:
            notarised = _NOTARISED.decode(record.value() or b"")
            return Claim.of(notarised.account, notarised.checkpoint)
        except (msgspec.DecodeError, UnicodeError, RecursionError, BadNote) as cause:
            _log.error(
                "the checkpoints topic holds a record that is not a checkpoint",
                offset=offset_of(record),
                cause=str(cause),
            )
            return None

    def _on_delivery(self, error: KafkaError | None, record: Message) -> None:
        if error is None:
            self.mark = RecordMark.at(record)

    def _on_error(self, _error: KafkaError) -> None:
        self._lost_broker = True
