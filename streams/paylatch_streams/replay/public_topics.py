"""Holds the public topics against the events that the publisher's own feeds derive."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Final

from confluent_kafka import Message

from paylatch_schemas import avro
from paylatch_schemas.avro.details import details_in
from paylatch_streams.following.tail import Tail
from paylatch_streams.kafka.cluster import Cluster, offset_of
from paylatch_streams.kafka.headers import headers_of
from paylatch_streams.kafka.topics import MIRRORS, Topic
from paylatch_streams.publisher.feed import Feed, PublicEvent
from paylatch_streams.publisher.feeds import FEEDS
from paylatch_streams.replay.documents import differences
from paylatch_streams.replay.findings import Finding, Findings, Tally
from paylatch_streams.replay.mirrors import MirroredValues, fields_in, gaps_in

_FEED_OF_TOPIC: Final = {feed.topic: feed for feed in FEEDS}
_TABLES: Final = """
    CREATE TABLE expected (topic, id, seq, intent_id, key, value, details, PRIMARY KEY (topic, id));
    CREATE TABLE published (topic, id, source, partition, place, key, value, details, is_early);
    CREATE INDEX published_by_id ON published (topic, id);
"""


class PublicTopics:
    """Call `observe`, then `expect` the rest of the journal, and only then `judge`."""

    def __init__(self, database: sqlite3.Connection, cluster: Cluster, account_id: str) -> None:
        self._database = database
        self._cluster = cluster
        self._account_id = account_id
        database.executescript(_TABLES)

    def expect(self, events: Iterable[PublicEvent]) -> None:
        for event in events:
            about = (event.fields["seq"], event.fields.get("intent_id"))
            details = _comparable(details_in(event.headers().items()))
            record = (event.key.encode(), event.encode(), details)
            self._database.execute(
                "INSERT INTO expected VALUES (?, ?, ?, ?, ?, ?, ?)",
                (event.feed.topic.value, event.id, *about, *record),
            )

    def observe(self) -> None:
        """Reads twice: the second time gets the rest of any transaction that the first cut."""
        cluster = self._cluster
        topics = filter(cluster.exists, (*_FEED_OF_TOPIC, *MIRRORS.values()))
        tail = Tail(cluster, ((t, n) for t in topics for n in range(cluster.partition_count(t))))
        for is_early in (True, False):
            for topic, record in tail.read():
                self._keep(topic, record, is_early=is_early)

    def judge(self, findings: Findings, observed_at_seq: int) -> Tally:
        """The publisher keeps the journal's order, so a gap before a later event is no lag."""
        compared = reached_seq = 0
        mirrored = MirroredValues()
        for topic, event_id, place, is_early, seq, intent_id, *both in self._database.execute(
            "SELECT p.topic, p.id, place, is_early, seq, intent_id,"
            " p.key, p.value, p.details, e.key, e.value, e.details"
            " FROM published p LEFT JOIN expected e ON e.topic = p.source AND e.id = p.id"
            " ORDER BY p.rowid"
        ):
            key, value, details, due_key, due_value, due_details = both
            compared += 1
            if seq is None:
                what = "a record that cannot be read" if event_id is None else f"{event_id:.200}"
                detail = f"{place} holds {what}, which no entry gives"
                findings.add(Finding("extra_event", None, None, detail))
                continue
            if topic in _FEED_OF_TOPIC:
                reached_seq = max(reached_seq, seq if is_early else 0)
                in_value = _altered(_FEED_OF_TOPIC[topic], value, due_value)
            else:
                in_value = mirrored.altered(Topic(topic), value, due_value)
            differing = (
                differences({"key": key}, {"key": due_key})
                or in_value
                or differences({"details": details}, {"details": due_details})
            )
            if differing:
                findings.add(Finding("altered_event", seq, intent_id, f"{place}: {differing}"))

        behind, since_seq = 0, None
        for topic, event_id, seq, intent_id in self._database.execute(
            "SELECT topic, id, seq, intent_id FROM expected e WHERE NOT EXISTS"
            " (SELECT 1 FROM published p WHERE p.topic = e.topic AND p.id = e.id) ORDER BY rowid"
        ):
            if seq <= reached_seq:
                detail = f"{self._cluster.name(topic)} lacks {event_id}"
                detail += f", though the publisher has reached entry {reached_seq}"
                findings.add(Finding("missing_event", seq, intent_id, detail))
            elif seq <= observed_at_seq:
                behind, since_seq = behind + 1, since_seq or seq
        self._judge_gaps_in_mirrors(findings)
        return Tally(compared, behind, since_seq)

    def _judge_gaps_in_mirrors(self, findings: Findings) -> None:
        for mirror in MIRRORS.values():
            for event_id, seq, intent_id, reached_seq in gaps_in(self._database, mirror):
                detail = f"{self._cluster.name(mirror)} lacks {event_id}"
                detail += f", though it has reached entry {reached_seq}"
                findings.add(Finding("missing_event", seq, intent_id, detail))

    def _keep(self, topic: Topic, record: Message, *, is_early: bool) -> None:
        """A consumer may go by the key or by the value, so either makes a record the account's."""
        key, value = record.key() or b"", record.value() or b""
        has_our_key = key.startswith(f"{self._account_id}/".encode())
        if not has_our_key and self._account_id.encode() not in value:
            return
        feed = _FEED_OF_TOPIC.get(topic)
        try:
            fields = avro.decode(feed.subject, value) if feed else fields_in(topic, value)
        except ValueError:
            fields = {}
        if has_our_key or fields.get("account") == self._account_id:
            place = f"{record.topic()}[{record.partition()}]@{offset_of(record)}"
            event_id = None if (said := fields.get("event_id")) is None else str(said)
            source = topic if feed else Topic.SETTLEMENTS
            about = (topic.value, event_id, source.value, record.partition(), place)
            self._database.execute(
                "INSERT INTO published VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*about, key, value, _details_of(record), is_early),
            )


def _comparable(details: dict[str, object]) -> str:
    return json.dumps(details, sort_keys=True)


def _details_of(record: Message) -> str:
    """No header is excused: an older publisher stops at an entry that would give one."""
    try:
        return _comparable(details_in(headers_of(record) or ()))
    except (ValueError, SystemError):
        return "unreadable"


def _altered(feed: Feed, value: bytes, due_value: bytes) -> str:
    """A record of an earlier schema answers only for the fields that it had."""
    if value == due_value:
        return ""
    written = next(r for r in avro.releases() if value.startswith(avro.MARKER + r.fingerprint))
    names = {field["name"] for field in written.schema["fields"]}
    due = {name: v for name, v in avro.decode(feed.subject, due_value).items() if name in names}
    return differences(avro.decode(feed.subject, value), due)
