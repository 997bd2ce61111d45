"""The notary on a real broker."""

import shutil
import threading
from contextlib import closing

import msgspec
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from structlog.testing import capture_logs

from paylatch_schemas import commands as c
from paylatch_schemas.checkpoints import BadNote, Checkpoint, VerifierKey, open_note
from paylatch_schemas.entry import BrokenJournal, unseal
from paylatch_schemas.events import JournalRestored
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.service import run_ledger
from paylatch_streams.notary.claims import Claim
from paylatch_streams.notary.keys import new_key_line, read_keys
from paylatch_streams.notary.outlet import Outlet
from paylatch_streams.notary.register import Register
from paylatch_streams.notary.service import notarise_shard
from tests.core.harness import OPERATOR, Ledger, digest
from tests.notary.scene import Scene, root, running
from tests.waiting import eventually

ORIGIN = "paylatch/test-ledger/acme"


def history(*payees):
    """Accounts acme and bolt. Two histories agree for as long as their payees do."""
    ledger = Ledger.ready()
    ledger.do(c.OpenAccount("UTC", (), digest("bolt")), OPERATOR, account="bolt")
    for payee in payees:
        ledger.save_payee(payee)
    return ledger


@pytest.fixture
def make_scene(kafka, tmp_path):
    key_file = tmp_path / "notary.keys"
    key_file.write_text(new_key_line())
    return lambda lines, disk="disk": Scene(kafka, tmp_path / disk, key_file, lines)


@pytest.fixture(scope="module")
def past(kafka, tmp_path_factory):
    """A notary that signed history("a", "b"), and has stopped."""
    folder = tmp_path_factory.mktemp("past")
    (folder / "notary.keys").write_text(new_key_line())
    lines = history("a", "b").lines
    scene = Scene(kafka, folder / "disk", folder / "notary.keys", lines)
    with scene.notary():
        scene.signed(lines)
    return scene


@pytest.fixture
def bring_back(past, kafka, tmp_path):
    def scene_with(lines, kept):
        scene = Scene(kafka, tmp_path / "disk", past.key_file, lines)
        if kept == "disk":
            shutil.copytree(past.cluster.settings.data, tmp_path / "disk")
            # A broker that is rolled back keeps its topics' IDs, so they give no warning.
            scene.cluster.topic_ids = past.cluster.topic_ids
        else:
            scene.write(Topic.CHECKPOINTS, past.values(Topic.CHECKPOINTS))
        return scene

    return scene_with


def critical(logs):
    return [line for line in logs if line["log_level"] == "critical"]


def test_checkpoints_follow_the_journal_through_repeats_restarts_and_a_lost_disk(make_scene):
    ledger = history()
    scene = make_scene([])

    def pay(intent_id):
        before = len(ledger.lines)
        ledger.pay(intent_id)
        scene.write(Topic.JOURNAL, ledger.lines[before:])

    with capture_logs() as logs:
        with scene.notary():
            scene.write(Topic.JOURNAL, [*ledger.lines, b"not an entry", *ledger.lines[1:3]])
            assert scene.signed(ledger.lines).origin == ORIGIN
            assert scene.signed(ledger.lines, "bolt").origin == "paylatch/test-ledger/bolt"
            pay("inv-1")
            scene.signed(ledger.lines)
        pay("inv-2")
        logs.clear()
        with scene.notary():
            scene.signed(ledger.lines)
        # From its bookmark, it did not meet the foreign record again.
        assert not [line for line in logs if "not an entry" in line["event"]]

        shutil.rmtree(scene.cluster.settings.data)
        scene.write(Topic.CHECKPOINTS, [b"not a checkpoint"])
        pay("inv-3")
        with scene.notary():
            scene.signed(ledger.lines)

    own = [line for line in ledger.lines if unseal(line).account == "acme"]
    assert all(each == (ORIGIN, each.size, root(own[: each.size])) for each in scene.checkpoints())
    assert scene.records(Topic.CHECKPOINTS)[0].key().startswith(b"paylatch/test-ledger/")
    assert scene.requests() == []
    assert critical(logs) == []


def test_a_ledgers_marker_is_answered_without_waiting_for_the_idle_check(make_scene, monkeypatch):
    monkeypatch.setattr("paylatch_streams.notary.service.IDLE_CHECK_S", 3600)
    scene = make_scene(history().lines)

    def attested():
        told = (
            msgspec.json.decode(each, type=c.Request) for each in scene.values(Topic.FROM_NOTARY)
        )
        return [
            each.command.positions_end for each in told if each.command.positions_end is not None
        ]

    with scene.notary():
        eventually(attested)
        producer = scene.cluster.producer()
        producer.produce(scene.cluster.name(Topic.POSITIONS), b"", key="positions", partition=0)
        assert producer.flush(20) == 0
        eventually(lambda: attested() == [0, 1])


def test_a_deleted_topic_is_filled_again(make_scene, kafka, monkeypatch):
    monkeypatch.setattr("paylatch_streams.notary.service.IDLE_CHECK_S", 0.5)
    lines = history().lines
    scene = make_scene(lines)
    admin, name = AdminClient({"bootstrap.servers": kafka}), scene.cluster.name(Topic.CHECKPOINTS)
    with scene.notary():
        signed = scene.signed(lines)
        admin.delete_topics([name])[name].result()
        assert eventually(scene.checkpoints) == [signed]


