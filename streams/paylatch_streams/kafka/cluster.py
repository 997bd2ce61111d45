"""One ledger's place on a Kafka cluster: its topics, its identity, and clients for them."""

import logging
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Final, Literal, get_args

import msgspec
from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, TopicMetadata  # type: ignore[attr-defined]

from paylatch_streams.kafka.connection import Unavailable as Unavailable
from paylatch_streams.kafka.connection import connection_config, require_access
from paylatch_streams.kafka.creation import Creation
from paylatch_streams.kafka.identity import (
    Identity,
    RestoreState,
    Restoring,
    how_to_finish,
    read_identity,
)
from paylatch_streams.kafka.renewed import Renewed
from paylatch_streams.kafka.topics import CONFIGS, OPTIONAL, Replication, Topic
from paylatch_streams.settings import Settings

TIMEOUT_S: Final = 10.0

# A fetch is answered as soon as there is a record, so a long one delays none. But until then
# no other partition can join it, and an end is not reported: so it suits one partition alone.
LONG_FETCH: Final = {"fetch.wait.max.ms": 5000}

Partition = tuple[Topic, int]
Isolation = Literal["read_committed", "read_uncommitted"]

_QUERY_TIMEOUT_S: Final = 2.0


class _OncePerInterval(logging.Filter):
    """While a broker is down, every client reports it many times a second."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created < self._quiet_until:
            return False
        self._quiet_until = record.created + 5
        return True


_LIBRDKAFKA: Final = logging.getLogger("librdkafka")
_LIBRDKAFKA.addFilter(_OncePerInterval())


class JournalLost(Exception):
    """Starting afresh would forget which intents are paid, so only an operator may choose it."""


class NoLedger(Exception):
    """The cluster answers, and holds no ledger under this topic prefix."""


class RestoreUnfinished(JournalLost):
    """The journal may be partial, or an account not yet held."""


class Occupied(Exception):
    """A backup is restored only where the topic prefix has no topic yet."""


class Cluster:
    def __init__(
        self,
        settings: Settings,
        *,
        read_only: bool = False,
        restoring: Restoring | None = None,
        replication: Replication | None = None,
    ) -> None:
        """Makes any topic that is missing. Raises Denied, KafkaException or Unavailable.

        With `read_only` it makes and writes nothing, and raises NoLedger if there is none.
        """
        self.settings = settings
        self.listed_topics: Mapping[str, TopicMetadata] = {}  # As of the latest look.
        self.refused_settings: set[str] = set()  # Of the topics that this object has made.
        self._replication = replication
        require_access(settings, TIMEOUT_S)
        self._admin = Renewed(self._new_admin)
        self._offsets = {
            isolation: Renewed(partial(self._new_offset_reader, isolation))
            for isolation in get_args(Isolation)
        }
        self._asking = ThreadPoolExecutor(4, thread_name_prefix="end-offsets")
        self._queries: dict[Partition, Future[int]] = {}
        from_file = restoring is not None and restoring.ledger_id is not None
        if from_file and (taken := next(filter(self.exists, Topic), None)):
            raise Occupied(f"the topic {self.name(taken)} exists")
        if read_only:
            self._require_ledger()
        else:
            self._create([Topic.IDENTITY], partitions=1)
        identity, self.restore = self._read_identity(restoring)
        self._check_restore(restoring)
        self.ledger_id, self.shards = identity.ledger_id, identity.shards
        self.journal_id = identity.journal_id
        self._check_journal(identity)
        if not read_only:
            self.create_missing(topic for topic in Topic if topic not in OPTIONAL)

    @property
    def admin(self) -> AdminClient:
        return self._admin.client

    @property
    def incarnation(self) -> str:
        """Names what is cached outside Kafka. A restore keeps the ID, but not all that followed."""
        return self.ledger_id if self.restore is None else f"{self.ledger_id}-{self.restore.id}"

    def exists(self, topic: Topic, timeout_s: float = TIMEOUT_S) -> bool:
        return self.name(topic) in self._list_topics(timeout_s)

    def create_missing(self, topics: Iterable[Topic]) -> None:
        made_once = (Topic.IDENTITY, Topic.JOURNAL)
        self._create((topic for topic in topics if topic not in made_once), self.shards)

    def name(self, suffix: str) -> str:
        """The name of one of this ledger's topics, groups or transactional IDs."""
        return f"{self.settings.topic_prefix}.{suffix}"

    def producer(self, extra: Mapping[str, Any] | None = None) -> Producer:
        defaults = {"enable.idempotence": True, "linger.ms": 0, "compression.type": "lz4"}
        return Producer(self._config({**defaults, **(extra or {})}))

    def consumer(self, extra: Mapping[str, Any] | None = None) -> Consumer:
        defaults = {
            "group.id": self.name("reader"),  # Required, but unused by a reader that assigns.
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 1000,
            "fetch.queue.backoff.ms": 10,
            "fetch.error.backoff.ms": 100,
            "queued.max.messages.kbytes": 8192,
        }
        return Consumer(self._config({**defaults, **(extra or {})}))

    def topic_id(self, topic: Topic) -> str:
        """Changes when a topic is made anew, which makes every offset in it meaningless."""
        return self.topic_ids([topic])[0]

    def topic_ids(self, topics: Sequence[Topic]) -> list[str]:
        names = [self.name(topic) for topic in topics]
        deadline = time.monotonic() + TIMEOUT_S

        def describe(admin: AdminClient) -> list[str]:
            asked = admin.describe_topics(TopicCollection(names), request_timeout=_QUERY_TIMEOUT_S)
            return [str(asked[name].result().topic_id) for name in names]

        while True:
            try:
                return self._admin.ask(describe)
            except KafkaException as error:
                if error.args[0].code() != KafkaError._TIMED_OUT or time.monotonic() > deadline:
                    raise

    def partition_count(self, topic: Topic) -> int:
        name = self.name(topic)
        return len(self._list_topics()[name].partitions)

    def ask_end_offset(self, topic: Topic, partition: int) -> Future[int]:
        """The end counts open transactions: a commit is acknowledged before it is readable."""
        query = self._queries.get((topic, partition))
        if query is None or query.running() or query.done():  # Else share one yet to start.
            query = self._asking.submit(self._query_end_offset, topic, partition)
            self._queries[topic, partition] = query
        return query

    def end_offset(self, topic: Topic, partition: int) -> int:
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            try:
                return self.ask_end_offset(topic, partition).result()
            except KafkaException:  # A new topic has no leader for a moment.
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def ends(self, partitions: Iterable[Partition], isolation: Isolation) -> dict[Partition, int]:
        """In one request. To `read_committed`, a partition ends where an open transaction began."""
        wanted = {(self.name(topic), number): (topic, number) for topic, number in partitions}
        latest = [TopicPartition(*named, OFFSET_END) for named in wanted]

        def query(consumer: Consumer) -> dict[Partition, int]:
            found = consumer.offsets_for_times(latest, _QUERY_TIMEOUT_S)
            # Raised in here to renew the client, which would remember a topic as missing.
            if error := next((each.error for each in found if each.error), None):
                raise KafkaException(error)
            return {wanted[each.topic, each.partition]: each.offset for each in found}

        return self._offsets[isolation].ask(query)

    def _query_end_offset(self, topic: Topic, partition: int) -> int:
        # Not the admin client's `list_offsets`, which is fenced for good by a change of leader.
        wanted = TopicPartition(self.name(topic), partition)
        offsets = self._offsets["read_uncommitted"]
        return offsets.ask(lambda c: c.get_watermark_offsets(wanted, timeout=_QUERY_TIMEOUT_S))[1]

    # Nothing polls these two, so their log lines would pile up unread.
    def _new_admin(self) -> AdminClient:
        return AdminClient(self._config({"log_level": 0}))

    def _new_offset_reader(self, isolation: Isolation) -> Consumer:
        return self.consumer({"isolation.level": isolation, "log_level": 0})

    def _config(self, extra: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "logger": _LIBRDKAFKA,
            "log_level": 3,
            "socket.nagle.disable": True,
            "reconnect.backoff.max.ms": 500,
            "retry.backoff.ms": 5,
            "retry.backoff.max.ms": 250,
            "topic.metadata.refresh.fast.interval.ms": 50,
            **extra,
            **connection_config(self.settings),  # Last, so that the user's properties hold.
        }

    def _list_topics(self, timeout_s: float = TIMEOUT_S) -> Mapping[str, TopicMetadata]:
        # Asks for all topics, because a broker may make one that is asked for by name.
        self.listed_topics = listed = self.admin.list_topics(timeout=timeout_s).topics
        return listed

    def _create(self, topics: Iterable[Topic], partitions: int) -> None:
        existing = self._list_topics()
        replicas, min_isr = self._replication or (None, None)
        in_sync = {"min.insync.replicas": str(min_isr)} if min_isr else {}
        missing = {
            self.name(topic): {**CONFIGS[topic], **in_sync}
            for topic in topics
            if self.name(topic) not in existing
        }
        if not missing:
            return
        self.refused_settings |= Creation(self.admin, partitions, replicas).make(missing)
        # Brokers learn of a topic a moment after the controller has made it.
        deadline = time.monotonic() + TIMEOUT_S
        while not missing.keys() <= self._list_topics().keys():
            if time.monotonic() > deadline:
                raise Unavailable("the new topics have not appeared")
            time.sleep(0.05)

    def _require_ledger(self) -> None:
        if not self.exists(Topic.IDENTITY, TIMEOUT_S / 2) or not self.end_offset(Topic.IDENTITY, 0):
            raise NoLedger(
                f"Kafka at {self.settings.kafka} holds no ledger under the topic prefix "
                f"{self.settings.topic_prefix!r}"
            )

    def _check_journal(self, identity: Identity) -> None:
        name = self.name(Topic.JOURNAL)
        if not self.exists(Topic.JOURNAL) or self.topic_id(Topic.JOURNAL) != identity.journal_id:
            raise JournalLost(
                f"{name} is no longer the topic that ledger {identity.ledger_id} wrote. Restore "
                "it, or start a new ledger under another PAYLATCH_TOPIC_PREFIX"
            )

    def _check_restore(self, ours: Restoring | None) -> None:
        found = self.restore
        if ours is not None and ours.ledger_id is not None:
            if found is None or found.id != ours.id:
                raise Occupied("a role or another restore has just made the topics")
        elif found is not None and not (found.finished or (ours and found.in_place)):
            raise RestoreUnfinished(how_to_finish(found, self.settings.topic_prefix))

    def _read_identity(self, restoring: Restoring | None) -> tuple[Identity, RestoreState | None]:
        """Roles that start together may each write one. The first record stands."""
        name = self.name(Topic.IDENTITY)
        if (end := self.end_offset(Topic.IDENTITY, 0)) == 0:
            producer = self.producer({"enable.idempotence": False})
            self._create([Topic.JOURNAL], self.settings.shards)
            self.end_offset(Topic.JOURNAL, 0)  # Waits until the broker knows the new topic.
            shards, journal_id = self.partition_count(Topic.JOURNAL), self.topic_id(Topic.JOURNAL)
            restore_id, ledger_id = restoring or (None, None)
            proposal = Identity(ledger_id or secrets.token_hex(8), shards, journal_id, restore_id)
            producer.produce(name, msgspec.json.encode(proposal), partition=0)
            producer.flush(TIMEOUT_S)
        records: list[Message] = []
        consumer = self.consumer({"enable.partition.eof": False, "auto.offset.reset": "error"})
        try:
            consumer.assign([TopicPartition(name, 0, 0)])
            while not records or offset_of(records[-1]) + 1 < end:
                record = consumer.poll(TIMEOUT_S)
                error = None if record is None else record.error()
                if error is not None and error.code() == KafkaError._AUTO_OFFSET_RESET:
                    raise JournalLost(f"the start of {name} has been deleted. Restore a backup")
                if record is None or error is not None:
                    raise Unavailable(f"{name} could not be read")
                records.append(record)
        finally:
            consumer.close()
        return read_identity(records)


def poll_batch(consumer: Consumer, limit: int, timeout_s: float) -> list[Message]:
    """Returns as soon as there is anything, where `consume` would wait for a full batch."""
    first = consumer.poll(timeout_s)
    if first is None:
        return []
    batch = [first, *consumer.consume(limit - 1, 0)]
    for error in filter(None, map(Message.error, batch)):
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise KafkaException(error)
    return batch


def is_end(message: Message) -> bool:
    error = message.error()
    return error is not None and error.code() == KafkaError._PARTITION_EOF


def answer_of(end: Future[int] | None) -> int | None:
    """What `ask_end_offset` has given by now, if anything."""
    return end.result() if end and end.done() and end.exception() is None else None


def offset_of(message: Message) -> int:
    offset = message.offset()
    if offset is None:
        raise ValueError("the message has no offset")
    return offset
