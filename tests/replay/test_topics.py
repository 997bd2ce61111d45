"""`paylatch replay --kafka` on topics and Redis keys that the test fills itself."""

import os
import socket

import pytest
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from paylatch_schemas.avro.confluent import framed
from paylatch_schemas.entry import unseal
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.kafka.topics import MIRRORS, Topic
from paylatch_streams.publisher.feed import apply_and_derive
from paylatch_streams.publisher.feeds import FEEDS
from paylatch_streams.publisher.mirrors.forms import as_json
from paylatch_streams.views.hot import HotWriter
from tests.audit.journals import forged
from tests.cli.terminal import refused
from tests.core import harness
from tests.replay.journals import replayed


@pytest.fixture(scope="module")
def cluster(new_cluster):
    made = new_cluster()
    made.create_missing(MIRRORS.values())
    return made


class Scene:
    """An account of its own, with two settled payments, of which nothing is published yet."""

    def __init__(self, cluster):
        self.cluster, self.account = cluster, f"acme-{os.urandom(4).hex()}"
        ledger = harness.Ledger.ready()
        ledger.pay("a")
        ledger.pay("b", "41", metadata=(("team", "kitchen"),))
        names = {"account": self.account, "ledger_id": cluster.ledger_id}
        self.lines = forged(ledger.lines, lambda entries: [each.update(names) for each in entries])
        self.replica = Replica(cluster.ledger_id, MemoryRows())
        entries = map(unseal, self.lines)
        self.events = [e for each in entries for e in apply_and_derive(self.replica, each, FEEDS)]
        self.settlement = next(e for e in self.events if e.feed.topic is Topic.SETTLEMENTS)
        self.journal(self.lines)
        prefix = ("--topic-prefix", cluster.settings.topic_prefix)
        self.source = ("--kafka", cluster.settings.kafka, *prefix, "--account", self.account)

    def produce(self, records):
        producer = self.cluster.producer({"enable.idempotence": False})
        for topic, key, value, *headers in records:
            producer.produce(self.cluster.name(topic), value, key=key, headers=dict(*headers))
        assert producer.flush(10) == 0

    def journal(self, lines):
        self.produce((Topic.JOURNAL, self.account, line) for line in lines)

    def publish(self, events):
        self.produce((each.feed.topic, each.key, each.encode(), each.headers()) for each in events)

    def mirror(self, mirror, events, schema_id=7):
        recode = as_json if mirror is Topic.SETTLEMENTS_JSON else lambda v: framed(v, schema_id)
        self.produce((mirror, each.key, recode(each.encode()), each.headers()) for each in events)

    def settlement_with(self, **fields):
        return replace(self.settlement, fields=self.settlement.fields | fields)

    def compare(self, *more):
        return replayed(*self.source, "--compare", *more)


@pytest.fixture
def scene(cluster):
    return Scene(cluster)


def kinds(answer):
    return [finding["kind"] for finding in answer["findings"]]


def test_repeats_and_foreign_bytes_are_no_finding(scene):
    scene.journal([b"not an entry", *scene.lines[-2:]])
    scene.publish(scene.events * 2)

    answer = scene.compare()

    assert (answer["findings"], answer["seq"]) == ([], len(scene.lines))
    assert answer["compared"]["topics"]["compared"] == 2 * len(scene.events)
    assert answer["compared"]["topics"]["behind"] == 0


def test_a_publisher_that_lags_is_no_finding(scene):
    published = [event for event in scene.events if event.fields["intent_id"] == "a"]
    rest = scene.events[len(published) :]
    scene.publish(published)

    answer = scene.compare()

    tally = answer["compared"]["topics"]
    assert answer["findings"] == []
    assert (tally["behind"], tally["behind_since_seq"]) == (len(rest), rest[0].fields["seq"])


def test_an_event_that_was_skipped_is_found(scene):
    scene.publish(event for event in scene.events if event is not scene.settlement)

    [finding] = scene.compare()["findings"]

    assert (finding["kind"], finding["intent_id"]) == ("missing_event", "a")


def test_forged_settlements_are_found(scene):
    invented, altered = scene.settlement_with(event_id="x"), scene.settlement_with(amount_minor=7)
    scene.publish([*scene.events, invented, altered])
    scene.produce([(Topic.SETTLEMENTS, "another/key", invented.encode())])
    scene.produce([(Topic.SETTLEMENTS, invented.key, b"not avro")])

    answer = scene.compare()

    assert kinds(answer) == ["extra_event", "altered_event", "extra_event", "extra_event"]
    assert "amount_minor is 7, not 4000" in answer["findings"][1]["detail"]