def test_a_second_notary_fences_the_first(make_scene):
    lines = history("a").lines
    scene = make_scene(lines)
    checkpoint = Checkpoint(ORIGIN, 1, root(lines[:1]))
    note = f"{checkpoint.text}\n{read_keys(scene.key_file)[0].signature_line(checkpoint.text)}"
    with Outlet(scene.cluster, 0) as first, scene.notary():
        signed = scene.signed(lines)
        with pytest.raises(KafkaException, match=r"(?i)fenced"):
            first.publish([Claim.of("acme", note)], ())
    assert set(scene.checkpoints()) == {signed}


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda a, b: [*a[:-2], a[-1]], "the entries between are missing"),
        (lambda a, b: [*a, b[-2]], "differs from the entry that already has this seq"),
    ],
    ids=["gap", "false repeat"],
)
def test_nothing_is_signed_of_a_broken_journal(make_scene, tmp_path, spoil, fault):
    scene = make_scene(spoil(history("a", "b").lines, history("x", "y").lines))
    with (
        Store(tmp_path / "cache") as store,
        closing(Register(tmp_path)) as register,
        pytest.raises(BrokenJournal, match=fault),
    ):
        notarise_shard(scene.cluster, register, scene.key_file, 0, store, threading.Event())
    assert scene.values(Topic.CHECKPOINTS) == []


@pytest.mark.parametrize("kept", ["disk", "topic"])
@pytest.mark.parametrize("payees", ["a", "axy"], ids=["rolled back", "rewritten"])
def test_a_fork_ends_its_origin_and_stops_no_other_account(past, bring_back, kept, payees):
    ledger, lost = history(*payees), past.notarised()[-1].checkpoint
    scene = bring_back(ledger.lines, kept)
    copied, copied_of_bolt = scene.checkpoints(), scene.checkpoints("bolt")
    with capture_logs() as logs, scene.notary():
        request = eventually(scene.requests)[0]
        assert (request.caller, request.account) == (c.Caller("notary"), "acme")
        assert request.command.lost_checkpoint == lost
        assert len(scene.checkpoints("bolt")) > len(copied_of_bolt)
        assert scene.checkpoints() == copied

        before = len(ledger.lines)
        ledger.save_payee("z")
        ledger.do(request.command, request.caller)
        scene.write(Topic.JOURNAL, ledger.lines[before:])
        renewed = scene.signed(ledger.lines)

    assert renewed.origin == f"{ORIGIN}/{ledger.entries[-1].hash[:16]}"
    assert scene.checkpoints() == [*copied, renewed]
    assert [line["checkpoint"] for line in critical(logs)] == [lost]
    [evidence] = (scene.cluster.settings.data / "notary" / "evidence").iterdir()
    assert evidence.read_bytes() == lost.encode()


def test_checkpoints_copied_by_a_restore_mark_no_second_one(bring_back):
    ledger = history("a")
    ledger.do(c.MarkRestored("from-backup"), OPERATOR)
    scene = bring_back(ledger.lines, "topic")
    with capture_logs() as logs, scene.notary():
        assert scene.signed(ledger.lines).origin != ORIGIN
    assert scene.requests() == []
    assert critical(logs) == []


def test_losing_the_entry_that_began_an_origin_is_a_fork_too(make_scene):
    ledger = history()
    ledger.do(c.MarkRestored("from-backup"), OPERATOR)
    first = make_scene(ledger.lines)
    with first.notary():
        lost = first.signed(ledger.lines)

    ledger = history()
    second = make_scene(ledger.lines)
    with second.notary():
        request = eventually(second.requests)[0]
        assert Checkpoint.claimed_by(request.command.lost_checkpoint) == lost
        ledger.do(request.command, request.caller)
        second.write(Topic.JOURNAL, ledger.lines[-1:])
        renewed = second.signed(ledger.lines)
    assert second.checkpoints() == [renewed]
    assert renewed.origin not in (ORIGIN, lost.origin)


def test_a_fork_is_remembered_across_a_restart_and_journaled_by_the_ledger(past, bring_back):
    scene = bring_back(history("x").lines, "topic")
    copied = scene.checkpoints()
    with scene.notary():
        eventually(scene.requests)
    with scene.notary():
        eventually(lambda: len(scene.requests()) >= 2)
        assert scene.checkpoints() == copied
        with running(run_ledger, scene.cluster):
            eventually(lambda: scene.checkpoints() != copied)

    lines = scene.values(Topic.JOURNAL)
    [entry] = [e for e in map(unseal, lines) if isinstance(e.events[0], JournalRestored)]
    assert (entry.actor, entry.account) == ("notary", "acme")
    assert entry.events[0].lost_checkpoint == past.notarised()[-1].checkpoint
    assert scene.checkpoints()[-1] == (f"{ORIGIN}/{entry.hash[:16]}", entry.seq, root(lines))


def test_a_quiet_account_is_signed_by_each_key_for_as_long_as_the_file_holds_it(make_scene):
    lines = history().lines
    scene = make_scene(lines)
    old_line, new_line = scene.key_file.read_text(), new_key_line()
    with scene.notary():
        signed = scene.signed(lines)
        scene.key_file.write_text(f"{new_line}\n{old_line}\n")
        eventually(lambda: len(scene.notarised()[-1].keys) == 2)
    new, old = [key.verifier for key in read_keys(scene.key_file)]
    scene.key_file.write_text(new_line)
    with scene.notary():
        eventually(lambda: len(scene.notarised()[-1].keys) == 1)

    before, *_, after = records = scene.notarised()
    both = next(record for record in records if len(record.keys) == 2)
    assert [*map(VerifierKey.parse, both.keys)] == [new, old]
    for record, key in ((before, old), (both, old), (both, new), (after, new)):
        assert Checkpoint.open(record.checkpoint, [key]) == signed
    with pytest.raises(BadNote):
        open_note(after.checkpoint, [old])