def test_details_that_were_changed_dropped_added_or_damaged_are_found(scene):
    plain, labelled = (each for each in scene.events if each.feed.topic is Topic.SETTLEMENTS)
    other = {"metadata": {"team": "sales"}}
    forgeries = [replace(labelled, details=other), replace(labelled, details={})]
    scene.publish([*scene.events, *forgeries, replace(plain, details=other)])
    scene.produce([(Topic.SETTLEMENTS, plain.key, plain.encode(), {"details": b"["})])

    answer = scene.compare()

    assert kinds(answer) == ["altered_event"] * 4
    assert [finding["intent_id"] for finding in answer["findings"]] == ["b", "b", "a", "a"]
    assert all(word in answer["findings"][0]["detail"] for word in ("sales", "kitchen"))


@pytest.mark.parametrize("mirror", MIRRORS.values())
def test_a_mirror_may_lag_and_may_not_skip_or_differ(scene, mirror):
    plain, labelled = (each for each in scene.events if each.feed.topic is Topic.SETTLEMENTS)
    scene.publish(scene.events)
    scene.mirror(mirror, [labelled])
    [gap] = scene.compare()["findings"]
    assert (gap["kind"], gap["intent_id"], mirror in gap["detail"]) == ("missing_event", "a", True)

    forged = [scene.settlement_with(amount_minor=7), replace(labelled, details={})]
    scene.mirror(mirror, [plain, *forged, scene.settlement_with(event_id="x")])
    scene.produce([(mirror, plain.key, b"{")])
    answer = scene.compare()

    assert kinds(answer) == ["altered_event"] * 2 + ["extra_event"] * 2
    assert "amount_minor is 7, not 4000" in answer["findings"][0]["detail"]


def test_a_mirror_that_stopped_is_no_finding_but_a_second_schema_id_is(scene):
    scene.publish(scene.events)
    scene.mirror(Topic.SETTLEMENTS_CONFLUENT, [scene.settlement])
    assert scene.compare()["findings"] == []

    scene.mirror(Topic.SETTLEMENTS_CONFLUENT, [scene.settlement], schema_id=8)
    [finding] = scene.compare()["findings"]
    assert "schema_id is 8, not 7" in finding["detail"]


def test_redis_may_lag_and_may_not_disagree(scene, redis_url):
    def mirror(lines, spoil=lambda _: None):
        replica = Replica(scene.cluster.ledger_id, MemoryRows())
        for line in lines:
            replica.apply(unseal(line))
        spoil(replica.account(scene.account))
        writer = HotWriter(redis_url, scene.cluster.incarnation, 0, replica)
        writer.keep_whole()
        writer.close()
        return scene.compare("--redis", redis_url)

    def spoil(account):
        account.spend_of("ops", "EUR").reserved_minor += 1

    lagging = mirror(scene.lines[:-3])
    tally = lagging["compared"]["redis"]
    assert (lagging["findings"], tally["compared"], tally["behind"]) == ([], 1, 1)
    assert kinds(mirror(scene.lines[:-1], spoil)) == ["view_differs"]


def test_a_second_entry_with_the_same_seq_breaks_the_chain(scene):
    scene.journal(forged(scene.lines, lambda entries: entries[-1].update(actor="ledger"))[-1:])

    answer = replayed(*scene.source)

    assert (answer["intact"], answer["seq"]) == (False, len(scene.lines))


def test_it_creates_nothing_and_names_a_wrong_prefix_or_account(scene, kafka):
    admin, prefix = AdminClient({"bootstrap.servers": kafka}), scene.cluster.settings.topic_prefix

    def made():
        groups = [group.group_id for group in admin.list_consumer_groups().result().valid]
        return {n for n in (*admin.list_topics(timeout=10).topics, *groups) if n.startswith(prefix)}

    before = made()
    scene.compare()
    assert "holds no ledger" in refused("replay", *scene.source, "--topic-prefix", f"{prefix}-x")
    assert "holds no account 'nobody'" in refused("replay", *scene.source, "--account", "nobody")
    assert made() == before


def test_an_address_where_nothing_answers_is_named(scene):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"

        assert f"Kafka at {address}" in refused("replay", *scene.source, "--kafka", address)
        redis = ("--compare", "--redis", f"redis://{address}")
        assert "Redis cannot be read" in refused("replay", *scene.source, *redis)
